//! Reading a resource's attributes, which look alike in code, state and plans.

use serde_json::Value;
use tenure_model::{Json, unknown};

/// A nested block, which providers store as a list of one or as a map.
pub(crate) fn block(value: &Value) -> &Value {
    if value.is_array() { &value[0] } else { value }
}

/// A scalar as Terraform converts it to a string; `""` for anything else.
pub(crate) fn string(value: &Value) -> String {
    match value {
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        _ => value.text().to_owned(),
    }
}

/// The string here, or `default` when it is unset.
pub(crate) fn string_or(value: &Value, default: &str) -> String {
    Some(string(value)).filter(|text| !text.is_empty()).unwrap_or_else(|| default.to_owned())
}

pub(crate) fn is_true(value: &Value) -> bool {
    *value == true || value == "true"
}

/// Whether this is text with a stand-in, which may stand for a whole map or list.
pub(crate) fn is_unknown(value: &Value) -> bool {
    !unknown::is_known(value.text())
}

/// Replaces what `code` does not know with what `known` has in the same place, where that fits.
pub(crate) fn fill(code: &mut Value, known: &Value) {
    match (code, known) {
        (Value::Object(map), _) => {
            map.iter_mut().for_each(|(key, item)| fill(item, &block(known)[key]))
        }
        // Position pairs items only while neither list has gained or lost one.
        (Value::Array(items), Value::Array(others)) if items.len() == others.len() => {
            let is_other = |item: &Value, other: &Value| {
                !unknown::may_equal(item["name"].text(), other["name"].text())
            };
            let is_alone = items.len() == 1;
            for (item, other) in items.iter_mut().zip(others) {
                if is_alone && item.get("value").is_none() || !is_other(item, other) {
                    fill(item, other);
                }
            }
        }
        (code, known)
            if is_unknown(code) && !known.is_null() && !unknown::is_blank(known.text()) =>
        {
            let fits = known.is_string() && unknown::may_equal(code.text(), known.text());
            if fits || unknown::is_blank(code.text()) {
                *code = known.clone();
            }
        }
        _ => {}
    }
}
