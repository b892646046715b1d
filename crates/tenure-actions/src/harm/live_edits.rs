//! What people have written to an Application's objects since its last sync, and its next one would
//! overwrite. This needs no render: Argo CD's verdict and the field managers say it.

use anyhow::Result;
use serde_json::Value;
use tenure_cluster::{Cause, Cluster};
use tenure_model::argocd::{Application, StatusResource};
use tenure_model::live::FieldManager;
use tenure_model::{ObjectId, System};

use crate::{MANAGER, managers};

/// The manager of edits in Argo CD's UI and CLI.
const ARGOCD_SERVER: &str = "argocd-server";

/// One of the Application's objects, unless it is absent. It is null where it cannot be read: in
/// another cluster than `host`, or not by this user.
pub(super) fn read(app: &Application, host: &Cluster, id: &ObjectId) -> Result<Option<Value>> {
    match app.deploys_here().then(|| host.get_raw(id)) {
        Some(Err(error)) if error.cause != Cause::Forbidden => Err(error.into()),
        Some(Ok(live)) => Ok(live),
        _ => Ok(Some(Value::Null)),
    }
}

/// Whether nothing would write its values again, as a controller would.
pub(super) fn is_by_hand(manager: &FieldManager) -> bool {
    manager.subresource != "status"
        && match manager.system() {
            System::ArgoCd => manager.name == ARGOCD_SERVER,
            System::Kubernetes | System::Controller | System::Eks => false,
            _ => !manager.name.starts_with(MANAGER),
        }
}

/// Those who may have made the object OutOfSync. A write to `scale` bears no time.
pub(super) fn editors(
    app: &Application,
    resource: &StatusResource,
    live: &Value,
) -> Vec<FieldManager> {
    let synced = app.status().history().next_back().and_then(|it| it.deployed_at());
    let is_since = |manager: &FieldManager| manager.time.is_none() || manager.time >= synced;
    let mut editors = managers::of(live);
    editors.retain(|it| resource.is_out_of_sync() && is_by_hand(it) && is_since(it));
    editors
}

#[cfg(test)]
mod tests {
    use serde_json::json;
    use tenure_model::Manifest;
    use tenure_model::argocd::SyncStatus::{OutOfSync, Synced};

    use super::*;

    #[test]
    fn an_edit_is_a_persons_write_since_the_last_sync() {
        let body = json!({"status": {"history": [{"deployedAt": "2026-05-02T00:00:00Z"}]}});
        let app = Application { manifest: Manifest::new(body, "", None), generated_by: None };
        let (before, after) = ("2026-05-01T00:00:00Z", "2026-05-03T00:00:00Z");
        for (status, manager, time, subresource, is_edit) in [
            (OutOfSync, "kubectl-edit", after, "", true),
            (OutOfSync, "kubectl", "", "scale", true),
            (OutOfSync, "argocd-server", after, "", true),
            (OutOfSync, "OpenAPI-Generator", after, "", true),
            (OutOfSync, "kubectl-edit", before, "", false),
            (OutOfSync, "kube-controller-manager", "", "scale", false),
            (OutOfSync, "manager", after, "status", false),
            (OutOfSync, "argocd-controller", after, "", false),
            (OutOfSync, "tenure-pin", after, "", false),
            (Synced, "kubectl-edit", after, "", false),
        ] {
            let entry = json!({"manager": manager, "time": time, "subresource": subresource});
            let resource = StatusResource {
                id: ObjectId::default(),
                status,
                hook: false,
                requires_pruning: false,
            };
            let found = editors(&app, &resource, &json!({"metadata": {"managedFields": [entry]}}));
            assert_eq!(!found.is_empty(), is_edit, "{status} {entry}");
        }
    }
}
