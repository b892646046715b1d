//! The strings that reports must mask wherever they turn up.

use serde_json::Value;
use tenure_model::{FieldPath, Json, Step, unknown};

/// Masking anything shorter would blot out ordinary words and numbers.
const MIN_LENGTH: usize = 4;

/// Attributes that are masked by their structure, by the start of the resource's type.
const MASKED_ELSEWHERE: &[(&str, &[&str])] = &[
    ("helm_release", &["manifest", "metadata", "resources", "set_sensitive", "values"]),
    ("kubectl_", &["live_manifest_incluster", "yaml_body", "yaml_body_parsed", "yaml_incluster"]),
    ("kubernetes_secret", &["binary_data", "data"]),
];

/// A mark on a whole manifest covers these too, but findings have to name the object.
const IDENTITY: &[&str] = &["apiVersion", "kind", "name", "namespace"];

/// The paths that are `true` in one of Terraform's mirror trees.
pub(super) fn marked(mirror: &Value) -> Vec<FieldPath> {
    let keys = mirror.entries().map(|(key, child)| (Step::Key(key.clone()), child));
    let indexes = mirror.items().iter().enumerate().map(|(at, child)| (Step::Index(at), child));
    let below = keys.chain(indexes).flat_map(|(step, child)| {
        marked(child).into_iter().map(move |rest| FieldPath(vec![step.clone()]).join(&rest))
    });
    (*mirror == true).then(FieldPath::default).into_iter().chain(below).collect()
}

pub(super) fn collect(
    type_name: &str,
    attributes: &Value,
    paths: &[FieldPath],
    to: &mut Vec<String>,
) {
    let family = MASKED_ELSEWHERE.iter().find(|(prefix, _)| type_name.starts_with(prefix));
    let skipped = family.map_or(&[][..], |(_, names)| names);
    for path in paths {
        let is_skipped =
            matches!(path.0.first(), Some(Step::Key(key)) if skipped.contains(&&**key));
        if let Some(value) = path.get(attributes).filter(|_| !is_skipped) {
            collect_all(value, to);
        }
    }
    // Older versions do not mark what only the provider's schema calls sensitive.
    collect_all(&attributes["repository_password"], to);
    attributes["set_sensitive"].items().iter().for_each(|set| collect_all(&set["value"], to));
}

pub(super) fn collect_all(value: &Value, to: &mut Vec<String>) {
    let text = value.text();
    if text.len() >= MIN_LENGTH && unknown::is_known(text) && text.parse::<bool>().is_err() {
        to.push(text.to_owned());
    }
    let fields = value.entries().filter(|(key, _)| !IDENTITY.contains(&key.as_str()));
    fields.map(|(_, child)| child).chain(value.items()).for_each(|child| collect_all(child, to));
}
