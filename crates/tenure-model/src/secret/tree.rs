//! The secrets among Helm values or a manifest's fields.

use serde_json::Value;

use super::{credentials_in, digest, known, names};
use crate::{FieldPath, Json, Step};

/// Fields that say which object is meant.
pub(super) const IDENTITY: &[&str] = &["apiVersion", "kind", "name", "namespace"];

/// Holds a credential, or, beside one of the next, says where to find one.
pub(super) const KEY_NAME: &str = "secretKey";
pub(super) const BESIDE_A_KEY_NAME: &[&str] = &["remoteRef", "secretName"];

/// Ciphertext, and a schema's descriptions and examples.
const PUBLIC: &[&str] = &["encryptedData", "openAPIV3Schema"];

/// The leaves of `tree` that are secrets, or have one in them.
pub fn found_in(tree: &Value) -> Vec<FieldPath> {
    let mut search = Search::default();
    search.visit(tree, "");
    search.found
}

#[derive(Default)]
struct Search {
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
                    self.at.0.push(Step::Key(key.clone()));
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
                let mut flag = None;
                for (index, item) in items.iter().enumerate() {
                    let text = item.text();
                    self.at.0.push(Step::Index(index));
                    self.visit(item, if text.starts_with('-') { "" } else { flag.unwrap_or(name) });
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
        if names::is_credential(name, text)
            || (!IDENTITY.contains(&name) && known::is_secret(text))
            || !credentials_in(text).is_empty()
        {
            self.found.push(self.at.clone());
        }
    }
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
            "db": {"password": 1234, "url": "postgres://a:b@db", "user": "quince"},
            "env": [{"name": "DB_PASS", "value": "x"}, {"name": "A", "value": "a-kn0wn-secret"}],
            "extra": {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "b", "c": ""}},
            "file": "[db]\npassword = x\n",
        });
        let expected = "/args/3 /args/4 /db/password /db/url /db/user /env/0/value /env/1/value \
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
