//! The secrets among Helm values or a manifest's fields.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Reading, credentials_in, digest, known, names, shapes};
use crate::{FieldPath, Json, PathStep, unknown};

/// Fields that say which object is meant.
pub const IDENTITY: &[&str] = &["apiVersion", "kind", "name", "namespace"];

/// Holds a credential, or, beside one of the next, says where to find one.
pub(super) const KEY_NAME: &str = "secretKey";
pub(super) const BESIDE_A_KEY_NAME: &[&str] = &["remoteRef", "secretName"];

/// Ciphertext, and a schema's descriptions and examples.
const PUBLIC: &[&str] = &["encryptedData", "openAPIV3Schema"];

/// The leaves of `tree` that are secrets, or have one in them.
pub fn found_in(tree: &Value) -> Vec<FieldPath> {
    search(tree, |name, text| {
        names::is_credential(name, text)
            || (!IDENTITY.contains(&name) && known::is_secret(text))
            || !credentials_in(text).is_empty()
    })
}

pub(super) fn named_like_credentials(tree: &Value) -> Vec<FieldPath> {
    search(tree, names::is_credential)
}

/// Remembers the credentials among these values, so that they are known under any other name.
pub fn remember_found_in<'v>(trees: impl Iterator<Item = &'v Value>) {
    let mut found = Vec::new();
    for tree in trees {
        let leaves = |paths: Vec<FieldPath>| paths.into_iter().filter_map(|path| path.get(tree));
        found.extend(leaves(named_like_credentials(tree)).flat_map(strings_in));
        for text in leaves(search(tree, |_, text| text.contains([':', '=']))).map(Json::text) {
            found.extend(credentials_in(text).into_iter().map(|range| text[range].to_owned()));
        }
    }
    // One release's `password: postgres` says nothing about another's `user: postgres`.
    let (words, others): (Vec<_>, Vec<_>) =
        found.into_iter().partition(|it| known::is_wordlike(it));
    known::suspect(&words);
    known::remember(&others);
}

/// The strings of a sensitive value that are worth searching for. Findings have to name objects,
/// so what identifies one is left out.
pub fn strings_in(value: &Value) -> Vec<String> {
    unknown_to(&Value::Null, value)
}

/// As [`strings_in`], less those that `code` has literally in the same place.
pub fn unknown_to(code: &Value, value: &Value) -> Vec<String> {
    let text = value.text();
    let counts = text.len() >= known::MIN_LENGTH
        && unknown::is_known(text)
        && text.parse::<bool>().is_err()
        && code != value;
    let fields = value.entries().filter(|(key, _)| !IDENTITY.contains(&key.as_str()));
    let fields = fields.map(|(key, child)| (&code[key], child));
    let items = value.items().iter().enumerate().map(|(at, child)| (&code[at], child));
    let below = fields.chain(items).flat_map(|(code, child)| unknown_to(code, child));
    below.chain(counts.then(|| text.to_owned())).collect()
}

/// A Secret's data, and the leaves for whose name and text `is_secret` holds.
fn search(tree: &Value, is_secret: fn(&str, &str) -> bool) -> Vec<FieldPath> {
    let mut search = Search { is_secret, at: FieldPath::default(), found: Vec::new() };
    search.visit(tree, "");
    search.found
}

/// The indexes of the arguments that a program's own syntax marks as a password.
fn passwords_among(arguments: &[Value]) -> BTreeSet<usize> {
    if !arguments.iter().any(|it| it.text().starts_with('-')) {
        return BTreeSet::new();
    }
    // A script among them is searched as a text of its own.
    let words = arguments.iter().map(Json::text).map(|it| if it.contains(' ') { "_" } else { it });
    let line = words.collect::<Vec<_>>().join(" ");
    let gaps: Vec<_> = line.match_indices(' ').map(|(at, _)| at).collect();
    let found = shapes::in_syntax(&line, Reading::Committed);
    found.map(|range| gaps.partition_point(|gap| *gap < range.start)).collect()
}

struct Search {
    is_secret: fn(&str, &str) -> bool,
    at: FieldPath,
    found: Vec<FieldPath>,
}

impl Search {
    /// `name` is what `value` goes by: its key, its variable's name, or the flag before it.
    fn visit(&mut self, value: &Value, name: &str) {
        match value {
            Value::Object(map) => {
                let is_secret = digest::is_secret(value);
                for (key, child) in map.iter().filter(|(key, _)| !PUBLIC.contains(&key.as_str())) {
                    let name = match key.as_str() {
                        "value" => value["name"].as_str().unwrap_or(name),
                        KEY_NAME if BESIDE_A_KEY_NAME.iter().any(|it| map.contains_key(*it)) => "",
                        key => key,
                    };
                    self.at.0.push(PathStep::Key(key.clone()));
                    if is_secret && ["data", "stringData"].contains(&name) {
                        let held =
                            child.entries().filter(|(_, it)| !names::is_reference(it.text()));
                        self.found.extend(held.map(|(key, _)| self.at.key(key)));
                    } else {
                        self.visit(child, name);
                    }
                    self.at.0.pop();
                }
            }
            Value::Array(items) => {
                let (mut flag, passwords) = (None, passwords_among(items));
                for (index, item) in items.iter().enumerate() {
                    let text = item.text();
                    self.at.0.push(PathStep::Index(index));
                    let name = match text.starts_with('-') {
                        _ if passwords.contains(&index) => "password",
                        true => "",
                        false => flag.unwrap_or(name),
                    };
                    self.visit(item, name);
                    self.at.0.pop();
                    flag = text.strip_prefix('-').filter(|it| !it.contains(['=', ' ']));
                }
            }
            Value::String(text) => self.leaf(name, text),
            Value::Number(number) => self.leaf(name, &number.to_string()),
            Value::Bool(_) | Value::Null => {}
        }
    }

    fn leaf(&mut self, name: &str, text: &str) {
        if (self.is_secret)(name, text) {
            self.found.push(self.at.clone());
        }
    }
}

/// Where Terraform's `code` has something that derives from one of the sensitive `variables`.
pub fn sensitive_paths(code: &Value, variables: &[String]) -> BTreeSet<FieldPath> {
    let is_name = |key: &&String| IDENTITY.contains(&key.as_str());
    let here = FieldPath::default();
    let keys = code.entries().filter(|(key, _)| !is_name(key)).map(|(key, it)| (here.key(key), it));
    let items = code.items().iter().enumerate().map(|(at, it)| (here.index(at), it));
    let below = keys.chain(items).flat_map(|(step, child)| {
        sensitive_paths(child, variables).into_iter().map(move |rest| step.join(&rest))
    });
    below.chain(unknown::is_sensitive(code.text(), variables).then(FieldPath::default)).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn found(tree: &Value) -> Vec<String> {
        let mut paths: Vec<_> = found_in(tree).iter().map(ToString::to_string).collect();
        paths.sort();
        paths
    }

    #[test]
    fn secrets_are_found_by_name_shape_and_memory() {
        known::remember(&["quince".into(), "kn0wn-secret".into()]);
        let values = json!({
            "args": ["--port", "1", "--password", "x", "--token=y", "--password", "--quiet"],
            "command": ["redis-cli", "-h", "cache", "-a", "s3cret", "ping"],
            "db": {"password": 1234, "url": "postgres://a:b@db", "user": "quince"},
            "env": [{"name": "DB_PASS", "value": "x"}, {"name": "A", "value": "a-kn0wn-secret"}],
            "extra": {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "b", "c": ""}},
            "file": "[db]\npassword = x\n",
        });
        let expected = "/args/3 /args/4 /command/4 /db/password /db/url /db/user /env/0/value /env/1/value \
                        /extra/stringData/a /file";
        assert_eq!(found(&values).join(" "), expected);
    }

    #[test]
    fn references_are_not() {
        known::remember(&["medlar".into()]);
        let values = json!({
            "name": "medlar", "host": "medlar.example.com", "usePassword": true, "password": "",
            "auth": {"existingSecret": "db", "passwordFile": "/a", "tlsSecret": "my-tls"},
            "env": [{"name": "TOKEN", "valueFrom": {"secretKeyRef": {"name": "a", "key": "token"}}}],
            "data": [{"secretKey": "url", "remoteRef": {"key": "shop/db"}}],
            "encryptedData": {"password": "AgBy3i4OJSWK"},
        });
        assert_eq!(found(&values), [""; 0]);
    }
}
