//! The ConfigMap that lets IAM roles into an EKS cluster. Each of its lists is one field, so
//! whoever writes last drops the entries of everybody else.

use std::collections::BTreeSet;

use serde_json::Value;
use tenure_model::estate::{Estate, Object};
use tenure_model::words::{self, count};
use tenure_model::{Finding, Json, Severity, unknown};

use super::fields::{Site, body};
use crate::changes::plan::PlannedChange;

pub(super) fn is_it(object: &Object) -> bool {
    object.id.is("", "ConfigMap") && object.id.qualified_name() == "kube-system/aws-auth"
}

pub(super) fn lost_entries(
    estate: &Estate,
    step: &PlannedChange<'_>,
    object: &Object,
) -> Option<Finding> {
    let resource = step.resource;
    let (now, planned) = match resource.type_name.as_str() {
        "kubernetes_manifest" => (&step.change.before["object"], &step.change.after["object"]),
        _ => (body(&resource.recorded)?, body(&resource.planned)?),
    };
    let earlier = match resource.type_name.as_str() {
        "kubernetes_manifest" => step.change.drifted_from.as_ref().map(|it| &it["object"]),
        _ => body(&resource.before_drift),
    };
    let lost = &identities(now) - &identities(planned);
    let added = earlier.map(|earlier| &lost - &identities(earlier)).unwrap_or_default();
    let is_known = unknown::is_known(&planned["data"].to_string());
    let site = Site { estate, object, claim: object.claim_of(step.owner?)? };
    let taken = site.taken_fields(now);
    let writer = taken.iter().find(|(path, _)| path.to_string().starts_with("/data/"));
    let (lost, assumption) = match (is_known, added.is_empty() && writer.is_none()) {
        (true, false) => (lost, None),
        (true, true) => (lost, Some("they still need access")),
        (false, _) => (added, Some("the value that the apply decides does not list them")),
    };
    (!lost.is_empty()).then_some(())?;
    let message = format!("the plan drops {} from aws-auth", count(lost.len(), "IAM principal"));
    let mut finding = Finding::new(Severity::Error, message)
        .case("aws-auth")
        .label(step.location(), "writes each list whole")
        .objects([object])
        .owners(step.owner)
        .assuming(assumption)
        .note(format!("locked out of the cluster: {}", words::list(lost, 5)))
        .help("add them to the code, or move them to EKS access entries first");
    if let Some((_, manager)) = writer {
        finding = finding.note(format!("{} wrote it last", site.outsider(manager).name));
    }
    Some(finding)
}

/// The ARNs and account numbers, wherever they stand in the YAML or JSON of the lists.
fn identities(config_map: &Value) -> BTreeSet<&str> {
    let is_separator = |c: char| c.is_whitespace() || "\"'[]{},".contains(c);
    let is_identity = |word: &&str| {
        word.starts_with("arn:") || (word.len() == 12 && word.bytes().all(|b| b.is_ascii_digit()))
    };
    let lists = config_map["data"].entries().map(|(_, list)| list.text());
    let lines = lists.flat_map(str::lines).filter(|line| !line.trim_start().starts_with('#'));
    lines.flat_map(|line| line.split(is_separator)).filter(is_identity).collect()
}
