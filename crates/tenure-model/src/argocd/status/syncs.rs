//! Which revision an Application compares, and which one it last applied to each object.

use std::collections::HashSet;

use super::Revision;
use crate::ObjectId;
use crate::argocd::Application;

/// What a live Application's status says about its syncs.
pub struct Syncs<'a> {
    /// Without names when Argo CD has compared nothing.
    pub compared: Revision<'a>,
    last: Revision<'a>,
    /// What the last operation applied, which may be only some of the objects.
    in_last: HashSet<ObjectId>,
    last_full: Option<Revision<'a>>,
}

impl<'a> Syncs<'a> {
    pub fn of(app: &'a Application) -> Self {
        let (status, state) = (app.status(), app.status().operation_state());
        let applied = state.results().filter(|it| it.is_applied() && !state.request().is_dry_run());
        Self {
            compared: status.compared(),
            last: state.revision(),
            in_last: applied.map(|it| it.id()).collect(),
            last_full: status.history().next_back().map(|entry| entry.revision()),
        }
    }

    /// `None` when no sync is on record for the object.
    pub fn applied_to(&self, id: &ObjectId) -> Option<&Revision<'a>> {
        if self.in_last.contains(id) { Some(&self.last) } else { self.last_full.as_ref() }
    }

    /// Whether the object was synced at the revision that is compared.
    pub fn is_current(&self, id: &ObjectId) -> bool {
        self.applied_to(id) == Some(&self.compared)
    }
}
