//! How each kind of owner takes over.

mod application;
mod terraform;

use anyhow::Result;
use tenure_actions::harm::Harms;
use tenure_actions::{Edits, Plan, Step};
use tenure_model::ObjectId;
use tenure_model::config::handoff::Side;

use crate::moves::Move;
use crate::objects::Current;
use crate::table::Row;

/// Its part in each phase of a move, in their order.
pub(crate) trait NewOwner {
    /// What it gets last, for the entry to record, when this run writes its declaration.
    fn deferred(&self) -> Option<String> {
        None
    }

    /// Adds its locks and notes, and refuses if it cannot take over now.
    fn begin(&self, _plan: &mut Plan<'_>) -> Result<()> {
        Ok(())
    }

    /// Whether its first write is still to come, and can be rehearsed.
    fn needs_proof(&self, edits: &Edits) -> Result<bool>;

    /// Names all that its first write would change.
    fn prove(&self, edits: &Edits, harms: &mut Harms, plan: &mut Plan<'_>) -> Result<()>;

    /// Keeps it from deleting anything once it exists.
    fn before_merge(&self) -> Result<Option<Step<'_>>>;

    /// What it does while the old owner still holds on.
    fn arrive(&self) -> Result<Vec<Step<'_>>>;

    /// What it does once the old owner has let go.
    fn take_over(&self) -> Option<Step<'_>>;

    /// Has it spare what the old owner would have, once that has cleaned up.
    fn protect(&self) -> Option<Step<'_>> {
        None
    }

    /// What it writes besides the subject, and where the old owner may have left traces too.
    fn also_writes(&self) -> &[ObjectId] {
        &[]
    }

    fn verify(&self, objects: &[Current]) -> Result<Vec<Row>>;

    /// The last commit, which builds on `edits` and removes the entry.
    fn finish(&self, edits: Edits) -> Result<Vec<Step<'_>>>;
}

/// Makes the edits that declare the new owner, as far as they are still to be made.
pub(crate) fn declare<'m>(
    moving: &'m Move<'m>,
    edits: &mut Edits,
) -> Result<Box<dyn NewOwner + 'm>> {
    Ok(match moving.to() {
        Side::Application(name) => Box::new(application::declare(moving, name, edits)?),
        _ => Box::new(terraform::declare(moving, edits)?),
    })
}
