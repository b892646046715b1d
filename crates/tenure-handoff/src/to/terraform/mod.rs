//! Terraform takes over, with an import or an install that adopts.

mod declare;
mod label;
mod protection;

use anyhow::Result;
use tenure_actions::harm::Harms;
use tenure_actions::{Edits, Plan, Step};
use tenure_model::words;

use super::NewOwner;
use crate::moves::{Move, Stage};
use crate::objects::{Current, HELM_MARKS};
use crate::render::Desired;
use crate::table::Row;
use crate::{proof, terraform};

pub(super) struct NewTerraform<'m> {
    moving: &'m Move<'m>,
    desired: Desired,
}

pub(super) fn declare<'m>(moving: &'m Move<'m>, edits: &mut Edits) -> Result<NewTerraform<'m>> {
    Ok(NewTerraform { moving, desired: declare::draft(moving, edits)? })
}

impl NewOwner for NewTerraform<'_> {
    fn needs_proof(&self, edits: &Edits) -> Result<bool> {
        // Helm rehearses nothing over a record that was left unfinished.
        let is_interrupted = self.moving.interrupted_release().is_some();
        Ok((!edits.is_empty() || !self.moving.is_applied()) && !is_interrupted)
    }

    fn prove(&self, edits: &Edits, harms: &mut Harms, plan: &mut Plan<'_>) -> Result<()> {
        proof::compare_with_terraform(self.moving, &self.desired, harms)?;
        plan.note(format!(
            "A server-side dry run has compared {} with what Terraform would write.",
            words::count(self.moving.entry.objects.len(), "object")
        ));
        if !edits.is_empty() {
            plan.note(terraform::prove(self.moving, edits, harms)?);
        }
        Ok(())
    }

    fn before_merge(&self) -> Result<Option<Step<'_>>> {
        Ok(protection::step(self.moving, &self.desired))
    }

    fn arrive(&self) -> Result<Vec<Step<'_>>> {
        let Self { moving, desired } = self;
        Ok(vec![terraform::apply_step(moving, move || {
            if moving.interrupted_release().is_some() {
                let mut harms = Harms::default();
                proof::compare_with_terraform(moving, desired, &mut harms)?;
                moving.settle(harms)?;
            }
            moving.back_up(desired)
        })])
    }

    fn take_over(&self) -> Option<Step<'_>> {
        self.moving.entry.source_app().map(|_| label::step(self.moving, &self.desired))
    }

    fn verify(&self, objects: &[Current]) -> Result<Vec<Row>> {
        Ok(vec![held(self.moving, &self.desired, objects), terraform::verify(self.moving)?])
    }

    fn finish(&self, _: Edits) -> Result<Vec<Step<'_>>> {
        let moving = self.moving;
        let edits = || moving.without_entry(moving.edits(Stage::Finish));
        let is_written = || Ok(!moving.is_new && moving.recorded()?.is_none());
        let what = "Remove the entry from tenure.toml";
        Ok(vec![moving.late_step(Stage::Finish, what, is_written, edits)])
    }
}

/// The empty plan shows that state has the resources. A plan never looks at a release's objects,
/// so those must bear its name.
fn held(moving: &Move<'_>, desired: &Desired, objects: &[Current]) -> Row {
    let is_release = moving.entry.addresses.iter().all(|address| address.contains("helm_release."));
    let taken: Vec<_> = objects
        .iter()
        .filter(|it| desired.get(&it.id).is_some() && !desired.bundled.contains(&it.id))
        .collect();
    let unmarked = taken.iter().filter(|it| is_release && it.annotation(HELM_MARKS[0]).is_none());
    let fine = format!("{} of {}", taken.len(), objects.len());
    Row::of("Held by Terraform", &fine, "not", unmarked.map(|object| &object.id))
}
