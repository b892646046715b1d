//! The fields that one write took from another writer, removed or put back, read from
//! `managedFields` alone.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::iter::repeat;

use serde_json::Value;
use tenure_model::argocd::{TRACKING_ID, TrackingId};
use tenure_model::live::{FieldManager, LiveObject};
use tenure_model::{Json, System, secret};

/// Kubernetes keeps no record of a write that only removes.
pub(super) const UNNAMED: &str = "an unnamed writer";

/// One writer sets these for another to remove.
const REQUESTS: [&str; 5] = [
    "metadata.finalizers",
    "metadata.ownerReferences",
    "metadata.annotations.argocd.argoproj.io/refresh",
    "metadata.annotations.argocd.argoproj.io/hydrate",
    "metadata.annotations.tenure.dev/",
];

pub(super) struct Handover {
    pub(super) field: String,
    pub(super) from: String,
    pub(super) to: String,
    /// A removal that may have been the holder's own.
    pub(super) is_doubtful: bool,
}

pub(super) fn between(old: &LiveObject, new: &LiveObject) -> Vec<Handover> {
    let mut handovers = Vec::from_iter(between_applications(old, new));
    for loser in writers(old) {
        let later = entry_like(loser, new);
        if later.is_some_and(|later| later.fields == loser.fields) {
            continue;
        }
        let mut lost = &leaves(loser) - &later.map(leaves).unwrap_or_default();
        for taker in writers(new) {
            if lost.is_empty() {
                break;
            }
            let owned = leaves(taker);
            let taken = lost.extract_if(.., |field| owned.contains(field)).collect::<Vec<_>>();
            if name(taker) != name(loser) {
                handovers.extend(taken.into_iter().map(|field| Handover {
                    field,
                    from: name(loser),
                    to: name(taker),
                    is_doubtful: false,
                }));
            }
            // An empty map is a leaf until something is put in it.
            lost.retain(|field| !has_below(&owned, field));
        }
        handovers.extend(lost.into_iter().filter_map(|field| removal(field, loser, old, new)));
    }
    handovers
}

/// The fields that nobody held before this write, each with who does now.
pub(super) fn added(old: &LiveObject, new: &LiveObject) -> BTreeMap<String, String> {
    let held = LazyCell::new(|| BTreeSet::from_iter(writers(old).flat_map(leaves)));
    let authors = writers(new).filter(|manager| has_written(manager, old));
    let fields = authors.flat_map(|author| leaves(author).into_iter().zip(repeat(name(author))));
    fields.filter(|(field, _)| !held.contains(field)).collect()
}

/// Nothing, where the holder removed the field itself or most likely did.
fn removal(
    field: String,
    loser: &FieldManager,
    old: &LiveObject,
    new: &LiveObject,
) -> Option<Handover> {
    if loser.system() == System::Kubernetes || REQUESTS.iter().any(|path| field.starts_with(path)) {
        return None;
    }
    let authors = writers(new).filter(|manager| has_written(manager, old)).map(name);
    let authors: BTreeSet<_> = authors.collect();
    if authors.contains(&name(loser)) {
        return None;
    }
    // An apply leaves a trace even when it only removes.
    let applies = loser.applied || loser.fields.contains(secret::LAST_APPLIED);
    let deploys = !matches!(loser.system(), System::Controller | System::Unknown);
    let is_doubtful =
        authors.is_empty() && !(applies && deploys && entry_like(loser, new).is_some());
    // Controllers raise and lower flags of their own.
    let is_flag = loser.system() == System::Controller
        || (loser.system() == System::Unknown && field.starts_with("metadata.annotations"));
    let to = authors.first().filter(|_| authors.len() == 1).map_or(UNNAMED, String::as_str).into();
    (!(is_doubtful && is_flag)).then(|| Handover { field, from: name(loser), to, is_doubtful })
}

/// Whether the write that followed `old` was this manager's. Times are whole seconds.
fn has_written(manager: &FieldManager, old: &LiveObject) -> bool {
    entry_like(manager, old).is_none_or(|before| {
        let has_gained = || {
            let had = leaves(before);
            leaves(manager).iter().any(|field| !had.contains(field) && !has_below(&had, field))
        };
        before.time != manager.time || (before.fields != manager.fields && has_gained())
    })
}

fn has_below(fields: &BTreeSet<String>, parent: &str) -> bool {
    ['.', '['].into_iter().any(|mark| {
        let start = format!("{parent}{mark}");
        fields.range(start.clone()..).next().is_some_and(|field| field.starts_with(&start))
    })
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
        is_doubtful: false,
    })
}

/// Controllers share an object's status and a Lease by design.
fn writers(object: &LiveObject) -> impl Iterator<Item = &FieldManager> {
    object
        .managers
        .iter()
        .filter(|manager| manager.subresource != "status" && object.id.kind != "Lease")
}

fn entry_like<'a>(a: &FieldManager, object: &'a LiveObject) -> Option<&'a FieldManager> {
    writers(object)
        .find(|b| (&a.name, a.applied, &a.subresource) == (&b.name, b.applied, &b.subresource))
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
