//! Writes that a Kubernetes audit log records. Nothing of a request's or response's body is kept.

use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use serde::Deserialize;

use crate::ObjectId;
use crate::live::ApiKind;

const MUTATION: &str = "mutation.webhook.admission.k8s.io/";

#[derive(Clone, Debug, Default)]
pub struct AuditLog {
    /// By group, plural, namespace and name.
    writes: HashMap<[String; 4], Vec<Write>>,
    /// The time of its first event; `None` when no log was given.
    pub start: Option<Timestamp>,
    /// Whether some of its lines could not be read.
    pub has_gaps: bool,
}

/// One successful request that was not a dry run. It may have changed nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Write {
    pub time: Timestamp,
    /// The impersonated user, when there is one.
    pub user: String,
    pub deletes: bool,
    /// The field manager that the server recorded for it.
    pub manager: String,
    pub subresource: String,
    /// The webhooks that changed the object on its way in.
    pub webhooks: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    verb: String,
    #[serde(rename = "requestURI")]
    request_uri: String,
    user: User,
    impersonated_user: Option<User>,
    #[serde(default)]
    user_agent: String,
    object_ref: Option<Reference>,
    response_status: Option<Status>,
    stage_timestamp: Timestamp,
    annotations: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct User {
    #[serde(default)]
    username: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    api_group: String,
    resource: String,
    namespace: String,
    name: String,
    subresource: String,
}

#[derive(Deserialize)]
struct Status {
    code: Option<u16>,
}

#[derive(Deserialize)]
struct Mutation {
    webhook: String,
    mutated: bool,
}

#[derive(Deserialize)]
struct EventList {
    items: Vec<Event>,
}

impl AuditLog {
    /// Adds a line that holds an event or an `EventList`. False when it is neither.
    pub fn add_line(&mut self, line: &str) -> bool {
        let events = serde_json::from_str(line).map(|event| vec![event]);
        let events = events.or_else(|_| serde_json::from_str(line).map(|l: EventList| l.items));
        events.map(|events| events.into_iter().for_each(|event| self.add(event))).is_ok()
    }

    fn add(&mut self, event: Event) {
        let time = event.stage_timestamp;
        self.start = Some(self.start.map_or(time, |start| start.min(time)));
        let query = event.request_uri.split_once('?').map_or("", |(_, query)| query);
        let parameter = |name| query.split('&').find_map(|pair: &str| pair.strip_prefix(name));
        let succeeded = event.response_status.and_then(|s| s.code).is_some_and(|code| code < 300);
        let writes = ["create", "update", "patch", "delete"].contains(&event.verb.as_str());
        let is_real = succeeded && writes && parameter("dryRun=").is_none();
        let Some(mut object) = event.object_ref.filter(|_| is_real) else { return };
        if object.resource == "namespaces" {
            object.namespace.clear();
        }
        let program = event.user_agent.split('/').next().unwrap_or_default();
        let mutations = event.annotations.iter().flatten().filter(|(k, _)| k.starts_with(MUTATION));
        let mutations = mutations.filter_map(|(_, v)| serde_json::from_str::<Mutation>(v).ok());
        let write = Write {
            time,
            user: event.impersonated_user.unwrap_or(event.user).username,
            deletes: event.verb == "delete",
            manager: parameter("fieldManager=").unwrap_or(program).to_owned(),
            subresource: object.subresource,
            webhooks: mutations.filter(|m| m.mutated).map(|m| m.webhook).collect(),
        };
        let key = [object.api_group, object.resource, object.namespace, object.name];
        self.writes.entry(key).or_default().push(write);
    }

    /// The writes to an object, in no particular order. `kinds` are those of its cluster.
    pub fn writes(&self, id: &ObjectId, kinds: &[ApiKind]) -> &[Write] {
        if self.writes.is_empty() {
            return &[];
        }
        let kind = kinds.iter().find(|kind| id.is(&kind.group, &kind.kind));
        let key = kind.map(|kind| [&id.group, &kind.plural, &id.namespace, &id.name]);
        key.and_then(|key| self.writes.get(&key.map(String::clone))).map_or(&[], Vec::as_slice)
    }
}

impl Write {
    /// Whether the user is a person, as against a ServiceAccount or a part of Kubernetes.
    pub fn is_by_person(&self) -> bool {
        !self.user.starts_with("system:") && !self.user.starts_with("eks:")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn event(query: &str, code: u16) -> Value {
        json!({
            "verb": "patch", "requestURI": format!("/api/v1/namespaces/a/configmaps/b{query}"),
            "user": {"username": "admin"}, "impersonatedUser": {"username": "oncall"},
            "userAgent": "k9s/v1", "responseStatus": {"code": code},
            "objectRef": {"resource": "configmaps", "namespace": "a", "name": "b"},
            "stageTimestamp": "2026-01-01T00:00:00.5Z",
        })
    }

    #[test]
    fn only_real_writes_count() {
        let mut log = AuditLog::default();
        let list = json!({"items": [event("?dryRun=All", 200), event("", 409), event("", 200)]});
        assert!(log.add_line(&list.to_string()));
        assert!(log.add_line(&format!("{}\r", event("?fieldManager=kubectl-edit&x=y", 200))));
        assert!(!log.add_line(r#"{"kind": "Pod"}"#));

        let (kind, plural) = ("ConfigMap".into(), "configmaps".into());
        let kinds = [ApiKind { kind, plural, ..ApiKind::default() }];
        let writes = log.writes(&ObjectId::new("", "ConfigMap", "a", "b"), &kinds).iter();
        let writes: Vec<_> = writes.map(|write| (&*write.user, &*write.manager)).collect();
        assert_eq!(writes, [("oncall", "k9s"), ("oncall", "kubectl-edit")]);
    }
}
