//! Manifests for objects that have none in Git, made from what is live.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use tenure_actions::harm::marks::{self, NO_DELETE, NO_PRUNE};
use tenure_actions::managers;
use tenure_model::argocd::SYNC_OPTIONS;
use tenure_model::kinds::defaults::without_defaults;
use tenure_model::{FieldPath, Json, Manifest, ObjectId, System, deletion};

use crate::objects::{ARGO_MARKS, Current, HELM_MARKS};

/// Annotations that controllers keep, by how their keys start.
const KEPT_UP: &[&str] = &[
    "deployment.kubernetes.io/",
    "deprecated.daemonset.",
    "pv.kubernetes.io/",
    "volume.kubernetes.io/",
    "volume.beta.kubernetes.io/storage-provisioner",
];

/// The fields that the old owner or a person wrote. That includes what Terraform's typed resources
/// add to a pod template unasked, and leaves out what controllers keep, such as a scaled `replicas`.
/// Data, and what `protections` name, is never pruned or deleted with the Application.
pub(super) fn from_live(
    object: &Current,
    old_managers: &[String],
    protections: &[&str],
) -> Manifest {
    let live = &object.body;
    let mut writers = managers::of(live);
    let is_unrecorded = writers.is_empty();
    writers.retain(|it| {
        it.subresource != "status"
            && (old_managers.contains(&it.name) || it.system() == System::Human)
    });
    let mut written: BTreeSet<_> = writers.iter().flat_map(|manager| manager.paths(live)).collect();
    if is_unrecorded {
        written.extend(live.entries().map(|(key, _)| FieldPath::default().key(key)));
    }
    let kept = only(live, &FieldPath::default(), &written).unwrap_or_default();
    let content = kept.entries().filter(|(key, _)| !["metadata", "status"].contains(&key.as_str()));
    let mut body: Value = content.map(|(key, value)| (key.as_str(), value.clone())).collect();
    body["apiVersion"] = live["apiVersion"].clone();
    body["kind"] = live["kind"].clone();
    body["metadata"] = metadata(&object.id, &kept["metadata"]);
    let has_data = deletion::may_lose_data(&object.id, Some(live));
    let protections = if has_data { &[NO_PRUNE, NO_DELETE] } else { protections };
    if !protections.is_empty() {
        body["metadata"]["annotations"][SYNC_OPTIONS] = marks::with(&body, protections).into();
    }
    Manifest {
        id: object.id.clone(),
        body: without_defaults(&object.id, &body).into(),
        location: None,
    }
}

/// The live fields that the manifest leaves out though a client that tenure does not know wrote
/// them, each with that client. It may be a controller, or it may be the only source of the field.
pub(super) fn left_out(object: &Current, manifest: &Manifest) -> Vec<(FieldPath, String)> {
    let (live, mut found) = (without_defaults(&object.id, &object.body), Vec::new());
    for manager in managers::of(&object.body) {
        if manager.system() != System::Unknown || !manager.subresource.is_empty() {
            continue;
        }
        let mut paths = manager.paths(&object.body);
        paths.retain(|path| {
            !["/metadata", "/status"].iter().any(|it| path.starts_with(&FieldPath::parse(it)))
                && path.get(&live).is_some()
                && path.counterpart(&live, &manifest.body).is_none()
        });
        found.extend(paths.into_iter().map(|path| (path, manager.name.clone())));
    }
    found
}

fn metadata(id: &ObjectId, written: &Value) -> Value {
    let mut metadata = json!({"name": id.name});
    if !id.namespace.is_empty() {
        metadata["namespace"] = id.namespace.clone().into();
    }
    let is_mark = |key: &str| {
        ARGO_MARKS.contains(&key)
            || HELM_MARKS.contains(&key)
            || KEPT_UP.iter().any(|it| key.starts_with(it))
    };
    for part in ["labels", "annotations"] {
        for (key, value) in written[part].entries().filter(|(key, _)| !is_mark(key)) {
            metadata[part][key] = value.clone();
        }
    }
    metadata
}

/// The part of a value that lies at or under one of the paths.
fn only(value: &Value, path: &FieldPath, paths: &BTreeSet<FieldPath>) -> Option<Value> {
    if paths.contains(path) {
        return Some(value.clone());
    }
    paths.range(path..).next().filter(|next| next.starts_with(path))?;
    Some(match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .filter_map(|(at, it)| only(it, &path.index(at), paths))
            .collect(),
        _ => value
            .entries()
            .filter_map(|(key, it)| Some((key.as_str(), only(it, &path.key(key), paths)?)))
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_the_old_owner_and_people_wrote_is_kept() {
        let entry = |manager, part, fields| json!({"manager": manager, "subresource": part, "fieldsV1": fields});
        let pod =
            json!({"f:template": {"f:spec": {"f:enableServiceLinks": {}, "f:dnsPolicy": {}}}});
        let body = json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "web", "uid": "1", "labels": {"team": "a", "injected": "b"}, "managedFields": [
                entry("HashiCorp", "", json!({"f:spec": pod})),
                entry("kubectl-label", "", json!({"f:metadata": {"f:labels": {"f:team": {}}}})),
                entry("kube-controller-manager", "scale", json!({"f:spec": {"f:replicas": {}}})),
            ]},
            "spec": {"replicas": 7, "template": {"spec": {"enableServiceLinks": true, "dnsPolicy": "ClusterFirst"}}},
            "status": {"replicas": 7},
        });
        let object = Current { id: ObjectId::of(&body, "prod"), body };
        let expected = json!({
            "apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "web", "namespace": "prod", "labels": {"team": "a"}},
            "spec": {"template": {"spec": {"enableServiceLinks": true}}},
        });
        assert_eq!(*from_live(&object, &["HashiCorp".into()], &[]).body, expected);
    }
}
