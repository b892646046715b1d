//! Applies the layer to moto, a mock of AWS, on loopback.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::Value;
use tenure_lab::{Process, http_get, tools, wait_for, write_file};

use super::{ROOT, STATE_ROOT, Workspace, free_address, output};
use crate::cargo::run_visibly;

const VERSION: &str = "5.2.7";

/// The resources that moto does not serve. Its clusters run nothing for Helm to install in.
const UNSERVED: &[&str] = &[
    "aws_eks_access_entry",
    "aws_eks_access_policy_association",
    "aws_eks_addon",
    "aws_eks_pod_identity_association",
    "helm_release",
];

/// moto lacks the parameters that name EKS's images, and planning Argo CD would download its chart.
const OVERRIDES: &str = r#"
module "eks" { node_ami = "ami-0123" }
module "argocd" { install_argocd = false }
"#;

pub(super) fn apply(workspace: &Workspace) -> Result<()> {
    let address = free_address()?;
    let url = format!("http://{address}");
    let mut server = tools::command(install()?);
    server.args(["-H", "127.0.0.1", "-p", &address.port().to_string()]);
    server.env("MOTO_IAM_LOAD_MANAGED_POLICIES", "true");
    let _moto = Process::spawn(server, &workspace.scratch.path().join("moto.log"))?;
    wait_for("moto", || http_get(&format!("{url}/moto-api/")));

    let run = |program: &OsStr, dir, arguments: &[&str]| {
        let mut command = workspace.command(program, dir);
        command.envs([("AWS_ACCESS_KEY_ID", "testing"), ("AWS_SECRET_ACCESS_KEY", "testing")]);
        // As a proxy too, so that a request for any other host stays on loopback.
        command.envs(["AWS_ENDPOINT_URL", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name, &url)));
        output(command.args(arguments))
    };
    let terraform = |dir, arguments: &[&str]| run("terraform".as_ref(), dir, arguments);
    eprintln!("Applying {STATE_ROOT} to moto");
    terraform(STATE_ROOT, &["init"])?;
    terraform(STATE_ROOT, &["apply", "-auto-approve"])?;

    write_file(workspace.repo().join(ROOT).join("override.tf"), OVERRIDES);
    eprintln!("Planning {ROOT}, with its state in that bucket");
    terraform(ROOT, &["init"])?;
    terraform(ROOT, &["plan", "-out=saved.tfplan"])?;
    let plan = terraform(ROOT, &["show", "-json", "saved.tfplan"])?;
    write_file(workspace.repo().join(ROOT).join("plan.json"), &plan);
    let check = ["check", ".", "--fail-on=warning", "--plan", &format!("{ROOT}/plan.json")];
    run(workspace.tenure.as_ref(), ".", &check)?;

    let plan: Value = serde_json::from_str(&plan)?;
    let changes = plan["resource_changes"].as_array().map_or(&[][..], Vec::as_slice);
    let served = changes.iter().filter(|it| !UNSERVED.iter().any(|name| it["type"] == *name));
    let served: BTreeSet<&str> = served.filter_map(|it| it["address"].as_str()).collect();
    eprintln!("Applying {} of its {} resources to moto", served.len(), changes.len());
    let targets: Vec<String> = served.iter().map(|it| format!("-target={it}")).collect();
    let arguments =
        ["apply", "-auto-approve"].into_iter().chain(targets.iter().map(String::as_str));
    terraform(ROOT, &arguments.collect::<Vec<_>>())?;
    let state = terraform(ROOT, &["state", "list"])?;
    let missing: Vec<_> =
        served.iter().filter(|it| state.lines().all(|line| line != **it)).collect();
    ensure!(!served.is_empty() && missing.is_empty(), "the state lacks {missing:?}");
    Ok(())
}

/// Gives the server's path, after installing it from PyPI if need be.
fn install() -> Result<PathBuf> {
    let prefix = tools::prefix().with_added_extension("moto");
    if !prefix.join("bin/pip").exists() {
        run_visibly(tenure_files::program::command("python3").args(["-m", "venv"]).arg(&prefix))?;
    }
    let package = format!("moto[server]=={VERSION}");
    run_visibly(
        tenure_files::program::command(prefix.join("bin/pip"))
            .args(["install", "--quiet", &package]),
    )?;
    Ok(prefix.join("bin/moto_server"))
}
