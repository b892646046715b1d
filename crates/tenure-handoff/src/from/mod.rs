//! How each kind of owner lets go.

pub(crate) mod application;

mod terraform;

use anyhow::Result;
use tenure_actions::harm::Harms;
use tenure_actions::{Edits, Plan, Step};
use tenure_model::config::handoff::Side;

use crate::moves::Move;
use crate::objects::Current;
use crate::table::Row;

/// Its part in each phase of a move, in their order.
pub(crate) trait OldOwner {
    /// Makes the edits by which it stops declaring the subject.
    fn withdraw(&self, _edits: &mut Edits) -> Result<()> {
        Ok(())
    }

    /// Adds its locks and notes, and refuses if it cannot let go now.
    fn begin(&self, _plan: &mut Plan<'_>) -> Result<()> {
        Ok(())
    }

    /// Names what else its letting go would do.
    fn prove(&self, _edits: &Edits, _harms: &mut Harms, _plan: &mut Plan<'_>) -> Result<()> {
        Ok(())
    }

    /// Keeps it from deleting anything when the edits are merged.
    fn before_merge(&self) -> Result<Vec<Step<'_>>> {
        Ok(Vec::new())
    }

    fn let_go(&self) -> Option<Step<'_>> {
        None
    }

    /// What follows once the new owner has taken over.
    fn clean_up(&self) -> Result<Vec<Step<'_>>> {
        Ok(Vec::new())
    }

    fn verify(&self, _objects: &[Current]) -> Result<Option<Row>> {
        Ok(None)
    }
}

/// Helm and people act only when told to. `leftovers` removes what they leave behind.
struct Passive;

impl OldOwner for Passive {}

pub(crate) fn old_owner<'m>(moving: &'m Move<'m>) -> Result<Box<dyn OldOwner + 'm>> {
    Ok(match moving.from() {
        Side::Application(name) => Box::new(application::OldApplication::of(moving, name)?),
        Side::Terraform => Box::new(terraform::OldTerraform(moving)),
        Side::Helm | Side::Nobody => Box::new(Passive),
    })
}
