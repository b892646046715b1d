//! Objects as they may be shown.

use serde_json::Value;

use super::text::{Keeps, without};
use super::tree::{self, IDENTITY};
use super::{HIDDEN, Reading, annotation_holds_values, known, typed};
use crate::{FieldPath, Json, argocd, kinds};

/// Fields that repeat names. A plain word there is no secret, even if some password equals it.
const NAMING: &[&str] = &["image", "labels", "matchLabels", "selector"];

/// A copy of an object with nothing secret left. Maps and lists keep their shape, so paths hold.
pub fn for_display(body: &Value) -> Value {
    let mut shown = for_display_keeping(body, &|_| false);
    if kinds::group_of(body["apiVersion"].text()) == argocd::GROUP {
        shown.get_mut("status").into_iter().for_each(hide_messages);
    }
    shown
}

/// [`for_display`] for a copy that tenure will read again: it has Argo CD's messages, and those
/// known secrets that `keeps` allows.
pub fn for_display_keeping(body: &Value, keeps: &dyn Fn(&str) -> bool) -> Value {
    let mut shown = body.clone();
    hide_secret_fields(&mut shown);
    for path in tree::named_like_credentials(body) {
        hide_at(&mut shown, &[&path.to_string()]);
    }
    typed::hide_unless_in_git(&mut shown);
    hide_strings(&mut shown, Reading::Quoted, keeps);
    shown
}

/// Whether the field of an object is a secret, has one in it, or is of a kind that is never shown.
pub fn holds_secret(body: &Value, path: &FieldPath) -> bool {
    let mut shown = body.clone();
    hide_secret_fields(&mut shown);
    path.get(&shown) != path.get(body) || tree::found_in(body).iter().any(|it| it.starts_with(path))
}

/// Argo CD's errors quote manifests and Helm's command line. Its warnings only name objects.
fn hide_messages(status: &mut Value) {
    if !status["type"].text().ends_with("Warning") {
        hide_at(status, &["/message"]);
    }
    match status {
        Value::Array(items) => items.iter_mut().for_each(hide_messages),
        Value::Object(map) => map.values_mut().for_each(hide_messages),
        _ => {}
    }
}

fn hide_strings(value: &mut Value, reading: Reading, keeps: Keeps) {
    match value {
        Value::String(text) => *text = without(text, reading, keeps),
        Value::Number(number) if known::is_secret(&number.to_string()) => *value = HIDDEN.into(),
        Value::Array(items) => items.iter_mut().for_each(|item| hide_strings(item, reading, keeps)),
        Value::Object(map) => {
            for (key, mut value) in std::mem::take(map) {
                let is_name = value.is_string() && IDENTITY.contains(&key.as_str());
                let names = is_name || NAMING.contains(&key.as_str());
                hide_strings(&mut value, if names { Reading::Prose } else { reading }, keeps);
                map.insert(without(&key, Reading::Prose, keeps), value);
            }
        }
        _ => {}
    }
}

/// Objects hold other objects, in Lists and in templates, so this looks at every depth.
fn hide_secret_fields(value: &mut Value) {
    let fields: &[&str] = match value["kind"].text() {
        "Secret" => &["/data", "/stringData"],
        // Helm's record of a release, with its values and its Secrets.
        "ConfigMap" if value["metadata"]["labels"]["owner"] == "helm" => &["/data/release"],
        "HelmRelease" => &["/spec/values"],
        "HelmChart" | "HelmChartConfig" => &["/spec/valuesContent", "/spec/set"],
        "ApplicationSet" => &["/spec/templatePatch"],
        _ => &[],
    };
    hide_at(value, fields);
    // An Application repeats its sources in its operation, status and history.
    hide_at(value, &["/helm/values", "/helm/valuesObject", "/sync/manifests"]);
    for list in ["/helm/parameters", "/plugin/env", "/plugin/parameters"] {
        for item in value.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            hide_at(item, &["/value", "/string", "/map", "/array"]);
        }
    }
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_secret_fields),
        Value::Object(map) => {
            for (key, value) in map {
                if annotation_holds_values(key) {
                    hide_leaves(value);
                } else {
                    hide_secret_fields(value);
                }
            }
        }
        _ => {}
    }
}

fn hide_at(value: &mut Value, pointers: &[&str]) {
    for pointer in pointers {
        value.pointer_mut(pointer).into_iter().for_each(hide_leaves);
    }
}

fn hide_leaves(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(hide_leaves),
        Value::Object(map) => map.values_mut().for_each(hide_leaves),
        Value::Null => {}
        leaf => *leaf = HIDDEN.into(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::secret::LAST_APPLIED;

    #[test]
    fn nothing_planted_is_displayed() {
        let source = json!({"repoURL": "https://bot:planted@git.example.com/a", "helm": {
            "releaseName": "web", "values": "a: planted", "valuesObject": {"db": ["planted"]},
            "parameters": [{"name": "password", "value": "planted"}],
        }});
        let list = json!({"kind": "List", "items": [
            {"kind": "Application", "metadata": {"annotations": {LAST_APPLIED: "planted"}},
             "spec": {"sources": [source]}, "status": {"history": [{"source": source}]}},
            {"kind": "HelmRelease", "spec": {"values": {"a": "planted"}}},
            {"kind": "Secret", "stringData": {"a": "planted"}},
        ]});
        let shown = for_display(&list);
        assert!(!shown.to_string().contains("planted"), "{shown}");
        let helm = &shown["items"][0]["spec"]["sources"][0]["helm"];
        assert_eq!(helm["releaseName"], "web");
        assert_eq!(helm["parameters"], json!([{"name": "password", "value": HIDDEN}]));
    }

    #[test]
    fn what_argo_cd_quotes_is_not_displayed() {
        let operation = json!({"sync": {"manifests": ["planted"]}});
        let app = json!({"apiVersion": "argoproj.io/v1alpha1", "operation": operation, "status": {
            "conditions": [
                {"type": "ComparisonError", "message": "helm template --set a=planted"},
                {"type": "SharedResourceWarning", "message": "Secret/db is shared"},
            ],
            "operationState": {"message": "planted", "operation": operation},
        }});
        let shown = for_display(&app).to_string();
        assert!(!shown.contains("planted") && shown.contains("Secret/db is shared"), "{shown}");
    }
}
