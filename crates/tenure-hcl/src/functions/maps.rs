//! Maps and objects.

use std::collections::BTreeMap;

use super::{Call, Function, MANY};
use crate::error::{Result, invalid};
use crate::value::overwrite;
use crate::{Entries, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("keys", 1..=1, |c| Ok(c[0].closed_map()?.keys().map(String::as_str).collect())),
    ("lookup", 2..=3, lookup),
    ("merge", 0..=MANY, merge),
    ("transpose", 1..=1, transpose),
    ("values", 1..=1, |c| Ok(c[0].closed_map()?.values().cloned().collect())),
    ("zipmap", 2..=2, zipmap),
];

fn lookup(call: &Call) -> Result<Value> {
    let found = call[0].member(&call[1].partial_text()?)?.or_else(|| call.get(2).cloned());
    found.map_or_else(|| invalid("the map has no such key"), Ok)
}

fn merge(call: &Call) -> Result<Value> {
    let mut merged = Entries::new();
    for map in call.iter().filter(|map| !map.is_null()) {
        if let Value::Unknown(_) = map {
            overwrite(&mut merged, &map.partial_text()?, map.clone());
            continue;
        }
        // Unknown keys go first: they may replace an earlier map's entries, but not their own map's.
        let (known, unknown): (Vec<_>, Vec<_>) =
            map.map()?.iter().partition(|(key, _)| tenure_model::unknown::is_known(key));
        for (key, value) in unknown.into_iter().chain(known) {
            overwrite(&mut merged, key, value.clone());
        }
    }
    Ok(merged.into())
}

fn transpose(call: &Call) -> Result<Value> {
    let mut transposed = BTreeMap::<String, Vec<&str>>::new();
    for (key, values) in call[0].closed_map()? {
        call.session().spend(values.list()?.len() * (1 + key.len() / 256))?;
        for value in values.list()? {
            transposed.entry(value.text()?.to_string()).or_default().push(key);
        }
    }
    Ok(transposed
        .into_iter()
        .map(|(key, values)| (key, Value::from_iter(values)))
        .collect::<Entries>()
        .into())
}

fn zipmap(call: &Call) -> Result<Value> {
    let (keys, values) = (call[0].list()?, call[1].list()?);
    if keys.len() != values.len() {
        return invalid("the lists differ in length");
    }
    let mut entries = Entries::new();
    for (key, value) in keys.iter().zip(values) {
        overwrite(&mut entries, &key.partial_text()?, value.clone());
    }
    Ok(entries.into())
}
