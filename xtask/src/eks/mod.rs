//! `cargo xtask eks`: the checks of the generated `eks` layer, which need the 1.3 GB AWS provider.
//!
//! Nothing here reaches AWS: what moto serves is applied to it, and the rest runs on mocks.

mod moto;

use std::ffi::OsStr;
use std::fs;
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tenure_lab::{PLATFORM_URL, Process, http_get, tools, wait_for, write_file};

use crate::cargo::{self, run_visibly};
use crate::toolset::{self, Toolset};

const AWS_PROVIDER: (&str, &str) = ("terraform-provider-aws", "6.46.0");
const ROOT: &str = "clusters/dev/terraform";
const STATE_ROOT: &str = "terraform/state";
const MODULE: &str = "terraform/eks";

/// A generated repository, and what Terraform needs to work in it.
struct Workspace {
    scratch: tempfile::TempDir,
    tenure: PathBuf,
}

pub(crate) fn run() -> Result<()> {
    let workspace = Workspace::new()?;
    workspace.load_alert_rules()?;
    workspace.run("terraform", ".", &["fmt", "-check", "-diff", "-recursive"])?;
    write_file(
        workspace.repo().join(MODULE).join("mocked.tftest.hcl"),
        include_str!("mocked.tftest.hcl"),
    );
    for program in ["tofu", "terraform"] {
        for (dir, check) in [(ROOT, "validate"), (STATE_ROOT, "validate"), (MODULE, "test")] {
            eprintln!("{program} {check} in {dir}");
            workspace.run(program, dir, &["init", "-backend=false"])?;
            workspace.run(program, dir, &[check])?;
            // The two tools lock providers under different names.
            fs::remove_file(workspace.repo().join(dir).join(".terraform.lock.hcl"))?;
        }
    }
    moto::apply(&workspace)?;
    eprintln!("The eks layer passes. It has not run on AWS.");
    Ok(())
}

impl Workspace {
    fn new() -> Result<Self> {
        let prefix = Toolset::default().install()?;
        let aws = toolset::install_into(prefix.with_added_extension("aws"), &[AWS_PROVIDER])?;
        run_visibly(cargo::command().args(["build", "--quiet", "--package", "tenure"]))?;
        let this = Self {
            scratch: tempfile::tempdir()?,
            tenure: cargo::target_dir().join("debug/tenure"),
        };

        let mirror = this.scratch.path().join("providers");
        tools::mirror_providers(&prefix, &mirror)?;
        tools::mirror_providers(&aws, &mirror)?;
        let settings = format!(
            "provider_installation {{\n  filesystem_mirror {{\n    path = {mirror:?}\n  }}\n}}\n"
        );
        write_file(this.scratch.path().join("terraformrc"), &settings);

        fs::create_dir(this.repo())?;
        let flags =
            ["init", ".", "--platform=eks", "--state-bucket=state", "--repo-url", PLATFORM_URL];
        this.run(&this.tenure, ".", &flags)?;
        Ok(this)
    }

    fn repo(&self) -> PathBuf {
        self.scratch.path().join("platform")
    }

    fn command(&self, program: impl AsRef<OsStr>, dir: &str) -> Command {
        let mut command = tools::command(program);
        command.current_dir(self.repo().join(dir));
        command.env("TF_CLI_CONFIG_FILE", self.scratch.path().join("terraformrc"));
        command
    }

    fn run(&self, program: impl AsRef<OsStr>, dir: &str, arguments: &[&str]) -> Result<String> {
        output(self.command(program, dir).args(arguments))
    }

    /// Prometheus refuses to start with a rule that it cannot parse.
    fn load_alert_rules(&self) -> Result<()> {
        let files = ["charts/alerts/rules.yaml", "charts/tenure/alerts.yaml"]
            .map(|it| self.repo().join(it));
        let (dir, address) = (self.scratch.path(), free_address()?);
        write_file(dir.join("prometheus.yml"), &format!("rule_files: {files:?}\n"));
        let mut command = tools::command("prometheus");
        command.current_dir(dir).arg(format!("--web.listen-address={address}"));
        let _prometheus = Process::spawn(command, &dir.join("prometheus.log"))?;
        let answer = wait_for("Prometheus", || http_get(&format!("http://{address}/api/v1/rules")));
        let groups = &serde_json::from_str::<Value>(&answer)?["data"]["groups"];
        let groups = groups.as_array().into_iter().flatten();
        let loaded: usize = groups.filter_map(|group| Some(group["rules"].as_array()?.len())).sum();
        let count = |file: &Path| Ok(fs::read_to_string(file)?.matches("- alert:").count());
        let written = files.iter().map(|file| count(file)).sum::<Result<usize>>()?;
        ensure!(loaded == written, "Prometheus loaded {loaded} of {written} alert rules");
        eprintln!("Prometheus loaded {loaded} alert rules");
        Ok(())
    }
}

fn output(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot start {program}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
    ensure!(output.status.success(), "{program} failed:\n{stdout}{stderr}");
    Ok(stdout.into_owned())
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}
