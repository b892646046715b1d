//! What is lost with an object. The rules, the writing commands and the gate all ask here.

use serde_json::Value;

use crate::argocd::{self, Application};
use crate::{Json, ObjectId, kinds};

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
        _ => is_crd(id) || holds_data(id, body),
    }
}

/// Whether an object of its kind can hold what exists nowhere else: data, or a Secret's values.
pub fn is_precious(id: &ObjectId) -> bool {
    may_lose_data(id, None) || id.is("", "Secret")
}

pub fn is_crd(id: &ObjectId) -> bool {
    id.is("apiextensions.k8s.io", "CustomResourceDefinition")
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
}
