//! The fields whose drift somebody has to see.

use serde_json::{Value, json};
use tenure_model::{FieldPath, ObjectId};

use crate::boundary::fields::controllers::expand;

const POD_SPECS: &[&str] =
    &["/spec/template/spec", "/spec/jobTemplate/spec/template/spec", "/spec"];

/// Whether ignoring a part of the field is as bad as ignoring all of it.
#[derive(Clone, Copy, PartialEq)]
enum Extent {
    Whole,
    AnyPart,
}

/// The end of the kind's name, the field (`POD` is a Pod's spec), and what it is called.
#[rustfmt::skip]
const GUARDED: &[(&str, &str, Extent, &str)] = &[
    ("", "", Extent::Whole, "every field"),
    ("NetworkPolicy", "/spec", Extent::AnyPart, "the network policy"),
    ("", "/spec", Extent::Whole, "the whole spec"),
    ("", "POD/containers/*/image", Extent::Whole, "the images"),
    ("", "POD/initContainers/*/image", Extent::Whole, "the images"),
    ("", "POD/securityContext", Extent::AnyPart, "the security context"),
    ("", "POD/containers/*/securityContext", Extent::AnyPart, "the security context"),
    ("", "POD/initContainers/*/securityContext", Extent::AnyPart, "the security context"),
    ("Role", "/rules", Extent::AnyPart, "the permissions"),
    ("RoleBinding", "/subjects", Extent::AnyPart, "the subjects"),
    ("RoleBinding", "/roleRef", Extent::AnyPart, "the role"),
    ("WebhookConfiguration", "/webhooks/*/rules", Extent::Whole, "the admission rules"),
    ("", "/metadata/annotations", Extent::Whole, "all annotations"),
    ("", "/metadata/labels", Extent::Whole, "all labels"),
];

/// The gravest thing that ignoring `path` hides, if it hides any.
pub(in crate::boundary) fn hidden_by(
    id: &ObjectId,
    body: &Value,
    path: &FieldPath,
) -> Option<&'static str> {
    let hides = |(field, extent, _): &(FieldPath, Extent, _)| {
        field.starts_with(path) || (*extent == Extent::AnyPart && path.starts_with(field))
    };
    fields(id, body).find(hides).map(|(.., what)| what)
}

/// The guarded fields that an object has, the gravest first.
pub(super) fn guarded(id: &ObjectId, body: &Value) -> Vec<(FieldPath, &'static str)> {
    fields(id, body).map(|(field, _, what)| (field, what)).collect()
}

fn fields(id: &ObjectId, body: &Value) -> impl Iterator<Item = (FieldPath, Extent, &'static str)> {
    let is_aggregated = body["aggregationRule"].is_object();
    let rows = GUARDED.iter().filter(move |(kind, field, ..)| {
        (id.kind == "*" || id.kind.ends_with(kind)) && !(is_aggregated && *field == "/rules")
    });
    rows.flat_map(move |&(_, field, extent, what)| {
        let pods = if field.starts_with("POD") { POD_SPECS } else { &[""] };
        let patterns = pods.iter().map(move |pod| FieldPath::parse(&field.replace("POD", pod)));
        patterns.flat_map(move |it| expand(&it, body)).map(move |path| (path, extent, what))
    })
}

/// An object with every guarded field, to try a rule on when the real objects are not at hand.
pub(super) fn specimen() -> Value {
    let container = json!({"name": "main", "image": "", "securityContext": {}});
    let pod =
        json!({"containers": [container], "initContainers": [container], "securityContext": {}});
    json!({
        "metadata": {"annotations": {}, "labels": {}},
        "spec": {
            "template": {"spec": pod}, "jobTemplate": {"spec": {"template": {"spec": pod}}},
            "podSelector": {}, "ingress": [{}], "egress": [{}],
        },
        "rules": [{}], "subjects": [{}], "roleRef": {}, "webhooks": [{"rules": []}], "data": {},
    })
}
