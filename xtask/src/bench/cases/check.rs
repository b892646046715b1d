//! `tenure check` on a repository of Applications with plain manifests.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tenure_lab::{GitRepo, Run, tools};

use super::{Case, ensure_nothing_skipped};
use crate::bench::Bench;
use crate::bench::comparison::{Comparison, Contender};
use crate::bench::inputs::service::{DECLARED_OBJECTS, Service, kind};
use crate::cargo;

pub(super) const CASE: Case = Case { name: "check", prepare };

const APPLICATIONS: usize = 500;
const ARGOCHECK_VERSION: &str = "0.5.0";
const ROOT_APPLICATION: &str = "root.yaml";

fn prepare(bench: &Bench) -> Result<Comparison<'_>> {
    let applications = bench.scaled(APPLICATIONS);
    let objects = applications * DECLARED_OBJECTS;
    let repo = write_repository(applications)?;
    let in_repo = |program: &Path, arguments: &[&str]| {
        let mut command = tools::command(program);
        command.args(arguments).current_dir(repo.dir());
        command
    };
    ensure_nothing_skipped(in_repo(&bench.tenure, &["map", "."]), objects)?;

    let program = install_argocheck()?;
    let argocheck = || in_repo(&program, &[ROOT_APPLICATION]);
    let found = objects_in_tree(&argocheck().env("COLUMNS", "1000").try_run()?);
    ensure!(found == objects, "argocheck reads {found} objects, not {objects}");

    Ok(Comparison {
        title: format!("Checking {applications} Applications with {objects} objects"),
        contenders: vec![
            Contender::commands("`tenure check`", [in_repo(&bench.tenure, &["check", "."])]),
            Contender::commands(&format!("argocheck {ARGOCHECK_VERSION}"), [argocheck()]),
        ],
    })
}

/// An app-of-apps. Its URL is a `file:` one, which argocheck reads in place, without cloning.
fn write_repository(applications: usize) -> Result<GitRepo> {
    let dir = cargo::target_dir().join("bench/check");
    if dir.exists() {
        std::fs::remove_dir_all(&dir)?;
    }
    std::fs::create_dir_all(&dir)?;
    let repo = GitRepo::init(&dir, &format!("file://{}", dir.display()));
    repo.write(
        ROOT_APPLICATION,
        &serde_saphyr::to_string(&repo.application("root", "apps", "argocd"))?,
    );
    for service in (0..applications).map(Service::new) {
        let path = format!("services/{}", service.name);
        let mut application = repo.application(&service.name, &path, &service.namespace);
        application["spec"]["syncPolicy"] = json!({"automated": {"selfHeal": true}});
        repo.write(&format!("apps/{}.yaml", service.name), &serde_saphyr::to_string(&application)?);
        for object in service.declared() {
            repo.write(
                &format!("{path}/{}.yaml", kind(&object).to_lowercase()),
                &serde_saphyr::to_string(&object)?,
            );
        }
    }
    repo.commit("Add the services");
    Ok(repo)
}

fn install_argocheck() -> Result<PathBuf> {
    let venv = cargo::target_dir().join(format!("bench/argocheck-{ARGOCHECK_VERSION}"));
    let program = venv.join("bin/argocheck");
    if !program.exists() {
        Command::new("python3")
            .args(["-m", "venv"])
            .arg(&venv)
            .try_run()
            .context("argocheck needs Python")?;
        Command::new(venv.join("bin/pip"))
            .args(["install", &format!("argocheck=={ARGOCHECK_VERSION}")])
            .try_run()?;
    }
    Ok(program)
}

/// Adds up lines such as `✓ web [prod]  —  1 Deployment, 2 Service`.
fn objects_in_tree(tree: &str) -> usize {
    let summaries = tree.lines().filter_map(|line| Some(line.split_once('—')?.1));
    summaries.flat_map(str::split_whitespace).filter_map(|word| word.parse::<usize>().ok()).sum()
}
