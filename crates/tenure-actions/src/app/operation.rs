//! Starting, awaiting and ending an Application's operation.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_model::argocd::Application;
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
    /// Whether an operation is requested or under way.
    pub fn is_busy(app: &Application) -> bool {
        !app.manifest.body["operation"].is_null()
    }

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
        let ours = |operation: &Value| operation["info"][0] == ticket;
        let app =
            self.wait("to finish its sync", timeout, |app| !ours(&app.manifest.body["operation"]))?;
        let state = &app.manifest.body["status"]["operationState"];
        // An automatic sync that follows at once overwrites the result.
        if !ours(&state["operation"]) || state["phase"] == "Succeeded" {
            return Ok(());
        }
        let results = state["syncResult"]["resources"].items().iter();
        let failed = results
            .filter(|result| result["status"] == "SyncFailed" || result["hookPhase"] == "Failed");
        let failed = words::list(
            failed.map(|result| format!("{} {}", result["kind"].text(), result["name"].text())),
            5,
        );
        let place = if failed.is_empty() { failed } else { format!(" at {failed}") };
        Err(stop_short(
            format!("the sync of {} failed{place}", self.id),
            format!("`argocd app get {} --show-operation` has Argo CD's message", self.name()),
        ))
    }

    /// Asks Argo CD to end a running operation, and withdraws one that has not begun.
    pub fn request_termination(&self) -> Result<bool> {
        self.update(MANAGER, |app| {
            Ok(match app.manifest.body["status"]["operationState"]["phase"].text() {
                _ if !Self::is_busy(app) => None,
                "Running" | "Terminating" => Some(json!({"status": {"operationState": {
                    "phase": "Terminating", "operation": {"initiatedBy": Self::by_hand()},
                }}})),
                _ => Some(json!({"operation": null})),
            })
        })
    }

    /// A sync window keeps Argo CD from even ending an automatic operation, so one that is to end
    /// is marked as a manual one.
    pub(crate) fn by_hand() -> Value {
        json!({"automated": false})
    }

    /// The controller writes the whole state back at the end of a pass, so a pass that began before
    /// a request for termination marks the operation as automatic again.
    pub(super) fn keep_terminating(&self, seen: &Application) -> Result<()> {
        let is_undone = |app: &Application| {
            let state = &app.manifest.body["status"]["operationState"];
            state["phase"] == "Terminating"
                && state["operation"]["initiatedBy"]["automated"] == true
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
        if !Self::is_busy(&first) {
            return Ok(());
        }
        self.require_syncable()?;
        let started =
            |app: &Application| app.manifest.body["status"]["operationState"]["startedAt"].clone();
        let is_over = |app: &Application| !Self::is_busy(app) || started(app) != started(&first);
        let is_running =
            |app: &Application| app.manifest.body["status"]["operationState"]["phase"] == "Running";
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
            Ok((!Self::is_busy(app)).then(|| json!({"operation": operation, "status": {"operationState": null}})))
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
