//! From a provider's spelling of an object to Kubernetes' own.

use serde_json::{Map, Value};
use tenure_model::Json;

use crate::attributes::{is_unknown, string};

/// How one provider's schema departs from plain camel case with every block a single map.
pub(super) struct Dialect {
    /// Repeated blocks: the parent block (empty for any), the block, and its name in Kubernetes.
    pub(super) lists: &'static [(&'static str, &'static str, &'static str)],
    pub(super) names: &'static [(&'static str, &'static str)],
    /// Maps whose keys are the user's.
    pub(super) maps: &'static [&'static str],
    /// Fields that hold a number when their text is one, beside those that end in `_seconds`.
    pub(super) numbers: &'static [&'static str],
    /// Fields where `false` or 0 says something; elsewhere they are how state writes "unset".
    /// `None` when they always do.
    pub(super) meaningful_zeros: Option<&'static [&'static str]>,
}

/// Attributes that only the server sets.
const COMPUTED: &[&str] = &["generation", "resource_version", "self_link", "uid"];
const OCTAL: &[&str] = &["default_mode", "mode"];

impl Dialect {
    /// Converts the block called `name`.
    pub(super) fn block(&self, name: &str, block: &Value) -> Value {
        if !block.is_object() {
            // State writes a block with nothing in it as null.
            return if block.is_null() { Map::new().into() } else { block.clone() };
        }
        let fields = block.entries().filter(|(key, value)| {
            let is_computed = name == "metadata" && COMPUTED.contains(&key.as_str());
            !is_computed && !self.is_unset(key, value)
        });
        fields.map(|(key, value)| self.field(name, key, value)).collect()
    }

    fn field(&self, parent: &str, key: &str, value: &Value) -> (String, Value) {
        let list = self.lists.iter().find(|(p, k, _)| *k == key && ["", parent].contains(p));
        // `selector` is a map in one kind and a block in the next; only a block is in a list.
        let is_map = self.maps.contains(&key) && (value.is_object() || list.is_some());
        let convert = |item: &Value| match item {
            Value::Object(_) if is_map => string_map(item),
            Value::Object(_) => self.block(key, item),
            Value::Null if list.is_some() => self.block(key, item),
            // `value` is text everywhere but in an autoscaler's scaling policy.
            Value::Number(_) if parent == "policy" => item.clone(),
            _ => self.scalar(key, item),
        };
        match (value, list) {
            (Value::Array(items), Some((.., name))) => {
                ((*name).into(), items.iter().map(convert).collect())
            }
            (Value::String(_), Some((.., name))) if is_unknown(value) => {
                ((*name).into(), value.clone())
            }
            (Value::Array(items), None) => match &items[..] {
                [only] if only.is_object() => (self.name(key), convert(only)),
                [Value::Null] if !key.ends_with('s') => (self.name(key), Map::new().into()),
                _ => (self.name(key), items.iter().map(convert).collect()),
            },
            _ => (self.name(key), convert(value)),
        }
    }

    fn scalar(&self, key: &str, value: &Value) -> Value {
        let text = string(value);
        let number = match value {
            Value::Bool(_) if !["value", "args", "command"].contains(&key) => return value.clone(),
            Value::Array(_) => return value.clone(),
            _ if OCTAL.contains(&key) => i64::from_str_radix(&text, 8).ok(),
            _ if key.ends_with("_seconds") || self.numbers.contains(&key) => text.parse().ok(),
            _ => None,
        };
        number.map_or(Value::String(text), Value::from)
    }

    fn is_unset(&self, key: &str, value: &Value) -> bool {
        match value {
            Value::Null => true,
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(map) => map.is_empty(),
            _ => {
                (*value == false || *value == 0)
                    && self.meaningful_zeros.is_some_and(|keys| !keys.contains(&key))
            }
        }
    }

    fn name(&self, key: &str) -> String {
        match self.names.iter().find(|(known, _)| *known == key) {
            Some((_, name)) => (*name).to_owned(),
            None => camel_case(key),
        }
    }
}

fn camel_case(key: &str) -> String {
    let mut after_gap = false;
    let letter = |c: char| match std::mem::replace(&mut after_gap, c == '_') {
        _ if c == '_' => None,
        true => Some(c.to_ascii_uppercase()),
        false => Some(c),
    };
    key.chars().filter_map(letter).collect()
}

/// A map of strings, as Terraform converts one. A wholly unknown map stays as it is.
pub(super) fn string_map(map: &Value) -> Value {
    if map.is_string() {
        return map.clone();
    }
    let present = map.entries().filter(|(_, value)| !value.is_null());
    present.map(|(key, value)| (key.clone(), string(value))).collect()
}
