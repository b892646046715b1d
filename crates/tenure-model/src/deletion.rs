//! What is lost with an object. The rules, the writing commands and the gate all ask here.

use serde_json::Value;

use crate::argocd::{self, Application};
use crate::{FieldPath, Json, ObjectId, PathStep, kinds};

/// Kinds whose deletion deletes stored data, by group.
#[rustfmt::skip]
const DATA_KINDS: &[(&str, &[&str])] = &[
    ("", &["PersistentVolume", "PersistentVolumeClaim"]),
    ("snapshot.storage.k8s.io", &["VolumeSnapshot", "VolumeSnapshotContent"]),
    ("acid.zalan.do", &["postgresql"]),
    ("ceph.rook.io", &["CephBlockPool", "CephCluster", "CephFilesystem", "CephObjectStore"]),
    ("clickhouse.altinity.com", &["ClickHouseInstallation"]),
    ("elasticsearch.k8s.elastic.co", &["Elasticsearch"]),
    ("kafka.strimzi.io", &["KafkaTopic"]),
    ("longhorn.io", &["Volume"]),
    ("postgres-operator.crunchydata.com", &["PostgresCluster"]),
    ("postgresql.cnpg.io", &["Cluster"]),
    ("rabbitmq.com", &["RabbitmqCluster"]),
    ("dynamodb.services.k8s.aws", &["Table"]),
    ("rds.services.k8s.aws", &["DBCluster", "DBInstance"]),
    ("s3.services.k8s.aws", &["Bucket"]),
];

/// Groups whose kinds only configure something. Any other custom resource may stand for a database.
#[rustfmt::skip]
const STATELESS_GROUPS: &[&str] = &[
    "argoproj.io", "cert-manager.io", "cilium.io", "elbv2.k8s.aws", "external-secrets.io",
    "karpenter.k8s.aws", "karpenter.sh", "keda.sh", "kyverno.io", "networking.istio.io",
    "projectcalico.org", "security.istio.io", "telemetry.istio.io", "tenure.dev",
    "traefik.containo.us", "traefik.io",
];
/// The same for single kinds.
#[rustfmt::skip]
const STATELESS_KINDS: &[(&str, &[&str])] = &[
    ("monitoring.coreos.com", &[
        "AlertmanagerConfig", "PodMonitor", "Probe", "PrometheusRule", "ScrapeConfig", "ServiceMonitor",
    ]),
];

/// How operators name a switch that guards against deletion when it is on, and when it is off.
const GUARDS_WHEN_ON: &[&str] = &[
    "deleteprotection",
    "deletionprotection",
    "keepafterdeletion",
    "preventdeletion",
    "preventdestroy",
    "terminationprotection",
];
const GUARDS_WHEN_OFF: &[&str] =
    &["deleteclaim", "forcedelete", "forcedestroy", "skipfinalsnapshot"];
/// How they name a policy for deletion, and the policies that keep the data.
const POLICIES: &[&str] = &["deletepolicy", "deletionpolicy", "reclaimpolicy", "terminationpolicy"];
const KEEPING: &[&str] =
    &["abandon", "deleteonscaledownonly", "donotterminate", "halt", "keep", "orphan", "retain"];

/// Whether deleting the object itself is known to delete stored data.
pub fn holds_data(id: &ObjectId, body: Option<&Value>) -> bool {
    let spec = body.map_or(&Value::Null, |body| &body["spec"]);
    match id.kind.as_str() {
        "StatefulSet" => {
            id.group == "apps"
                && !spec["volumeClaimTemplates"].items().is_empty()
                && spec["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete"
        }
        // A volume that is made by hand is retained unless it says otherwise.
        "PersistentVolume" if !spec.is_null() => spec["persistentVolumeReclaimPolicy"] == "Delete",
        _ => kinds::is_among(DATA_KINDS, &id.group, &id.kind),
    }
}

/// Whether data may go with it: its own, or that of the objects which it takes along. Without the
/// body, the worse case counts.
pub fn may_lose_data(id: &ObjectId, body: Option<&Value>) -> bool {
    match (id.group.as_str(), id.kind.as_str()) {
        // A retained volume's object is all that says where the data is.
        ("", "Namespace" | "PersistentVolume") | (argocd::GROUP, "ApplicationSet") => true,
        (argocd::GROUP, "Application") => body.is_none_or(Application::has_finalizer),
        ("apps", "StatefulSet") if body.is_none() => true,
        (group, kind) if kinds::is_custom(group) => {
            !STATELESS_GROUPS.contains(&group) && !kinds::is_among(STATELESS_KINDS, group, kind)
        }
        _ => kinds::is_crd(id) || holds_data(id, body),
    }
}

/// Whether an object of its kind can hold what exists nowhere else: data, or a Secret's values.
pub fn is_precious(id: &ObjectId) -> bool {
    may_lose_data(id, None) || id.is("", "Secret")
}

/// The settings of a custom resource that decide whether its data can be deleted, each with
/// whether it prevents that.
pub fn guards(body: &Value) -> Vec<(FieldPath, bool)> {
    let is_custom = kinds::is_custom(kinds::group_of(body["apiVersion"].text()));
    let tops = ["/metadata/annotations", "/spec"].into_iter().filter(|_| is_custom);
    let mut open: Vec<_> =
        tops.filter_map(|top| Some((FieldPath::parse(top), body.pointer(top)?))).collect();
    let mut found = Vec::new();
    while let Some((path, value)) = open.pop() {
        if let Some(is_on) = guard(&path, value).filter(|_| !value.is_object()) {
            found.push((path, is_on));
            continue;
        }
        open.extend(value.entries().map(|(key, child)| (path.key(key), child)));
        open.extend(value.items().iter().enumerate().map(|(at, item)| (path.index(at), item)));
    }
    found.sort();
    found
}

/// Whether a field with this value prevents deletion; `None` if the field is not about that.
pub fn guard(path: &FieldPath, value: &Value) -> Option<bool> {
    let Some(PathStep::Key(key)) = path.0.last() else { return None };
    let plain = |text: &str| text.replace(['-', '_'], "").to_lowercase();
    let (name, text) = (plain(key), plain(value.text()));
    let is_among = |names: &[&str]| names.iter().any(|it| name.contains(it));
    let is_on = *value == true || ["enabled", "true"].contains(&text.as_str());
    match name.as_str() {
        // Crossplane's list of what it may do.
        "managementpolicies" => Some(value.items().iter().all(|it| it != "Delete" && it != "*")),
        _ if is_among(GUARDS_WHEN_ON)
            || (name.starts_with("preserve") && name.contains("ondelet")) =>
        {
            Some(is_on)
        }
        _ if is_among(GUARDS_WHEN_OFF) => Some(!is_on),
        _ => is_among(POLICIES).then(|| KEEPING.contains(&text.as_str())),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_not_read_counts_as_the_worse_case() {
        let id = |group, kind| ObjectId::new(group, kind, "prod", "db");
        let set = |policy| {
            json!({"spec": {
                "volumeClaimTemplates": [{}],
                "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
            }})
        };
        let stateful = id("apps", "StatefulSet");
        assert!(may_lose_data(&stateful, None) && !holds_data(&stateful, None));
        assert!(may_lose_data(&stateful, Some(&set("Delete"))));
        assert!(!may_lose_data(&stateful, Some(&set("Retain"))));

        let child = id(argocd::GROUP, "Application");
        let cascading = json!({"metadata": {"finalizers": [Application::FINALIZER]}});
        assert!(may_lose_data(&child, Some(&cascading)) && may_lose_data(&child, None));
        assert!(!may_lose_data(&child, Some(&json!({}))));
        assert!(may_lose_data(&id("postgresql.cnpg.io", "Cluster"), None));
        assert!(!may_lose_data(&id("apps", "Deployment"), None));
    }

    #[test]
    fn a_custom_resource_may_be_a_database_unless_it_is_known_to_be_none() {
        let may_lose = |group, kind| may_lose_data(&ObjectId::new(group, kind, "prod", "db"), None);
        assert!(may_lose("rds.aws.upbound.io", "Instance") && may_lose("example.com", "Ledger"));
        assert!(may_lose("monitoring.coreos.com", "Prometheus"));
        assert!(!may_lose("monitoring.coreos.com", "ServiceMonitor"));
        assert!(!may_lose("gateway.networking.k8s.io", "HTTPRoute"));
    }

    #[test]
    fn guards_are_known_by_their_names_in_any_spelling() {
        let body = json!({
            "apiVersion": "example.com/v1",
            "metadata": {"annotations": {"services.k8s.aws/deletion-policy": "retain"}},
            "spec": {
                "deletionPolicy": "Delete", "managementPolicies": ["Observe"], "size": 1,
                "settings": [{"deletion_protection_enabled": true}], "skipFinalSnapshot": true,
            },
        });
        let found: Vec<_> = guards(&body).iter().map(|(at, on)| format!("{at} {on}")).collect();
        assert_eq!(
            found,
            [
                "/metadata/annotations/services.k8s.aws~1deletion-policy true",
                "/spec/deletionPolicy false",
                "/spec/managementPolicies true",
                "/spec/settings/0/deletion_protection_enabled true",
                "/spec/skipFinalSnapshot false",
            ]
        );
    }
}
