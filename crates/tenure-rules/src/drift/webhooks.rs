//! Which admission step can have changed an object. None leaves its name on it.

use std::collections::BTreeSet;

use serde_json::Value;
use tenure_model::{Json, ObjectId};

use super::subject::Subject;

pub(super) const GROUP: &str = "admissionregistration.k8s.io";
pub(super) const KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "MutatingAdmissionPolicy"];

pub(super) enum Suspects<'a> {
    /// The audit log says that these changed the object.
    Logged(BTreeSet<&'a str>),
    /// These are called for objects of its kind.
    Configured(BTreeSet<&'a str>),
    /// The cluster's webhooks were not read.
    Unread,
    Nobody,
}

pub(super) fn suspects<'a>(subject: &Subject<'a>) -> Suspects<'a> {
    let recent = subject.writes.iter().filter(|write| Some(write.time) >= subject.live.created);
    let logged: BTreeSet<_> = recent.flat_map(|w| &w.webhooks).map(String::as_str).collect();
    if !logged.is_empty() {
        return Suspects::Logged(logged);
    }
    let (estate, id) = (subject.estate, &subject.pair.id);
    let Some(cluster) = estate.live_cluster(subject.pair.cluster) else { return Suspects::Unread };
    let kind = cluster.kinds.iter().find(|kind| id.is(&kind.group, &kind.kind));
    let plural = kind.map_or("", |kind| &kind.plural);
    let covers = |rules: &Value| {
        let names = |list: &Value, name: &str| {
            list.items().iter().any(|item| [name, "*", "*/*"].contains(&item.text()))
        };
        let mut rules = rules.items().iter();
        rules.any(|rule| names(&rule["apiGroups"], &id.group) && names(&rule["resources"], plural))
    };
    let mut is_read =
        KINDS.iter().all(|kind| cluster.has_read_kind_of(&ObjectId::new(GROUP, kind, "", "")));
    let mut configured = BTreeSet::new();
    let objects = KINDS.iter().flat_map(|kind| estate.of_kind(GROUP, kind));
    for object in objects.filter(|object| object.cluster == subject.pair.cluster) {
        let Some(live) = estate.live_object(object) else { continue };
        is_read &= live.body.is_some();
        let body = live.body.as_deref().unwrap_or(&Value::Null);
        let webhooks = body["webhooks"].items().iter().filter(|webhook| covers(&webhook["rules"]));
        configured.extend(webhooks.map(|webhook| webhook["name"].text()));
        if covers(&body["spec"]["matchConstraints"]["resourceRules"]) {
            configured.insert(&live.id.name);
        }
    }
    match (configured.is_empty(), is_read) {
        (false, _) => Suspects::Configured(configured),
        (true, false) => Suspects::Unread,
        (true, true) => Suspects::Nobody,
    }
}
