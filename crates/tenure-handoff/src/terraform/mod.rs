//! Terraform's side of a handoff, whichever way it goes: its plans and its one apply.

mod backends;
mod rehearsal;
mod removals;

use std::cell::Cell;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use tenure_actions::harm::Harms;
use tenure_actions::{Backup, Edits, SavedPlan, Step, Terraform, progress, stop_short};
use tenure_estate::Sources;
use tenure_model::config::handoff::Handoff;
use tenure_model::live::{Release, manager_system};
use tenure_model::terraform::{Declaration, Resource, Root};
use tenure_model::{System, words};

pub(crate) use self::removals::forget;
use crate::files::shown;
use crate::job::Job;
use crate::proof::{self};
use crate::verify::Row;

/// A plan that is never applied need not hold up anybody's apply, nor be allowed to.
const NO_LOCK: &str = "-lock=false";

/// Whether a resource stands for whole objects, as against some fields or an add-on.
pub(crate) fn is_movable(resource: &Resource) -> bool {
    let is_whole =
        |it: &Declaration| matches!(it, Declaration::Object { .. } | Declaration::Release { .. });
    !resource.is_data && resource.declared.iter().chain(&resource.recorded).any(is_whole)
}

impl Job<'_> {
    pub(crate) fn root(&self) -> Result<&Root> {
        self.world.root().context("the handoff has no Terraform root")
    }

    /// The resources that are forgotten or that take over, as far as code or state has them.
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Resource> {
        let all = self.world.root().into_iter().flat_map(|root| &root.resources);
        all.filter(|resource| self.entry.addresses.contains(&resource.address))
    }

    /// Whether the state was, when this run began, as the handoff leaves it.
    pub(crate) fn is_applied(&self) -> bool {
        if self.entry.target_app().is_none() {
            return self.resources().filter(|it| it.state.is_some()).count()
                == self.entry.addresses.len();
        }
        // By what it holds, since a `moved` block gives a resource another address before any apply.
        let is_subjects = |declaration: &Declaration| match declaration {
            Declaration::Release { install, .. } => {
                self.entry.releases.contains(&format!("{}/{}", install.namespace, install.release))
            }
            Declaration::Object { manifest, .. } => {
                self.entry.objects.contains_key(&Handoff::object_key(&manifest.id))
            }
            _ => false,
        };
        let mut all = self.world.root().into_iter().flat_map(|root| &root.resources);
        self.resources().all(|resource| resource.state.is_none())
            && !all.any(|it| it.removed.is_some() && it.recorded.iter().any(is_subjects))
    }

    /// The release whose newest record is from an apply of this handoff that did not end.
    pub(crate) fn interrupted_release(&self) -> Option<&Release> {
        let declared = self.resources().flat_map(|it| it.declared.iter().map(move |one| (it, one)));
        let mut unfinished = declared.filter_map(|(resource, declaration)| {
            let Declaration::Release { install, .. } = declaration else { return None };
            let release =
                self.world.release(&format!("{}/{}", install.namespace, install.release))?;
            let is_unsaved = resource.state.is_none() && self.entry.source_app().is_some();
            (is_unsaved || release.status != "deployed").then_some(release)
        });
        let is_taking_over = !self.is_new && self.entry.target_app().is_none();
        unfinished.find(|it| is_taking_over && manager_system(&it.installer) == System::Terraform)
    }

    /// The program for the root, or for a copy of it in `dir`.
    fn terraform(&self, dir: &Path) -> Result<Terraform> {
        let (root, config) = (self.root()?, &self.world.sources.config);
        let mut sources = Sources { paths: Vec::new(), ..self.world.sources.clone() };
        let is_roots =
            |dir: &Path| config.dir().join(dir).canonicalize().is_ok_and(|it| it == root.path);
        let environment = config
            .environment
            .iter()
            .find(|it| Some(&it.name) == root.environment.as_ref() && is_roots(&it.root));
        if let Some(environment) = environment {
            let text =
                |value: &serde_json::Value| value.as_str().map_or(value.to_string(), str::to_owned);
            sources.vars.splice(
                0..0,
                environment.vars.iter().map(|(name, value)| (name.clone(), text(value))),
            );
            sources
                .var_files
                .splice(0..0, environment.var_files.iter().map(|file| config.dir().join(file)));
        }
        Terraform::new(dir, &sources)
    }
}

/// Shows that with these edits Terraform would do nothing but its part of the handoff.
pub(crate) fn prove(job: &Job<'_>, edits: &Edits, harms: &mut Harms) -> Result<String> {
    let root = job.root()?;
    if job.is_new
        && let Some(others) = backends::others(root)?
    {
        harms.add(
            "backends",
            format!("the edit reaches every state that the root is applied to: {others}"),
        );
    }
    if job.world.has_state_file() {
        if job.entry.target_app().is_none() {
            tenure_actions::proof::state_is_on(root, None, &job.world.live)?;
        }
        return Ok(
            "Terraform is not run: hold your pipeline's plan to this with `tenure check --plan`."
                .into(),
        );
    }
    // A backend that cannot list workspaces has only one.
    let workspaces = job.terraform(&root.path)?.workspaces().unwrap_or_default();
    if workspaces.iter().any(|name| name != "default") && job.is_new {
        harms.add(
            "workspaces",
            format!(
                "the edit reaches every workspace of the root: {}",
                words::list(&workspaces, 5)
            ),
        );
    }
    progress("Planning with the edits, in a copy of the root");
    let copy = rehearsal::Copy::of(&root.path, edits)?;
    let terraform = job.terraform(&copy.root)?;
    let plan = terraform.plan(&[NO_LOCK.into()], std::slice::from_ref(&job.world.live));
    let plan = plan.map_err(|error| {
        let said = format!("{error:#}").replace(&shown(&copy.root), &shown(&root.path));
        anyhow!(
            "cannot plan with the edits: {said}. If that passes, the edits are the cause; where only a pipeline may plan, give --state FILE"
        )
    })?;
    proof::judge_plan(job, &plan, copy.prefix(), harms)?;
    let part = if job.entry.target_app().is_some() { "forgets" } else { "takes over with" };
    Ok(format!("`{} plan` {part} {}.", terraform.program(), words::list(&job.entry.addresses, 3)))
}

/// The Namespaces that Terraform keeps around the subject, and would empty by destroying them.
pub(crate) fn kept_namespaces(job: &Job<'_>) -> Vec<String> {
    let ids = job.ids();
    let is_kept = |declaration: &Declaration| {
        let Declaration::Object { manifest, .. } = declaration else { return false };
        manifest.id.is("", "Namespace")
            && !ids.contains(&manifest.id)
            && ids.iter().any(|id| id.namespace == manifest.id.name)
    };
    let resources = job.world.root().into_iter().flat_map(|root| &root.resources);
    let keepers = resources.filter(|resource| resource.recorded.iter().any(is_kept));
    keepers
        .map(|it| {
            format!(
                "Terraform keeps {}: destroying that would still delete what is in it.",
                it.address
            )
        })
        .collect()
}

/// Applies a saved plan that holds nothing else, or waits for the pipeline to. `prepare` runs just
/// before the apply.
pub(crate) fn apply_step<'j>(job: &'j Job<'_>, prepare: impl Fn() -> Result<()> + 'j) -> Step<'j> {
    let interrupted = job.interrupted_release();
    let applied = Rc::new(Cell::new(job.is_applied() && interrupted.is_none()));
    let seen = applied.clone();
    let addresses = words::list(&job.entry.addresses, 3);
    let change = if job.entry.target_app().is_some() { "forget" } else { "take over with" };
    if job.entry.pipeline {
        return Step::new(
            format!("Stop until your pipeline makes Terraform {change} {addresses}"),
            move || Ok(seen.get()),
            move || {
                let again = "have your pipeline apply it, then run the same command again";
                Err(stop_short(
                    "Terraform's state does not show the merged change yet",
                    match interrupted.and_then(|release| release.records.last()) {
                        Some(record) => format!(
                            "if its apply was cut short, delete {record} and untaint the resource; {again}"
                        ),
                        None => again.to_owned(),
                    },
                ))
            },
        );
    }
    let run = move || {
        let terraform = job.terraform(&job.root()?.path)?;
        let is_interrupted = |address: &str| {
            interrupted.is_some() && job.entry.addresses.iter().any(|it| it == address)
        };
        let live = std::slice::from_ref(&job.world.live);
        let plan = terraform.plan_after_interruption(&job.world.cluster, is_interrupted, live)?;
        let mut harms = Harms::default();
        proof::judge_plan(job, &plan, None, &mut harms)?;
        job.settle(harms)?;
        if plan.changes().next().is_some() {
            prepare()?;
            let backup = Backup::create(&job.entry.subject, Some(&job.world.cluster))?;
            progress(format!(
                "The state is backed up in {}",
                terraform.back_up_state(&backup)?.display()
            ));
            let approved = plan.approve(|finding| is_about_subject(job, &plan, finding))?;
            terraform.apply(&approved).inspect_err(|_| {
                // A failed install is tainted, and anybody's next apply would uninstall it.
                let taking =
                    job.entry.addresses.iter().filter(|_| job.entry.target_app().is_none());
                taking.for_each(|address| _ = terraform.untaint(address));
            })?;
        }
        applied.set(true);
        Ok(())
    };
    Step::new(
        format!("Back up the state, and apply a plan to {change} {addresses}"),
        move || Ok(seen.get()),
        run,
    )
}

/// The rules see the subject in mid-move; its part of the plan has been held to stricter terms.
fn is_about_subject(job: &Job<'_>, plan: &SavedPlan, finding: &tenure_model::Finding) -> bool {
    let mut resources = finding.owners.iter().filter_map(|owner| plan.estate.resource(*owner));
    resources.all(|(_, resource)| proof::is_expected(job, resource))
}

pub(crate) fn verify(job: &Job<'_>) -> Result<Row> {
    let check = "Terraform's plan";
    if job.world.has_state_file() {
        return Ok(Row::unchecked(check, "not run; the state that was given shows the change"));
    }
    let terraform = job.terraform(&job.root()?.path)?;
    let plan = terraform.plan(&[NO_LOCK.into()], std::slice::from_ref(&job.world.live))?;
    let changed = plan.changes().map(|resource| resource.address.clone());
    Ok(Row::of(check, "empty", "would change", changed))
}
