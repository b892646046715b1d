//! Whether the project's sync windows let an Application be synced.

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tenure_cluster::Cause;
use tenure_model::pause;
use tenure_sync::SyncWindow;

use super::LiveApp;
use crate::refuse;

impl LiveApp {
    /// Refuses if a window holds back a sync by hand now. Argo CD would keep the request, and carry
    /// it out whenever the window opens. A project that this user may not read passes.
    pub fn require_syncable(&self) -> Result<()> {
        let (id, project) = (self.project_id()?, self.project()?);
        let windows = SyncWindow::all_for(&project, &self.get()?);
        let Some(window) = SyncWindow::blocking_manual_sync(&windows, Timestamp::now()) else {
            return Ok(());
        };
        Err(match pause::paused_by(window.0) {
            Some(name) => refuse(
                format!(
                    "{} is paused, and {id} has a change freeze, so the pause stops syncs by hand too",
                    self.id
                ),
                format!("`tenure resume {name}` first; the project's own windows then decide"),
            ),
            None => refuse(
                format!("{window} of {id} forbids a sync of {} now", self.id),
                "wait until it allows one, or have manualSync set on that window",
            ),
        })
    }

    /// Null if it does not exist, or this user may not read it.
    pub fn project(&self) -> Result<Value> {
        match self.cluster.get_raw(&self.project_id()?) {
            Err(error) if error.cause == Cause::Forbidden => Ok(Value::Null),
            read => Ok(read?.unwrap_or_default()),
        }
    }
}
