//! Fields that appear on a live object although nobody asked for them.

use serde_json::Value;
use tenure_model::{FieldPath, Json, argocd, secret};

use super::spelling::{is_blank, is_in_free_map, keys_upwards, last_key};

/// A field's name, with its parent's where that matters, and the values that the server gives it.
/// No value means any: the server allocates it, or copies it from another field.
#[rustfmt::skip]
const DEFAULTS: &[(&str, &[&str])] = &[
    ("allocateLoadBalancerNodePorts", &["true"]), ("apiGroup", &["rbac.authorization.k8s.io"]),
    ("apiVersion", &["v1"]), ("attachRequired", &["true"]), ("backoffLimit", &["6"]),
    ("clusterIP", &[]), ("clusterIPs", &[]), ("completionMode", &["NonIndexed"]),
    ("completions", &["1"]), ("concurrencyPolicy", &["Allow"]), ("conversion.strategy", &["None"]),
    ("defaultMode", &["420"]), ("divisor", &["0"]), ("dnsPolicy", &["ClusterFirst"]),
    ("enableServiceLinks", &["true"]), ("expirationSeconds", &["3600"]),
    ("externalTrafficPolicy", &["Cluster"]), ("failedJobsHistoryLimit", &["1"]),
    ("failurePolicy", &["Fail"]), ("failureThreshold", &["3"]),
    ("fsGroupPolicy", &["ReadWriteOnceWithFSType"]), ("healthCheckNodePort", &[]),
    ("httpGet.path", &["/"]), ("imagePullPolicy", &["IfNotPresent", "Always"]),
    ("internalTrafficPolicy", &["Cluster"]), ("ipFamilies", &[]), ("ipFamilyPolicy", &["SingleStack", "RequireDualStack"]),
    ("kind", &["PersistentVolumeClaim"]), ("listKind", &[]), ("matchPolicy", &["Equivalent"]),
    ("maxSurge", &["25%"]), ("maxUnavailable", &["25%", "1"]), ("minReplicas", &["1"]),
    ("namespaceSelector", &["{}"]), ("nodePort", &[]), ("parallelism", &["1"]), ("periodSeconds", &["10"]),
    ("persistentVolumeReclaimPolicy", &["Retain"]), ("phase", &["Pending"]),
    ("podManagementPolicy", &["OrderedReady"]), ("podReplacementPolicy", &["TerminatingOrFailed"]),
    ("policyTypes", &[]), ("preemptionPolicy", &["PreemptLowerPriority"]),
    ("progressDeadlineSeconds", &["600"]), ("protocol", &["TCP"]), ("reclaimPolicy", &["Delete"]),
    ("reinvocationPolicy", &["Never"]), ("replicas", &["1"]), ("restartPolicy", &["Always"]),
    ("revisionHistoryLimit", &["10"]), ("schedulerName", &["default-scheduler"]), ("scheme", &["HTTP"]),
    ("scope", &["*"]), ("selectPolicy", &["Max"]), ("service.port", &["443"]), ("serviceAccount", &[]),
    ("sessionAffinity", &["None"]), ("singular", &[]), ("spec.finalizers", &[]), ("spec.storageClassName", &[]),
    ("spec.volumeName", &[]), ("successThreshold", &["1"]), ("successfulJobsHistoryLimit", &["3"]),
    ("targetPort", &[]), ("terminationGracePeriodSeconds", &["30"]),
    ("terminationMessagePath", &["/dev/termination-log"]), ("terminationMessagePolicy", &["File"]),
    ("timeoutSeconds", &["1", "10", "10800"]), ("type", &["RollingUpdate", "ClusterIP", "Opaque"]),
    ("volumeBindingMode", &["Immediate"]), ("volumeLifecycleModes", &[r#"["Persistent"]"#]),
    ("volumeMode", &["Filesystem"]), ("whenDeleted", &["Retain"]), ("whenScaled", &["Retain"]),
];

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
    let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let fits = |(name, values): &(&str, &[&str])| {
        (*name == key || name.split_once('.') == Some((parent, key)))
            && (values.is_empty() || values.contains(&text.as_str()))
    };
    let all_below = || value.entries().all(|(key, value)| is_default(&path.key(key), value));
    !is_in_free_map(path)
        && (is_blank(path, value)
            || DEFAULTS.iter().any(fits)
            || (value.entries().next().is_some() && all_below()))
}

/// Whether a group is one of Kubernetes' own, whose defaults the table has.
pub(super) fn is_built_in(group: &str) -> bool {
    !group.contains('.')
        || (group.ends_with(".k8s.io") && group.matches('.').count() == 2)
        || group == "rbac.authorization.k8s.io"
}
