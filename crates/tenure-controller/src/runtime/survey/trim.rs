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
        argocd::trim_status(body, HISTORY_KEPT);
    } else if let ("rbac.authorization.k8s.io", Value::Object(fields)) = (id.group.as_str(), body) {
        // Labels and annotations stay on the object itself.
        fields.remove("metadata");
    }
}
