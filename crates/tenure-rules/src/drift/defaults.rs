//! Fields that appear on a live object although nobody asked for them.

use serde_json::Value;
use tenure_model::kinds::defaults::may_be_default;
use tenure_model::{FieldPath, Json, argocd, secret};

use super::spelling::{is_blank, is_in_free_map, keys_upwards, last_key};

/// Labels and annotations with which tools keep their books. A final `/` is any name in that domain.
#[rustfmt::skip]
const BOOKKEEPING: &[&str] = &[
    secret::LAST_APPLIED, argocd::INSTALLATION_ID, argocd::TRACKING_ID,
    "app.kubernetes.io/managed-by", "argocd.argoproj.io/deletion-approved",
    "argocd.argoproj.io/hydrate", "argocd.argoproj.io/refresh", "batch.kubernetes.io/", "controller-uid",
    "deployment.kubernetes.io/", "deprecated.daemonset.template.generation", "job-name",
    "kubectl.kubernetes.io/restartedAt", "kubernetes.io/change-cause", "kubernetes.io/metadata.name",
    "meta.helm.sh/", "pv.kubernetes.io/", "tenure.dev/",
];

/// Whether a field that only the live object has is a tool's own note, or a request in progress.
pub(super) fn is_bookkeeping(path: &FieldPath) -> bool {
    let key = last_key(path);
    let names = |known: &&str| key == *known || (known.ends_with('/') && key.starts_with(known));
    (is_in_free_map(path) && BOOKKEEPING.iter().any(names))
        || (path.0.len() == 1 && key == "operation")
}

/// Whether the server would put this value in a field that is left out.
pub(super) fn is_default(path: &FieldPath, value: &Value) -> bool {
    let mut keys = keys_upwards(path);
    let (key, parent) = (keys.next().unwrap_or_default(), keys.next().unwrap_or_default());
    let all_below = || value.entries().all(|(key, value)| is_default(&path.key(key), value));
    !is_in_free_map(path)
        && (is_blank(path, value)
            || may_be_default(parent, key, value)
            || (value.entries().next().is_some() && all_below()))
}

/// Whether a group is one of Kubernetes' own, whose defaults the table has.
pub(super) fn is_built_in(group: &str) -> bool {
    !group.contains('.')
        || (group.ends_with(".k8s.io") && group.matches('.').count() == 2)
        || group == "rbac.authorization.k8s.io"
}
