//! Automatic sync and the finalizer come last, when nothing is left for them to fight or lose.

use anyhow::{Context, Result};
use serde_json::Value;
use tenure_actions::{Edits, MANAGER, Step};
use tenure_manifest::yaml::Edit;
use tenure_model::FieldPath;
use tenure_model::argocd::Application;

use super::{Adoption, DEFERRED, home};
use crate::moves::Stage;
use crate::{application, files};

impl Adoption<'_> {
    /// `after_move` has no edits yet, and the files as the handoff's earlier commit leaves them.
    pub(super) fn finishing_steps(&self, after_move: Edits) -> Result<Vec<Step<'_>>> {
        let (moving, world, handle) = (self.moving, self.moving.world, self.handle());
        let deferred = self.deferred_fields();
        let (mut steps, is_deferred) = (Vec::new(), !deferred.is_empty());
        let patch = home::as_patch(&deferred);
        let has_policy = move |app: &Application| {
            deferred.iter().all(|(at, _)| app.manifest.body.pointer(at).is_some())
        };
        let (seen, was_given) = (handle.clone(), has_policy.clone());
        let is_given = move || Ok(seen.try_get()?.is_some_and(|app| was_given(&app)));
        if is_deferred && self.target.parent.is_none() {
            let handle = handle.clone();
            steps.push(Step::new(
                format!("Give Application {} its sync policy", handle.name()),
                is_given.clone(),
                move || handle.update(MANAGER, |_| Ok(Some(patch.clone()))).map(drop),
            ));
        }
        let what = match is_deferred {
            true => "Write its sync policy, remove the entry from tenure.toml",
            false => "Remove the entry from tenure.toml",
        };
        let is_written = move || {
            Ok(handle.try_get()?.is_some() && moving.recorded()?.is_none() && !moving.is_new)
        };
        let shown = self.last_edits(after_move)?.diff()?;
        let edits = move || self.last_edits(moving.edits(Stage::Finish));
        steps.push(moving.late_step(Stage::Finish, what, is_written, edits).details(shown));
        if let Some(parent) =
            self.target.parent.clone().filter(|_| is_deferred && world.request.push)
        {
            steps.push(Step::new(
                format!("Have Application {} pass that policy on", parent.name),
                is_given,
                move || {
                    application::pass_down(world, &parent, self.id())?;
                    self.handle()
                        .wait("to get its sync policy", world.request.timeout, &has_policy)
                        .map(drop)
                },
            ));
        }
        Ok(steps)
    }

    fn deferred_fields(&self) -> Vec<(&'static str, Value)> {
        let patch = self.target.deferred_patch(self.moving);
        DEFERRED.iter().filter_map(|at| Some((*at, patch.pointer(at)?.clone()))).collect()
    }

    fn last_edits(&self, edits: Edits) -> Result<Edits> {
        let mut edits = self.moving.without_entry(edits)?;
        let changes = self
            .deferred_fields()
            .into_iter()
            .map(|(at, value)| Edit::Set(FieldPath::parse(at), value));
        let changes: Vec<_> = changes.collect();
        if !changes.is_empty() {
            let file = self.target.file.as_ref().context("the new Application's file is gone")?;
            files::change(&mut edits, file, self.id(), &changes)?;
        }
        Ok(edits)
    }
}
