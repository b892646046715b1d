//! The strings that reports must mask wherever they turn up.

use serde_json::Value;
use tenure_manifest::yaml;
use tenure_model::terraform::Resource;
use tenure_model::{FieldPath, Json, PathStep, secret, unknown};

use super::Instance;

/// Attributes that are masked by their structure, by the start of the resource's type.
const MASKED_ELSEWHERE: &[(&str, &[&str])] = &[
    ("helm_release", &["manifest", "metadata", "resources", "set_sensitive", "values"]),
    ("kubectl_", &["live_manifest_incluster", "yaml_body", "yaml_body_parsed", "yaml_incluster"]),
    ("kubernetes_secret", &["binary_data", "data"]),
];

/// The paths that are `true` in one of Terraform's mirror trees.
pub(super) fn marked(mirror: &Value) -> Vec<FieldPath> {
    let keys = mirror.entries().map(|(key, child)| (PathStep::Key(key.clone()), child));
    let indexes = mirror.items().iter().enumerate().map(|(at, child)| (PathStep::Index(at), child));
    let below = keys.chain(indexes).flat_map(|(step, child)| {
        marked(child).into_iter().map(move |rest| FieldPath(vec![step.clone()]).join(&rest))
    });
    (*mirror == true).then(FieldPath::default).into_iter().chain(below).collect()
}

pub(crate) fn collect(
    type_name: &str,
    attributes: &Value,
    paths: &[FieldPath],
    to: &mut Vec<String>,
) {
    let family = MASKED_ELSEWHERE.iter().find(|(prefix, _)| type_name.starts_with(prefix));
    let skipped = family.map_or(&[][..], |(_, names)| names);
    for path in paths {
        let is_skipped =
            matches!(path.0.first(), Some(PathStep::Key(key)) if skipped.contains(&&**key));
        if let Some(value) = path.get(attributes).filter(|_| !is_skipped) {
            collect_all(value, to);
        }
    }
    // Code can copy a Secret's value anywhere. Some are user and host names, so none is certain.
    if type_name.starts_with("kubernetes_secret") {
        let values = attributes["data"].entries().map(|(_, value)| value.text().to_owned());
        secret::suspect(&Vec::from_iter(values));
    }
    // Older versions do not mark what only the provider's schema calls sensitive.
    collect_all(&attributes["repository_password"], to);
    attributes["set_sensitive"].items().iter().for_each(|set| collect_all(&set["value"], to));
}

pub(super) fn collect_all(value: &Value, to: &mut Vec<String>) {
    to.extend(secret::strings_in(value));
}

/// The values of write-only arguments and of `set_sensitive`, as code gives them.
pub(crate) fn collect_written(attributes: &Value, to: &mut Vec<String>) {
    attributes.items().iter().for_each(|item| collect_written(item, to));
    for (name, value) in attributes.entries() {
        match name.as_str() {
            "set_sensitive" | "set_wo" => {
                value.items().iter().for_each(|set| collect_all(&set["value"], to))
            }
            name if name.ends_with("_wo") => collect_all(value, to),
            _ => collect_written(value, to),
        }
    }
}

/// Terraform marks a whole document of a release's `values` for one secret in it. The secret is
/// among the leaves that the code does not spell out; with no code to say, any leaf may be it.
pub(crate) fn collect_values(resource: &Resource, instance: &Instance, to: &mut Vec<String>) {
    let (values, document) = (FieldPath::default().key("values"), |text: &Value| {
        yaml::value(text.text()).unwrap_or_default()
    });
    let code = resource.code.as_ref().map_or(&Value::Null, |code| &code.attributes["values"]);
    let change = instance
        .change
        .iter()
        .flat_map(|it| [&it.before, &it.after].map(|side| (side, &it.sensitive)));
    for (attributes, marks) in
        instance.state.iter().map(|it| (it, &instance.sensitive)).chain(change)
    {
        for (at, text) in attributes["values"].items().iter().enumerate() {
            if marks.iter().any(|mark| values.index(at).starts_with(mark)) {
                let (code, stored) = (document(&code[at]), document(text));
                secret::suspect(&secret::unknown_to(&code, &stored));
                behind_stand_ins(&code, &stored, to);
            }
        }
    }
}

/// A leaf that the code has merely changed since is no secret.
fn behind_stand_ins(code: &Value, stored: &Value, to: &mut Vec<String>) {
    if !unknown::is_known(code.text()) && !stored.is_object() {
        collect_all(stored, to);
    }
    let fields = code.entries().filter(|(key, _)| !secret::IDENTITY.contains(&key.as_str()));
    fields.for_each(|(key, child)| behind_stand_ins(child, &stored[key], to));
    code.items().iter().zip(stored.items()).for_each(|(a, b)| behind_stand_ins(a, b, to));
}
