//! Takes the secrets out of objects. Each gives way to a serial number, which says only whether two
//! values of one key in one object are equal. There is no digest to guess at.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use serde_json::Value;
use tenure_model::drift::WITHHELD;
use tenure_model::estate::Estate;
use tenure_model::secret::{self, HIDDEN, LAST_APPLIED};
use tenure_model::{Json, ObjectId, argocd, unknown};
use tenure_sync::SyncFailure;

/// Parts of the names under which tools keep a digest, often that of a Secret.
const DIGEST_NAMES: &[&str] = &["checksum", "digest", "hash", "sha256", "stakater_"];
/// Anything shorter, such as a `pod-template-hash`, is a name.
const MIN_DIGEST_LENGTH: usize = 16;
/// Entries of `argocd-cm` that may hold a client secret.
const LOGIN_SETTINGS: &[&str] = &["dex.config", "oidc.config"];
const DRY_RUN: &str = "(dry run)";

pub(super) struct Scrubber {
    /// The names and namespaces of all objects, a line each.
    names: String,
    /// For each secret met so far, whether it is in `names`.
    is_a_name: RefCell<HashMap<String, bool>>,
    /// By object and key, the values met so far.
    numbers: HashMap<(ObjectId, String), HashMap<String, usize>>,
}

impl Scrubber {
    pub(super) fn new(estate: &Estate) -> Self {
        let ids = estate.objects.iter().map(|object| &object.id);
        let names: BTreeSet<&str> = ids.flat_map(|id| [&*id.name, &*id.namespace]).collect();
        let names = Vec::from_iter(names).join("\n");
        Self { names, is_a_name: RefCell::default(), numbers: HashMap::new() }
    }

    /// A user name in a Secret is often that of a workload too, and names are always kept.
    fn is_a_name(&self, text: &str) -> bool {
        *self.is_a_name.borrow_mut().entry(text.into()).or_insert_with(|| self.names.contains(text))
    }

    pub(super) fn text(&self, text: &str) -> String {
        secret::hide_keeping(text, &|text| self.is_a_name(text))
    }

    pub(super) fn body(&mut self, id: &ObjectId, body: &Value) -> Value {
        let mut shown = secret::for_display_keeping(body, &|text| self.is_a_name(text));
        self.number(id, "", body, &mut shown);
        if id.group == argocd::GROUP {
            shown.get_mut("status").into_iter().for_each(shorten_messages);
            for local_sync in ["/operation/sync", "/status/operationState/operation/sync"] {
                let sync = shown.pointer_mut(local_sync).and_then(Value::as_object_mut);
                sync.and_then(|sync| sync.remove("manifests"));
            }
        }
        shown
    }

    /// As [`Self::body`], keeping what says which cluster one of Argo CD's Secrets is about.
    pub(super) fn listed_body(&mut self, id: &ObjectId, body: &Value) -> Value {
        let mut shown = self.body(id, body);
        let label = &body["metadata"]["labels"]["argocd.argoproj.io/secret-type"];
        for key in
            ["name", "server"].into_iter().filter(|_| id.is("", "Secret") && label == "cluster")
        {
            if let Some(value) = shown.get_mut("data").and_then(|data| data.get_mut(key)) {
                *value = body["data"][key].clone();
            }
        }
        shown
    }

    fn number(&mut self, id: &ObjectId, key: &str, original: &Value, shown: &mut Value) {
        match (original, &mut *shown) {
            (Value::Object(_), Value::Object(map)) => {
                for (key, value) in map {
                    let variable = original["name"].as_str().filter(|_| key == "value");
                    let Some(was) = original.get(key) else { continue };
                    self.number(id, variable.unwrap_or(key), was, value);
                }
            }
            (Value::Array(originals), Value::Array(items)) => {
                originals.iter().zip(items).for_each(|(was, item)| self.number(id, key, was, item));
            }
            (Value::String(text), _) if unknown::is_blank(text) => *shown = original.clone(),
            (Value::String(text), _) if key == LAST_APPLIED => {
                if let Ok(copy @ Value::Object(_)) = serde_json::from_str(text) {
                    *shown = self.body(id, &copy).to_string().into();
                }
            }
            (Value::String(text), _) if is_withheld(key, text) => {
                *shown = self.token(id, key, original).into();
            }
            (_, Value::String(text)) if original != text.as_str() => {
                *text = match text.as_str() {
                    // A chart can be rendered with a stand-in among its values.
                    HIDDEN if id.group == argocd::GROUP && id.kind.starts_with("Application") => {
                        unknown::stand_in(&format!("{WITHHELD}{}", self.serial(id, key, original)))
                    }
                    _ => text.replace(HIDDEN, &self.token(id, key, original)),
                };
            }
            _ => {}
        }
    }

    /// It has the form of a masked value, so that every report hides it.
    fn token(&mut self, id: &ObjectId, key: &str, value: &Value) -> String {
        format!("masked:{:043}", self.serial(id, key, value))
    }

    fn serial(&mut self, id: &ObjectId, key: &str, value: &Value) -> usize {
        let met = self.numbers.entry((id.clone(), key.to_owned())).or_default();
        let next = met.len() + 1;
        *met.entry(value.to_string()).or_insert(next)
    }
}

fn is_withheld(key: &str, text: &str) -> bool {
    let is_one_word = text.len() >= MIN_DIGEST_LENGTH && !text.contains(char::is_whitespace);
    LOGIN_SETTINGS.contains(&key)
        || (is_one_word && DIGEST_NAMES.iter().any(|name| key.to_lowercase().contains(name)))
}

/// Argo CD's errors quote manifests and Helm's command line. Its warnings only name objects.
fn shorten_messages(value: &mut Value) {
    let is_warning = value["type"].text().ends_with("Warning");
    match value {
        Value::Array(items) => items.iter_mut().for_each(shorten_messages),
        Value::Object(map) => {
            for (key, value) in map {
                match value {
                    Value::String(text) if key == "message" && !is_warning => {
                        let dry_run = if text.contains(DRY_RUN) { DRY_RUN } else { "" };
                        *text = format!("{}{dry_run}", SyncFailure::of(text).1);
                    }
                    _ => shorten_messages(value),
                }
            }
        }
        _ => {}
    }
}
