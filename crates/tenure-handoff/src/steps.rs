//! The one way through a move: edits, proof, steps and verification.

use anyhow::Result;
use tenure_actions::harm::Harms;
use tenure_actions::{Console, Edits, Plan, Step};
use tenure_model::config::handoff::Side;

use crate::from::{self, OldOwner};
use crate::moves::{Move, Stage};
use crate::to::{self, NewOwner};
use crate::{leftovers, verify};

/// The two sides of a move, and the edits that are still to be made.
pub(crate) struct Draft<'m> {
    moving: &'m Move<'m>,
    old: Box<dyn OldOwner + 'm>,
    new: Box<dyn NewOwner + 'm>,
    edits: Edits,
}

impl<'m> Draft<'m> {
    pub(crate) fn of(moving: &'m Move<'m>) -> Result<Self> {
        let (old, mut edits) = (from::old_owner(moving)?, moving.edits(Stage::Move));
        // A new Application starts from the old one's file; any other refusal is best heard first.
        let reads_old = matches!(moving.from(), Side::Application(_));
        if !reads_old {
            old.withdraw(&mut edits)?;
        }
        let new = to::declare(moving, &mut edits)?;
        if reads_old {
            old.withdraw(&mut edits)?;
        }
        // With an Application gone or an apply left to a pipeline, only the entry says what moves.
        let needs_entry = reads_old || moving.to() == Side::Terraform;
        if !edits.is_empty() || (moving.is_new && needs_entry) {
            moving.record(&mut edits, new.deferred())?;
        }
        Ok(Self { moving, old, new, edits })
    }

    pub(crate) fn plan<'p>(&'p self, console: &'p dyn Console) -> Result<Plan<'p>> {
        let Self { moving, old, new, edits } = self;
        let mut plan = moving.plan();
        new.begin(&mut plan)?;
        old.begin(&mut plan)?;
        let needs_proof = new.needs_proof(edits)?;
        if needs_proof {
            let mut harms = Harms::default();
            new.prove(edits, &mut harms, &mut plan)?;
            old.prove(edits, &mut harms, &mut plan)?;
            moving.settle(harms)?.into_iter().for_each(|line| _ = plan.note(line));
        }

        plan.steps(new.before_merge()?).steps(old.before_merge()?).steps(self.publishing_steps()?);
        let has_entry = !moving.is_new || !edits.is_empty();
        if has_entry && (needs_proof || moving.world.root().is_some()) {
            plan.step(Step::check("Check that the edits are merged", || moving.require_merged()));
        }
        plan.steps(new.arrive()?).steps(old.let_go()).steps(new.take_over());
        plan.steps(old.clean_up()?).steps(new.protect());
        plan.steps(leftovers::steps(moving, new.also_writes()));
        plan.step(verify::step(moving, console, |objects| {
            Ok(new.verify(objects)?.into_iter().chain(old.verify(objects)?).collect())
        })?);
        if has_entry {
            plan.steps(new.finish(edits.followed_by(Stage::Finish.message(moving.world)))?);
        }
        Ok(plan)
    }

    /// An Application that goes loses its finalizer in a commit before, so then the edits that
    /// the plan shows are made afresh.
    fn publishing_steps(&self) -> Result<Vec<Step<'_>>> {
        let Self { moving, edits, .. } = self;
        if moving.leaving()?.is_none() {
            return moving.publishing_steps(edits.clone(), Stage::Move);
        }
        let (is_written, afresh) = (|| Ok(edits.is_empty()), || Ok(Self::of(moving)?.edits));
        let step = moving.late_step(Stage::Move, "Edit the files", is_written, afresh);
        let details = edits.diff()?;
        edits.require_public(&moving.entry.accepted)?;
        Ok(vec![step.details(details)])
    }
}
