//! What bootstrap and recover both know of Argo CD's own objects.

use anyhow::Result;
use serde_json::Value;
use tenure_cluster::Cluster;
use tenure_model::argocd::{Application, GROUP, SyncStatus};
use tenure_model::{Manifest, ObjectId};

pub(crate) const SETTINGS: &str = "argocd-cm";

/// What both commands lock, in a namespace that exists without Argo CD.
pub(crate) fn lock_subject() -> ObjectId {
    ObjectId::new(GROUP, "Installation", "kube-system", "argocd")
}

pub(crate) fn applications(cluster: &Cluster) -> Result<Vec<Application>> {
    let bodies = cluster.list_raw(GROUP, "Application", "", "")?.into_iter();
    Ok(bodies
        .filter_map(|body| Application::from_manifest(Manifest::new(body, "", None)))
        .collect())
}

pub(crate) fn is_workload(id: &ObjectId) -> bool {
    id.is("apps", "Deployment") || id.is("apps", "StatefulSet")
}

pub(crate) fn is_controller(id: &ObjectId) -> bool {
    is_workload(id) && id.name.ends_with("application-controller")
}

/// Whether every pod that a workload wants is ready, and has its newest template.
pub(crate) fn is_ready(workload: &Value) -> bool {
    let status = &workload["status"];
    let wanted = workload["spec"]["replicas"].as_u64().unwrap_or(1);
    let counts = ["replicas", "readyReplicas", "updatedReplicas"];
    is_observed(workload) && counts.iter().all(|it| status[it].as_u64().unwrap_or(0) == wanted)
}

/// Whether its status is that of its present spec.
pub(crate) fn is_observed(workload: &Value) -> bool {
    workload["status"]["observedGeneration"] == workload["metadata"]["generation"]
}

/// Such as "Synced, Healthy".
pub(crate) fn standing(app: &Application) -> String {
    match app.status().sync() {
        SyncStatus::Absent => "not compared yet".into(),
        sync => format!("{sync}, {}", app.status().health()),
    }
}
