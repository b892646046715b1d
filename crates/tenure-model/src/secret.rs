//! Keeping secrets out: [`mask`] for what is held and compared, the rest for what is shown.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::{LazyLock, PoisonError, RwLock};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use regex::Regex;
use ring::{hmac, rand};
use serde_json::{Map, Value};

use crate::{Json, argocd, kinds, unknown};

pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What is shown in place of a secret.
pub const HIDDEN: &str = "(hidden)";

/// Annotations in which tools keep a copy of the whole object.
const COPIES: &[&str] = &[
    LAST_APPLIED,
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "banzaicloud.com/last-applied",
    crate::pin::ANNOTATION,
];

/// Annotations that repeat one of a Secret's values.
const SECRET_ANNOTATIONS: &[&str] = &["openshift.io/token-secret.value"];

/// A colon is not base64, so no real value under `data` starts like this.
const DIGEST_PREFIX: &str = "masked:";

/// A sensitive string shorter than this is hidden only where it stands as a whole word.
const SHORT: usize = 6;

static DIGEST_KEY: LazyLock<hmac::Key> = LazyLock::new(|| {
    hmac::Key::generate(hmac::HMAC_SHA256, &rand::SystemRandom::new())
        .expect("the operating system supplies random numbers")
});

/// Digests, and credentials in URLs. The group that took part in a match is the secret.
static ALWAYS_HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    let digest = format!("({DIGEST_PREFIX}[A-Za-z0-9_-]{{43}})");
    let user = r#"ssh://[a-z0-9_.-]+@[^@/\s]*(?:/|$)|://([^/\s"']+)@"#;
    let query = r#"[?&](?i-u:[a-z_-]*(?:token|password|secret|signature|sig|key))=([^&\s"']+)"#;
    Regex::new(&format!("{digest}|{user}|{query}")).expect("the pattern is valid")
});

/// Whether this annotation can hold the values of the object that carries it.
pub fn annotation_holds_values(key: &str) -> bool {
    COPIES.contains(&key) || SECRET_ANNOTATIONS.contains(&key)
}

/// Replaces a Secret's values with digests, all under `data`, where the API server would put them.
/// Equal values get equal digests within this process only. Masking twice changes nothing.
pub fn mask(body: &mut Value) {
    if !is_secret(body) {
        return;
    }
    mask_data(body);
    let Some(Value::Object(annotations)) = body.pointer_mut("/metadata/annotations") else {
        return;
    };
    for (key, value) in annotations.iter_mut().filter(|(key, _)| annotation_holds_values(key)) {
        *value = match serde_json::from_str(value.text()) {
            Ok(mut applied @ Value::Object(_)) if key == LAST_APPLIED => {
                mask_data(&mut applied);
                if let Some(Value::Object(inner)) = applied.pointer_mut("/metadata/annotations") {
                    inner.retain(|key, _| !annotation_holds_values(key));
                }
                applied.to_string().into()
            }
            _ => HIDDEN.into(),
        };
    }
}

fn is_secret(body: &Value) -> bool {
    body["kind"] == "Secret" && kinds::group_of(body["apiVersion"].text()).is_empty()
}

fn mask_data(secret: &mut Value) {
    let Some(secret) = secret.as_object_mut() else { return };
    let mut data: Option<Value> = None;
    for (field, encoded) in [("data", true), ("stringData", false)] {
        match secret.remove(field) {
            None | Some(Value::Null) => {}
            Some(Value::Object(values)) => {
                if let Value::Object(data) = data.get_or_insert(Map::new().into()) {
                    data.extend(values.into_iter().map(|(key, v)| (key, digest(&v, encoded))));
                }
            }
            Some(unreadable) => data = Some(digest(&unreadable, encoded)),
        }
    }
    secret.extend(data.map(|data| ("data".to_owned(), data)));
}

fn digest(value: &Value, encoded: bool) -> Value {
    let text = match value {
        Value::String(_) | Value::Null => Cow::from(value.text()),
        other => Cow::from(other.to_string()),
    };
    if encoded && text.starts_with(DIGEST_PREFIX) {
        return value.clone();
    }
    if !unknown::is_known(&text) {
        return unknown::stand_in("secret").into();
    }
    let decoded = encoded.then(|| STANDARD.decode(text.replace(['\r', '\n'], "")).ok()).flatten();
    let tag = hmac::sign(&DIGEST_KEY, decoded.as_deref().unwrap_or(text.as_bytes()));
    format!("{DIGEST_PREFIX}{}", URL_SAFE_NO_PAD.encode(tag)).into()
}

/// A copy of an object with nothing secret left. Maps and lists keep their shape, so paths hold.
pub fn for_display(body: &Value, sensitive: &[String]) -> Value {
    let mut shown = Redactor::new(sensitive).object(body);
    if kinds::group_of(body["apiVersion"].text()) == argocd::GROUP {
        shown.get_mut("status").into_iter().for_each(hide_messages);
    }
    shown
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

static KNOWN: RwLock<Vec<String>> = RwLock::new(Vec::new());

/// From here on, [`hide`] takes these strings out.
pub fn remember(secrets: &[String]) {
    let mut known = KNOWN.write().unwrap_or_else(PoisonError::into_inner);
    known.extend_from_slice(secrets);
    known.sort();
    known.dedup();
}

/// `text` as it may leave the process.
pub fn hide(text: &str) -> String {
    redact(text, &KNOWN.read().unwrap_or_else(PoisonError::into_inner))
}

/// `text` without the `sensitive` strings, digests and credentials in URLs.
pub fn redact(text: &str, sensitive: &[String]) -> String {
    Redactor::new(sensitive).text(text)
}

/// [`for_display`] and [`redact`], prepared once for many uses.
#[derive(Clone, Default)]
pub struct Redactor {
    spellings: Vec<String>,
}

impl Redactor {
    pub fn new(sensitive: &[String]) -> Self {
        let mut spellings: Vec<_> = sensitive.iter().flat_map(|text| spellings(text)).collect();
        spellings.retain(|spelling| !spelling.trim().is_empty());
        spellings.sort();
        spellings.dedup();
        Self { spellings }
    }

    pub fn text(&self, text: &str) -> String {
        let in_urls = ALWAYS_HIDDEN
            .captures_iter(text)
            .filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range()));
        let known = self.spellings.iter().flat_map(|spelling| occurrences(text, spelling));
        let mut secrets: Vec<_> = in_urls.chain(known).collect();
        secrets.sort_by_key(|range| range.start);
        let (mut shown, mut done) = (String::new(), 0);
        for secret in secrets {
            if secret.start >= done {
                shown.extend([&text[done..secret.start], HIDDEN]);
            }
            done = done.max(secret.end);
        }
        shown + &text[done..]
    }

    pub fn object(&self, body: &Value) -> Value {
        let mut shown = body.clone();
        hide_secret_fields(&mut shown);
        self.hide_strings(&mut shown);
        shown
    }

    fn hide_strings(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Number(number) => {
                let digits = number.to_string();
                if digits.len() >= SHORT && self.spellings.contains(&digits) {
                    *value = HIDDEN.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.hide_strings(item)),
            Value::Object(map) => {
                for (key, mut value) in std::mem::take(map) {
                    self.hide_strings(&mut value);
                    map.insert(if key.len() < SHORT { key } else { self.text(&key) }, value);
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }
}

/// A secret as it is, line by line, escaped as in JSON, and in base64.
fn spellings(secret: &str) -> Vec<String> {
    let quoted = Value::from(secret).to_string();
    let mut all =
        vec![secret.trim().to_owned(), quoted[1..quoted.len() - 1].into(), STANDARD.encode(secret)];
    all.extend(
        secret.lines().map(str::trim).filter(|line| line.len() >= 2 * SHORT).map(Into::into),
    );
    if secret.len() >= SHORT {
        // Inside a longer encoded text it starts at one of three offsets, and shares its first and
        // last characters with its neighbours.
        all.extend((0..3).map(|offset: usize| {
            let bytes = [&[0; 2][..offset], secret.as_bytes()].concat();
            STANDARD_NO_PAD.encode(&bytes)[(offset * 4).div_ceil(3)..bytes.len() * 4 / 3].to_owned()
        }));
    }
    all
}

fn occurrences<'a>(text: &'a str, secret: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
    let ranges = text.match_indices(secret).map(|(start, found)| start..start + found.len());
    ranges.filter(|range| {
        let in_word = text[..range.start].ends_with(char::is_alphanumeric)
            || text[range.end..].starts_with(char::is_alphanumeric);
        secret.len() >= SHORT || !in_word
    })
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

    fn masked(mut fields: Value) -> Value {
        fields["apiVersion"] = "v1".into();
        fields["kind"] = "Secret".into();
        mask(&mut fields);
        fields
    }

    #[test]
    fn equal_values_mask_alike_however_they_are_spelled() {
        let plain = masked(json!({"stringData": {"a": "hunter2"}, "data": {"a": "b2xk"}}));
        assert_eq!(plain, masked(json!({"data": {"a": "aHVudGVy\nMg=="}})));
        assert_eq!(plain, masked(plain.clone()));
        assert_ne!(plain, masked(json!({"stringData": {"a": "hunter3"}})));
        assert_eq!(masked(json!({"stringData": {"a": "pw-‹var.x›"}}))["data"]["a"], "‹secret›");
    }

    #[test]
    fn the_last_applied_copy_is_masked_like_the_secret() {
        let with = |copy: &str| masked(json!({"metadata": {"annotations": {LAST_APPLIED: copy}}}));
        let secret = with(r#"{"stringData":{"a":"hunter2"}}"#);
        let copy = secret["metadata"]["annotations"][LAST_APPLIED].text();
        let copy: Value = serde_json::from_str(copy).unwrap();
        assert_eq!(copy["data"], masked(json!({"stringData": {"a": "hunter2"}}))["data"]);
        assert!(!with(r#"{"stringData":{"a":"hunter2"#).to_string().contains("hunter2"));
        assert_eq!(redact(copy["data"]["a"].text(), &[]), HIDDEN);
    }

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
        let shown = for_display(&list, &[]);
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
        let shown = for_display(&app, &[]).to_string();
        assert!(!shown.contains("planted") && shown.contains("Secret/db is shared"), "{shown}");
    }

    #[test]
    fn sensitive_strings_are_hidden_in_every_spelling() {
        let sensitive = ["correct-horse".into(), "horse-battery".into(), "ab".into(), "".into()];
        assert_eq!(
            redact("a correct-horse-battery, ab, tab", &sensitive),
            "a (hidden), (hidden), tab"
        );
        for before in ["", "u", "u:"] {
            let shown = redact(&STANDARD.encode(format!("{before}correct-horse!")), &sensitive);
            assert!(shown.replace(HIDDEN, "").len() <= 7, "{shown}");
        }
    }

    #[test]
    fn urls_lose_only_their_credentials() {
        for (url, shown) in [
            ("postgres://app:p@ss@db/x", "postgres://(hidden)@db/x"),
            ("https://example.com/a?ref=v1&Token=x", "https://example.com/a?ref=v1&Token=(hidden)"),
            ("ssh://git@example.com/a.git", "ssh://git@example.com/a.git"),
            ("oci://example.com:5000/a@sha256:1", "oci://example.com:5000/a@sha256:1"),
        ] {
            assert_eq!(redact(url, &[]), shown);
        }
    }
}
