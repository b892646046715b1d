//! Compares values field by field. Findings name the keys of Helm values, and never the values.

use serde_json::Value;
use tenure_model::helm::ChartInstall;
use tenure_model::{FieldPath, Json, PathStep, unknown};

/// What the provider stores in place of a `set_sensitive` value.
const CLOAKED: &str = "(sensitive value)";

/// The scalars of a value, each with its path.
pub(super) fn leaves(value: &Value) -> Vec<(FieldPath, &Value)> {
    let (mut found, mut open) = (Vec::new(), vec![(FieldPath::default(), value)]);
    while let Some((path, value)) = open.pop() {
        match value {
            Value::Object(map) => open.extend(map.iter().map(|(key, item)| (path.key(key), item))),
            Value::Array(items) => {
                open.extend(items.iter().enumerate().map(|(at, item)| (path.index(at), item)));
            }
            Value::Null => {}
            _ => found.push((path, value)),
        }
    }
    found.sort_by(|a, b| a.0.cmp(&b.0));
    found
}

/// Whether the field, or something around it, is decided only by the apply.
pub(super) fn is_unknown_at(root: &Value, path: &FieldPath) -> bool {
    let prefixes = (0..=path.0.len()).map(|length| FieldPath(path.0[..length].to_vec()));
    prefixes.filter_map(|prefix| prefix.get(root)).any(|value| !unknown::is_known(value.text()))
}

/// Equality that takes `3` and `"3"` for one, as they are once they have passed through Terraform.
pub(super) fn same(a: Option<&Value>, b: Option<&Value>) -> bool {
    let spelled = |value: Option<&Value>| match value? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => number.as_f64().map(|number| number.to_string()),
        other => Some(other.to_string()),
    };
    spelled(a) == spelled(b)
}

/// The values that a release runs with, from a `helm_release`'s refreshed attributes.
pub(super) fn deployed_values(attributes: &Value) -> Value {
    let metadata = &attributes["metadata"];
    let metadata = metadata.items().first().unwrap_or(metadata);
    serde_json::from_str(metadata["values"].text()).unwrap_or_default()
}

/// The deployed values that `planned` lacks, or with `or_changes` sets otherwise.
pub(super) fn undone_values(
    deployed: &Value,
    planned: &ChartInstall,
    or_changes: bool,
) -> Vec<FieldPath> {
    if planned.values.iter().any(|layer| !layer.values.is_object()) {
        return Vec::new();
    }
    let planned = planned.merged_values();
    let is_undone = |(path, value): &(FieldPath, &Value)| match path.get(&planned) {
        _ if is_unknown_at(&planned, path) => false,
        None => true,
        wanted => or_changes && *value != CLOAKED && !same(wanted, Some(value)),
    };
    leaves(deployed).into_iter().filter(is_undone).map(|(path, _)| path).collect()
}

/// The keys, with a list counted as one.
pub(super) fn keys(paths: &[FieldPath]) -> Vec<String> {
    let key = |path: &FieldPath| {
        let steps = path.0.iter().take_while(|step| matches!(step, PathStep::Key(_)));
        FieldPath(steps.cloned().collect()).dotted()
    };
    let mut keys: Vec<String> = paths.iter().map(key).collect();
    keys.dedup();
    keys
}
