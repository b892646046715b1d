//! The objects that take data along through ownerReferences, as an operator's resource does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use serde_json::Value;
use tenure_cluster::{Cause, Cluster, ClusterError};
use tenure_model::{Json, ObjectId, kinds};

/// Each custom resource among `ids` that owns claims or Secrets, however indirectly, with those.
pub(super) fn dependents(
    cluster: &Cluster,
    ids: &[&ObjectId],
) -> Result<BTreeMap<ObjectId, BTreeSet<ObjectId>>> {
    let custom: Vec<_> = ids.iter().filter(|id| kinds::is_custom(&id.group)).collect();
    let mut namespaces: BTreeSet<&str> = custom.iter().map(|id| id.namespace.as_str()).collect();
    // One that has no namespace can own objects in any.
    if namespaces.contains("") {
        namespaces = [""].into();
    }
    let (mut found, mut owners) = (BTreeMap::<_, BTreeSet<_>>::new(), BTreeMap::new());
    for namespace in namespaces {
        for kind in ["PersistentVolumeClaim", "Secret"] {
            for object in unless_forbidden(cluster.list_raw("", kind, namespace, ""))? {
                let id = ObjectId { kind: kind.into(), ..ObjectId::of(&object, "") };
                for owner in ancestors(cluster, &object, &mut owners)? {
                    found.entry(owner).or_default().insert(id.clone());
                }
            }
        }
    }
    found.retain(|owner, _| custom.contains(&&owner));
    Ok(found)
}

/// `known` holds the owners of each object that has been fetched.
fn ancestors(
    cluster: &Cluster,
    object: &Value,
    known: &mut BTreeMap<ObjectId, Vec<ObjectId>>,
) -> Result<BTreeSet<ObjectId>> {
    let (mut found, mut waiting) = (BTreeSet::new(), owners_of(cluster, object));
    while let Some(id) = waiting.pop() {
        // A Pod's own claim is scratch space.
        if id.is("", "Pod") || !found.insert(id.clone()) {
            continue;
        }
        if !known.contains_key(&id) {
            let owner = unless_forbidden(cluster.get_raw(&id))?.unwrap_or_default();
            known.insert(id.clone(), owners_of(cluster, &owner));
        }
        waiting.extend(known[&id].iter().cloned());
    }
    Ok(found)
}

fn owners_of(cluster: &Cluster, object: &Value) -> Vec<ObjectId> {
    let id = |reference: &Value| {
        let (group, kind) =
            (kinds::group_of(reference["apiVersion"].text()), reference["kind"].text());
        let is_global =
            cluster.kinds().iter().any(|it| !it.namespaced && it.group == group && it.kind == kind);
        let namespace = if is_global { "" } else { object["metadata"]["namespace"].text() };
        ObjectId::new(group, kind, namespace, reference["name"].text())
    };
    object["metadata"]["ownerReferences"].items().iter().map(id).collect()
}

fn unless_forbidden<T: Default>(read: Result<T, ClusterError>) -> Result<T> {
    match read {
        Err(error) if error.cause == Cause::Forbidden => Ok(T::default()),
        read => Ok(read?),
    }
}
