//! The parts of objects that no rule reads, and that would be a good share of the controller's memory.

use std::sync::Arc;

use serde_json::Value;
use tenure_model::live::LiveObject;
use tenure_model::{System, argocd};

/// A gate reads a parent's history from here, but only back to a pin that was just made.
const HISTORY_KEPT: usize = 3;

pub(super) fn trim(object: &mut LiveObject) {
    let LiveObject { id, body, managers, owner_references, .. } = object;
    // These are most of a cluster, and Kubernetes' field sets on them are long and all different.
    if (id.is("", "Pod") || id.is("apps", "ReplicaSet")) && !owner_references.is_empty() {
        managers.retain(|manager| manager.system() != System::Kubernetes);
        managers.shrink_to_fit();
    }
    let Some(body) = body.as_mut().map(Arc::make_mut) else { return };
    if id.is(argocd::GROUP, "Application") {
        remove(body, "/status/operationState/syncResult", "resources");
        if let Some(Value::Array(history)) = body.pointer_mut("/status/history") {
            history.drain(..history.len().saturating_sub(HISTORY_KEPT));
            history.shrink_to_fit();
        }
    } else if id.group == "rbac.authorization.k8s.io" {
        // Labels and annotations stay on the object itself.
        remove(body, "", "metadata");
    }
}

fn remove(body: &mut Value, parent: &str, key: &str) {
    if let Some(Value::Object(fields)) = body.pointer_mut(parent) {
        fields.remove(key);
    }
}
