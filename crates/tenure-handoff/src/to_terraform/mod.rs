//! The steps by which Terraform takes over.

mod declare;
pub(crate) mod label;
pub(crate) mod protection;

use std::rc::Rc;

use anyhow::Result;
use tenure_actions::harm::Harms;
use tenure_actions::{Console, Plan, Step};
use tenure_model::words;

pub(crate) use self::declare::{choose_addresses, file_for};
use crate::application::{self, Leaving};
use crate::job::{Job, Stage};
use crate::objects::{Current, HELM_MARKS};
use crate::proof;
use crate::verify::{self, Row};
use crate::{leftovers, terraform};

pub(crate) fn steps<'j>(
    job: &'j Job<'j>,
    plan: &mut Plan<'j>,
    console: &'j dyn Console,
) -> Result<()> {
    let leaving = Leaving::of(job)?;
    if let Some(leaving) = leaving.as_ref().filter(|_| job.is_new) {
        application::require_idle(leaving.app)?;
    }
    let (edits, desired) = declare::draft(job, leaving.as_ref())?;
    let (desired, has_edits) = (Rc::new(desired), !edits.is_empty());
    // Helm rehearses nothing over a record that was left unfinished.
    let is_interrupted = job.interrupted_release().is_some();
    if (has_edits || !job.is_applied()) && !is_interrupted {
        let mut harms = Harms::default();
        proof::compare_with_terraform(job, &desired, &mut harms)?;
        plan.note(format!(
            "A server-side dry run has compared {} with what Terraform would write.",
            words::count(job.entry.objects.len(), "object")
        ));
        if has_edits {
            plan.note(terraform::prove(job, &edits, &mut harms)?);
        }
        job.settle(harms)?.into_iter().for_each(|line| _ = plan.note(line));
    }
    plan.steps(protection::step(job, &desired));
    match &leaving {
        Some(leaving) => {
            plan.lock(&job.world.host, &leaving.app.spec.manifest.id);
            plan.steps(leaving.disarm_steps()?);
            plan.step(leaving.move_step(&edits, |leaving| Ok(declare::draft(job, leaving)?.0))?);
        }
        None => _ = plan.steps(job.publishing_steps(edits, Stage::Move)?),
    }
    plan.step(Step::check("Check that the edits are merged", || job.require_merged()));
    let written = desired.clone();
    plan.step(terraform::apply_step(job, move || {
        if is_interrupted {
            let mut harms = Harms::default();
            proof::compare_with_terraform(job, &written, &mut harms)?;
            job.settle(harms)?;
        }
        job.back_up(&written)
    }));
    plan.steps(leaving.map(|leaving| application::delete_step(job.world, leaving.app)));
    plan.steps(job.entry.source_app().map(|_| label::step(job, &desired)));
    plan.step(leftovers::traces_step(job, &[]));
    plan.step(verify::step(job, console, move |objects| Ok(vec![held(job, &desired, objects)]))?);
    let finish = || job.without_entry(job.edits(Stage::Finish));
    let is_written = || Ok(!job.is_new && job.recorded()?.is_none());
    plan.step(job.late_step(
        Stage::Finish,
        "Remove the entry from tenure.toml",
        is_written,
        finish,
    ));
    Ok(())
}

/// The empty plan shows that state has the resources. A plan never looks at a release's objects,
/// so those must bear its name.
fn held(job: &Job<'_>, desired: &proof::Desired, objects: &[Current]) -> Row {
    let is_release = job.entry.addresses.iter().all(|address| address.contains("helm_release."));
    let taken: Vec<_> = objects
        .iter()
        .filter(|it| desired.get(&it.id).is_some() && !desired.bundled.contains(&it.id))
        .collect();
    let unmarked = taken.iter().filter(|it| is_release && it.annotation(HELM_MARKS[0]).is_none());
    let fine = format!("{} of {}", taken.len(), objects.len());
    Row::of("Held by Terraform", &fine, "not", unmarked.map(|object| &object.id))
}
