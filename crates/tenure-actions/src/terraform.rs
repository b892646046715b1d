//! Runs Terraform or OpenTofu. Only a saved plan that the rules have judged can be applied.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;
use tenure_estate::{Reader, Sources};
use tenure_files::{relative, write_atomically};
use tenure_model::estate::Estate;
use tenure_model::live::LiveCluster;
use tenure_model::terraform::{Action, Resource, Root};
use tenure_model::{Finding, Severity, secret, words};

use crate::{Backup, private, refuse};

const PLAN_FILE: &str = "plan";
const LOCK_TIMEOUT: &str = "-lock-timeout=30s";

/// One root. The workspace, backend and credentials are those of the user's own environment.
#[derive(Clone)]
pub struct Terraform {
    dir: PathBuf,
    program: String,
    sources: Sources,
    environment: Vec<(String, String)>,
}

/// A plan on disk, which is removed with this value, and what the rules say of it.
pub struct SavedPlan {
    dir: TempDir,
    /// The sources, read with this plan.
    pub estate: Estate,
    pub findings: Vec<Finding>,
}

pub struct ApprovedPlan<'p>(&'p SavedPlan);

impl Terraform {
    /// `sources` gives the variables, and what a plan is judged together with.
    pub fn new(dir: &Path, sources: &Sources) -> Result<Self> {
        let dir = dir.canonicalize().with_context(|| format!("cannot read {}", dir.display()))?;
        if dir.join("terragrunt.hcl").is_file() {
            return Err(refuse(
                format!(
                    "{} is a Terragrunt unit, and tenure runs only terraform and tofu",
                    relative(&dir).display()
                ),
                "plan with Terragrunt, judge that plan with `tenure check --plan`, and apply it",
            ));
        }
        let program = tenure_terraform::program_for(&dir).to_owned();
        Ok(Self { dir, program, sources: sources.clone(), environment: Vec::new() })
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn program(&self) -> &str {
        &self.program
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn init(&self) -> Result<()> {
        self.output(&["init", "-input=false", "-no-color"], &[]).map(drop)
    }

    pub fn workspaces(&self) -> Result<Vec<String>> {
        let listing = String::from_utf8(self.output(&["workspace", "list"], &[])?)?;
        Ok(listing.split_whitespace().filter(|word| *word != "*").map(str::to_owned).collect())
    }

    /// The raw state, secrets included. Empty when there is none.
    pub fn pull_state(&self) -> Result<Vec<u8>> {
        self.output(&["state", "pull"], &[])
    }

    pub fn back_up_state(&self, backup: &Backup) -> Result<PathBuf> {
        backup.file("terraform.tfstate", &self.pull_state()?)
    }

    /// Saves a plan and runs the rules on it. `options` are such as `-target=ADDRESS`.
    pub fn plan(&self, options: &[String], live: &[Arc<LiveCluster>]) -> Result<SavedPlan> {
        let dir = private::temporary_dir("plans")?;
        let (file, json) = (dir.path().join(PLAN_FILE), dir.path().join("plan.json"));
        // Terraform keeps the mode of a file that is there.
        write_atomically(&file, b"")?;
        let mut arguments: Vec<String> =
            ["plan", "-input=false", "-no-color", LOCK_TIMEOUT].map(Into::into).into();
        arguments.push(format!("-out={}", file.display()));
        for file in &self.sources.var_files {
            arguments.push(format!("-var-file={}", std::path::absolute(file)?.display()));
        }
        arguments
            .extend(self.sources.vars.iter().map(|(name, value)| format!("-var={name}={value}")));
        arguments.extend_from_slice(options);
        self.output(&arguments, &[])?;
        write_atomically(
            &json,
            &self.output(&["show".as_ref(), "-json".as_ref(), file.as_os_str()], &[])?,
        )?;

        let mut sources = Sources {
            plans: vec![json],
            states: Vec::new(),
            bypass_render_cache: true,
            ..self.sources.clone()
        };
        if !sources
            .paths
            .iter()
            .any(|path| path.canonicalize().is_ok_and(|path| self.dir.starts_with(path)))
        {
            sources.paths.push(self.dir.clone());
        }
        let estate = Reader::new(sources)?.read(|| Ok(live.to_vec()))?;
        Ok(SavedPlan { dir, findings: tenure_rules::check(&estate), estate })
    }

    /// Terraform itself refuses the plan if the state has changed since.
    pub fn apply(&self, plan: &ApprovedPlan<'_>) -> Result<()> {
        let file = plan.0.dir.path().join(PLAN_FILE);
        let arguments = ["apply", "-input=false", "-no-color", LOCK_TIMEOUT].map(OsStr::new);
        self.output(&[&arguments[..], &[file.as_os_str()]].concat(), &plan.0.estate.sensitive)
            .map(drop)
    }

    /// It is never timed out: killing an apply loses state.
    fn output(&self, arguments: &[impl AsRef<OsStr>], sensitive: &[String]) -> Result<Vec<u8>> {
        let Self { program, dir, .. } = self;
        let output = Command::new(program)
            .args(arguments)
            .current_dir(dir)
            .envs([("CHECKPOINT_DISABLE", "1"), ("TF_INPUT", "0"), ("TF_IN_AUTOMATION", "1")])
            .envs(self.environment.iter().cloned())
            .stdin(Stdio::null())
            .output()
            .with_context(|| format!("cannot run {program}; is it installed?"))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        // The details of an error quote source lines and values, so they go to a private file.
        let log = private::lasting_dir("logs", &format!("{program}-"))?.join("stderr");
        let said = String::from_utf8_lossy(&output.stderr);
        let summaries = said
            .lines()
            .filter_map(|line| line.split_once("Error: ")?.1.split([':', '"', '{']).next());
        let given = self.sources.vars.iter().map(|(_, value)| value);
        let hidden: Vec<String> = sensitive.iter().chain(given).cloned().collect();
        write_atomically(&log, secret::redact(&said, &hidden).as_bytes())?;
        Err(anyhow!(
            "`{program} {}` failed in {}: {}; its full message is in {}",
            arguments[0].as_ref().display(),
            relative(dir).display(),
            secret::redact(&words::list(summaries, 3), &hidden),
            log.display(),
        ))
    }
}

impl SavedPlan {
    pub fn root(&self) -> Option<&Root> {
        self.estate.roots.iter().find(|root| root.has_plan)
    }

    /// The resources that applying it changes, forgets, imports or moves.
    pub fn changes(&self) -> impl Iterator<Item = &Resource> {
        self.root()
            .into_iter()
            .flat_map(|root| &root.resources)
            .filter(|resource| is_changed(resource))
    }

    /// Refuses a plan with an error on a resource that it changes, unless the caller `accepts` that
    /// error, as one that the command is there to mend.
    pub fn approve(&self, accepts: impl Fn(&Finding) -> bool) -> Result<ApprovedPlan<'_>> {
        let changed = |owner: &_| {
            self.estate.resource(*owner).is_some_and(|(_, resource)| is_changed(resource))
        };
        let errors = self.findings.iter().filter(|finding| finding.severity == Severity::Error);
        let errors: Vec<_> =
            errors.filter(|error| error.owners.iter().any(changed) && !accepts(error)).collect();
        let Some(first) = errors.first() else { return Ok(ApprovedPlan(self)) };
        let found = words::list(
            errors.iter().map(|error| format!("{} [{}]", error.message, error.rule)),
            3,
        );
        let hide = |text: &str| secret::redact(text, &self.estate.sensitive);
        Err(refuse(
            hide(&format!("the plan does not pass `tenure check`: {found}")),
            hide(&first.help),
        ))
    }
}

fn is_changed(resource: &Resource) -> bool {
    resource.change.as_ref().is_some_and(|change| {
        change.importing
            || change.previous_address.is_some()
            || !matches!(change.action, Action::NoOp | Action::Read)
    })
}
