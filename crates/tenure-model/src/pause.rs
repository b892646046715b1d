//! A pause: a deny sync window on the AppProject that names one Application, and the record of why.
//!
//! The window never ends by itself, since that would revert an emergency fix with nobody watching.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Json;
use crate::pin::UnreadableRecord;

/// On the AppProject: its pauses as JSON.
pub const ANNOTATION: &str = "tenure.dev/pauses";

const SCHEMA: u32 = 1;
const EVERY_MINUTE: &str = "* * * * *";
/// Any length would do; an odd one tells these windows from other people's.
const DURATION: &str = "24h1m";

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Pause {
    pub namespace: String,
    pub application: String,
    pub by: String,
    pub reason: String,
    pub since: Timestamp,
    pub until: Timestamp,
    /// For a parent that is paused only so that another pause holds: that one's `namespace/name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<String>,
    /// An active deny window hides the project's allow windows, so under a change freeze it has to
    /// stop syncs by hand itself.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stops_manual_syncs: bool,
    /// For a pause that another command has made: what a later run of it needs in order to go on.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub purpose: Value,
}

#[derive(Serialize, Deserialize)]
struct Record {
    schema: u32,
    pauses: Vec<Pause>,
}

impl Pause {
    /// The pauses that an AppProject records, in force or not.
    pub fn recorded(project: &Value) -> Result<Vec<Self>, UnreadableRecord> {
        let Some(text) = project["metadata"]["annotations"][ANNOTATION].as_str() else {
            return Ok(Vec::new());
        };
        let record =
            serde_json::from_str(text).ok().filter(|record: &Record| record.schema == SCHEMA);
        record.map(|record| record.pauses).ok_or(UnreadableRecord(ANNOTATION))
    }

    /// The `namespace/name` of the Application whose `resume` ends it.
    pub fn subject(&self) -> String {
        self.on_behalf_of
            .clone()
            .unwrap_or_else(|| format!("{}/{}", self.namespace, self.application))
    }

    pub fn is_overdue(&self, now: Timestamp) -> bool {
        self.until < now
    }
}

/// Whether the project has the window that pauses an Application of this name.
pub fn is_paused(project: &Value, application: &str) -> bool {
    project["spec"]["syncWindows"]
        .items()
        .iter()
        .any(|window| paused_by(window) == Some(application))
}

/// The project's windows that are not pauses.
pub fn other_windows(project: &Value) -> impl Iterator<Item = &Value> {
    project["spec"]["syncWindows"].items().iter().filter(|window| paused_by(window).is_none())
}

/// The merge patch that leaves a project with just these pauses, and no trace when there are none.
pub fn patch(project: &Value, pauses: Vec<Pause>) -> Value {
    let names: std::collections::BTreeSet<&str> =
        pauses.iter().map(|pause| pause.application.as_str()).collect();
    let stops_manual =
        |name| pauses.iter().any(|it| it.application == name && it.stops_manual_syncs);
    let ours = names.into_iter().map(|name| {
        json!({
            "kind": "deny", "schedule": EVERY_MINUTE, "duration": DURATION, "applications": [name],
            "manualSync": !stops_manual(name),
        })
    });
    let windows: Vec<Value> = other_windows(project).cloned().chain(ours).collect();
    let record = (!pauses.is_empty()).then(|| json!(Record { schema: SCHEMA, pauses }).to_string());
    json!({
        "metadata": {"annotations": {ANNOTATION: record}},
        "spec": {"syncWindows": (!windows.is_empty()).then_some(windows)},
    })
}

/// The Application that a window pauses, if it is a pause.
pub fn paused_by(window: &Value) -> Option<&str> {
    let [application] = window["applications"].items() else { return None };
    (window["kind"] == "deny"
        && window["schedule"] == EVERY_MINUTE
        && window["duration"] == DURATION)
        .then(|| application.text())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_of_the_first_release_opens_and_is_written_back_the_same() {
        let record = r#"{"pauses":[{"application":"web","by":"a","namespace":"argocd","reason":"b","since":"2026-01-01T00:00:00Z","until":"2026-01-01T01:00:00Z"}],"schema":1}"#;
        let windows = json!([{"kind": "deny", "schedule": "* * * * *", "duration": "24h1m", "applications": ["web"], "manualSync": true}]);
        let project = json!({"metadata": {"annotations": {ANNOTATION: record}}, "spec": {"syncWindows": windows}});
        assert!(is_paused(&project, "web"));
        assert_eq!(patch(&project, Pause::recorded(&project).unwrap()), project);
        assert!(patch(&project, Vec::new())["spec"]["syncWindows"].is_null());
    }
}
