//! Takes a field manager off an object, leaving every field as it is.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_cluster::Cluster;
use tenure_model::live::FieldManager;
use tenure_model::{Json, ObjectId};

use crate::MANAGER;
use crate::wait::until_no_conflict;

/// The entries of `managedFields` in an object as the server gave it.
pub fn of(object: &Value) -> Vec<FieldManager> {
    let manager = |entry: &Value| FieldManager {
        name: entry["manager"].text().to_owned(),
        applied: entry["operation"] == "Apply",
        subresource: entry["subresource"].text().to_owned(),
        time: entry["time"].text().parse().ok(),
        fields: entry["fieldsV1"].to_string().into(),
    };
    object["metadata"]["managedFields"].items().iter().map(manager).collect()
}

/// Whether the object exists and has such an entry.
pub fn has(
    cluster: &Cluster,
    id: &ObjectId,
    which: impl Fn(&FieldManager) -> bool,
) -> Result<bool> {
    Ok(cluster.get_raw(id)?.is_some_and(|object| of(&object).iter().any(which)))
}

/// Removes such entries and says whether there were any. A write by somebody else in between
/// makes it start again, so that their entry is never lost.
pub fn drop(
    cluster: &Cluster,
    id: &ObjectId,
    which: impl Fn(&FieldManager) -> bool,
) -> Result<bool> {
    until_no_conflict(|| {
        let Some(object) = cluster.get_raw(id)? else { return Ok(false) };
        let entries = object["metadata"]["managedFields"].items();
        let kept = entries.iter().zip(of(&object)).filter(|(_, manager)| !which(manager));
        let mut kept: Vec<Value> = kept.map(|(entry, _)| entry.clone()).collect();
        if kept.len() == entries.len() {
            return Ok(false);
        }
        // The server takes an empty list for "no change", and one empty entry for "none".
        if kept.is_empty() {
            kept.push(json!({}));
        }
        let version = &object["metadata"]["resourceVersion"];
        let patch = json!({"metadata": {"resourceVersion": version, "managedFields": kept}});
        cluster.writer(MANAGER).merge_patch(id, &patch)?;
        Ok(true)
    })
}
