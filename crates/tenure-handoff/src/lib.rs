//! Moves ownership between Terraform, Helm and Argo CD, with nothing recreated.
//!
//! `survey` turns a subject into an entry for `tenure.toml`, which says what moves. All else is a
//! function of that entry and of what can be observed, so a later run continues where any stopped.
//! `to_argocd` and `to_terraform` write the new owner, have `proof` show that the move changes
//! nothing, and list the steps. The old owner's side of those is in `terraform`, `application`
//! and `leftovers`, and `verify` has the last word.

/// Returns a refusal: the reason, then after a semicolon the next step, each as `format!` takes it.
macro_rules! refuse {
    ($why:literal $(, $a:expr)* ; $help:literal $(, $b:expr)*) => {
        return Err(tenure_actions::refuse(format!($why $(, $a)*), format!($help $(, $b)*)))
    };
}

mod abort;
mod application;
mod chart;
mod entry;
mod files;
mod hcl;
mod job;
mod leftovers;
mod objects;
mod proof;
mod request;
mod survey;
mod terraform;
mod to_argocd;
mod to_terraform;
mod undo;
mod verify;
mod world;

pub use request::Request;

use anyhow::{Result, bail};
use tenure_actions::{Console, Edits, Plan};
use tenure_cluster::Cluster;
use tenure_estate::Sources;

use crate::job::{Job, Stage};
use crate::survey::Survey;
use crate::world::World;

/// `host` runs Argo CD and `cluster` the workload; they are usually one.
pub fn run(
    request: &Request,
    sources: Sources,
    [host, cluster]: [Cluster; 2],
    console: &dyn Console,
) -> Result<()> {
    let world = World::read(request, sources, host, cluster)?;
    let carry_out = |plan: &Plan<'_>| tenure_actions::run(plan, request.consent, console).map(drop);
    let job = match world.entry.clone() {
        Some(entry) => Job::resume(&world, entry)?,
        None => {
            // A run that was stopped may have removed the entry and not yet published that.
            let last = if request.abort { Stage::Aborted } else { Stage::Finish };
            let (message, edits) = (last.message(&world), Edits::new(last.message(&world)));
            if edits.is_unpublished()? {
                return carry_out(Plan::new(message).steps(edits.steps(&world.publishing())?));
            }
            if request.abort {
                bail!(
                    "tenure.toml records no handoff of {}, so there is none to abort",
                    world.subject
                );
            }
            match survey::survey(&world)? {
                Survey::Moves(entry) => Job::begin(&world, *entry),
                Survey::Finished(why) => return console.show(&format!("{why}\nNothing to do.\n")),
            }
        }
    };
    world.cluster.learn_secrets(job.ids().iter().map(|id| id.namespace.as_str()))?;
    let mut plan = job.plan();
    if request.abort || job.entry.aborted {
        abort::steps(&job, &mut plan)?;
    } else if job.entry.target_app().is_some() {
        to_argocd::steps(&job, &mut plan, console)?;
    } else {
        to_terraform::steps(&job, &mut plan, console)?;
    }
    carry_out(&plan)
}
