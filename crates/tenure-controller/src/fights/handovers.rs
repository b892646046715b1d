//! The fields that one write took from another writer, read from `managedFields` alone.

use std::collections::BTreeSet;

use serde_json::Value;
use tenure_model::argocd::{TRACKING_ID, TrackingId};
use tenure_model::live::{FieldManager, LiveObject};
use tenure_model::{Json, secret};

pub(super) struct Handover {
    pub(super) field: String,
    pub(super) from: String,
    pub(super) to: String,
}

pub(super) fn between(old: &LiveObject, new: &LiveObject) -> Vec<Handover> {
    let mut handovers = Vec::from_iter(between_applications(old, new));
    for loser in writers(old) {
        let later = writers(new).find(|manager| is_same_entry(manager, loser));
        if later.is_some_and(|later| later.fields == loser.fields) {
            continue;
        }
        let mut lost = &leaves(loser) - &later.map(leaves).unwrap_or_default();
        for taker in writers(new).filter(|taker| name(taker) != name(loser)) {
            if lost.is_empty() {
                break;
            }
            let owned = leaves(taker);
            let taken = lost.extract_if(.., |field| owned.contains(field));
            handovers.extend(taken.map(|field| Handover {
                field,
                from: name(loser),
                to: name(taker),
            }));
        }
    }
    handovers
}

/// All Applications write under one manager's name, so only the tracking mark tells them apart.
fn between_applications(old: &LiveObject, new: &LiveObject) -> Option<Handover> {
    let app = |object: &LiveObject| {
        Some(format!(
            "Application {}",
            TrackingId::parse(object.annotation(TRACKING_ID)?)?.instance
        ))
    };
    let (from, to) = (app(old)?, app(new)?);
    (from != to).then(|| Handover {
        field: format!("metadata.annotations.{TRACKING_ID}"),
        from,
        to,
    })
}

/// Controllers share an object's status and a Lease by design.
fn writers(object: &LiveObject) -> impl Iterator<Item = &FieldManager> {
    object
        .managers
        .iter()
        .filter(|manager| manager.subresource != "status" && object.id.kind != "Lease")
}

fn is_same_entry(a: &FieldManager, b: &FieldManager) -> bool {
    (&a.name, a.applied, &a.subresource) == (&b.name, b.applied, &b.subresource)
}

fn name(manager: &FieldManager) -> String {
    if manager.is_autoscaler() {
        "HorizontalPodAutoscaler".to_owned()
    } else {
        manager.name.clone()
    }
}

/// Without the body, list items go by their keys: `spec.containers[name=web].image`.
fn leaves(manager: &FieldManager) -> BTreeSet<String> {
    let fields: Value = serde_json::from_str(&manager.fields).unwrap_or_default();
    let (mut leaves, mut open) = (BTreeSet::new(), vec![(String::new(), &fields)]);
    while let Some((path, node)) = open.pop() {
        for (element, below) in node.entries() {
            let path = match element.split_once(':') {
                // An Application has no status subresource, and `operation` is a request to it.
                Some(("f", "status" | "operation")) if path.is_empty() => continue,
                Some(("f", key)) if secret::annotation_holds_values(key) => continue,
                Some(("f", key)) if path.is_empty() => key.to_owned(),
                Some(("f", key)) => format!("{path}.{key}"),
                Some((_, item)) => {
                    format!("{path}[{}]", item.replace("\":", "=").replace(['{', '}', '"'], ""))
                }
                None => continue,
            };
            if below.entries().all(|(key, _)| key == ".") {
                leaves.insert(path);
            } else {
                open.push((path, below));
            }
        }
    }
    leaves
}
