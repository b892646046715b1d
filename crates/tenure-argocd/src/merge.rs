//! Ways of laying one JSON value over another.

use serde_json::Value;

/// A JSON merge patch: maps merge, null removes, and anything else replaces.
pub(crate) fn patch(base: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else { return base.clone_from(patch) };
    let mut map = base.as_object_mut().map(std::mem::take).unwrap_or_default();
    for (key, change) in changes {
        if change.is_null() {
            map.remove(key);
        } else {
            self::patch(map.entry(key).or_insert(Value::Null), change);
        }
    }
    *base = Value::Object(map);
}

/// Maps merge, and any other value of `top` replaces that of `base` if `wins(old, new)`.
pub(crate) fn overlay(base: &mut Value, top: &Value, wins: fn(&Value, &Value) -> bool) {
    match (base, top) {
        (Value::Object(base), Value::Object(top)) => {
            for (key, value) in top {
                match base.get_mut(key) {
                    Some(old) => overlay(old, value, wins),
                    None => drop(base.insert(key.clone(), value.clone())),
                }
            }
        }
        (base, top) if wins(base, top) => base.clone_from(top),
        _ => {}
    }
}

/// Whether Go would hold the value as its type's zero, and so take it for unset.
pub(crate) fn is_zero(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(flag) => !flag,
        Value::Number(number) => number.as_f64() == Some(0.0),
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(map) => map.values().all(is_zero),
    }
}
