//! Starting, awaiting and ending an Application's operation.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_model::argocd::{Application, Operation, Phase, SyncResult};
use tenure_model::{Json, ObjectId, words};

use super::LiveApp;
use crate::{MANAGER, Poll, private, stop_short, wait_for};

/// The default is a whole sync that prunes nothing.
#[derive(Clone, Debug, Default)]
pub struct SyncRequest {
    /// Only these. Such a sync runs no hooks and leaves no history.
    pub resources: Vec<ObjectId>,
    pub prune: bool,
    /// One for each source, in place of their `targetRevision`.
    pub revisions: Vec<String>,
    /// Sync options beside the Application's own.
    pub options: Vec<String>,
}

impl LiveApp {
    /// Requests a sync, unless an operation is in progress. Says whether it did.
    pub fn start_sync(&self, sync: &SyncRequest) -> Result<bool> {
        self.request(sync, &ticket())
    }

    /// Waits for its turn, syncs, and stops short unless the sync succeeds.
    pub fn sync(&self, sync: &SyncRequest, timeout: Duration) -> Result<()> {
        self.require_syncable()?;
        let ticket = ticket();
        wait_for(&format!("{} to accept a sync", self.id), timeout, || {
            Ok(match self.request(sync, &ticket)? {
                true => Poll::Ready(()),
                false => Poll::Pending("another operation is in progress".into()),
            })
        })?;
        let is_ours = |operation: Operation<'_>| operation.has_info(&ticket);
        let app =
            self.wait("to finish its sync", timeout, |app| !app.operation().is_some_and(is_ours))?;
        let state = app.status().operation_state();
        // An automatic sync that follows at once overwrites the result.
        if !is_ours(state.request()) || state.phase() == Phase::Succeeded {
            return Ok(());
        }
        let failed = state.results().filter(|it| it.has_failed()).map(SyncResult::id);
        let failed = words::list(failed.map(|id| format!("{} {}", id.kind, id.name)), 5);
        let place = if failed.is_empty() { failed } else { format!(" at {failed}") };
        Err(stop_short(
            format!("the sync of {} failed{place}", self.id),
            format!("`argocd app get {} --show-operation` has Argo CD's message", self.name()),
        ))
    }

    /// Asks Argo CD to end a running operation, and withdraws one that has not begun.
    pub fn request_termination(&self) -> Result<bool> {
        self.update(MANAGER, |app| {
            Ok(match app.status().operation_state().phase() {
                _ if !app.is_busy() => None,
                Phase::Running | Phase::Terminating => Some(json!({"status": {"operationState": {
                    "phase": "Terminating", "operation": {"initiatedBy": Self::by_hand()},
                }}})),
                _ => Some(json!({"operation": null})),
            })
        })
    }

    /// A sync window keeps Argo CD from even ending an automatic operation, so one that is to end
    /// is marked as a manual one.
    pub fn by_hand() -> Value {
        json!({"automated": false})
    }

    /// The controller writes the whole state back at the end of a pass, so a pass that began before
    /// a request for termination marks the operation as automatic again.
    pub(super) fn keep_terminating(&self, seen: &Application) -> Result<()> {
        let is_undone = |app: &Application| {
            let state = app.status().operation_state();
            state.phase() == Phase::Terminating && state.request().is_automated()
        };
        if is_undone(seen) {
            let state = json!({"operationState": {"operation": {"initiatedBy": Self::by_hand()}}});
            self.update(MANAGER, |now| Ok(is_undone(now).then(|| json!({"status": state}))))?;
        }
        Ok(())
    }

    /// Ends the operation in progress, if any, and waits until it is gone or another has begun.
    pub fn terminate(&self, timeout: Duration) -> Result<()> {
        let first = self.get()?;
        if !first.is_busy() {
            return Ok(());
        }
        self.require_syncable()?;
        let started = |app: &Application| app.status().operation_state().started_at();
        let is_over = |app: &Application| !app.is_busy() || started(app) != started(&first);
        let is_running =
            |app: &Application| app.status().operation_state().phase() == Phase::Running;
        // A pass of the controller can also write Running over the request.
        wait_for(&format!("{} to end its operation", self.id), timeout, || {
            self.request_termination()?;
            let now =
                self.wait("to end its operation", timeout, |app| is_over(app) || is_running(app))?;
            Ok(if is_over(&now) { Poll::Ready(()) } else { Poll::Pending("it runs on".into()) })
        })
    }

    fn request(&self, sync: &SyncRequest, ticket: &Value) -> Result<bool> {
        let user = private::user();
        self.keep_terminating(&self.get()?)?;
        self.update(MANAGER, |app| {
            let operation = json!({"initiatedBy": {"username": user}, "info": [ticket], "sync": sync.body(app)});
            // The old state goes in the same write, or its fields would leak into the new one.
            Ok((!app.is_busy()).then(|| json!({"operation": operation, "status": {"operationState": null}})))
        })
    }
}

/// Tells this operation from any other.
fn ticket() -> Value {
    json!({"name": "Requested by tenure", "value": jiff::Timestamp::now()})
}

impl SyncRequest {
    fn body(&self, app: &Application) -> Value {
        // An operation inherits no options from the spec.
        let own = app.spec()["syncPolicy"]["syncOptions"].items().iter().map(Json::text);
        // That one would skip objects that are Synced and not yet tracked.
        let own = own.filter(|option| *option != "ApplyOutOfSyncOnly=true");
        let options: Vec<&str> = own.chain(self.options.iter().map(String::as_str)).collect();
        let resources = self.resources.iter().map(|id| {
            json!({"group": id.group, "kind": id.kind, "namespace": id.namespace, "name": id.name})
        });
        let mut body = json!({"prune": self.prune, "syncOptions": options, "resources": resources.collect::<Value>()});
        match &self.revisions[..] {
            [] => {}
            [revision] if !app.has_multiple_sources() => body["revision"] = json!(revision),
            revisions => body["revisions"] = json!(revisions),
        }
        body
    }
}
