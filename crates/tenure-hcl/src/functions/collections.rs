//! Lists and sets.

use std::collections::HashSet;

use super::{Call, Function, MANY};
use crate::Value;
use crate::error::{Error, Result, invalid};
use crate::session::check_size;
use crate::types::unify;

pub(super) const FUNCTIONS: &[Function] = &[
    ("alltrue", 1..=1, |c| {
        any(c[0].list()?.iter().map(|item| is_true(item).map(|flag| !flag)))
            .map(|found| (!found).into())
    }),
    ("anytrue", 1..=1, |c| any(c[0].list()?.iter().map(is_true)).map(Value::from)),
    ("chunklist", 2..=2, chunklist),
    ("coalesce", 1..=MANY, coalesce),
    ("coalescelist", 1..=MANY, |c| {
        first(c, |list| Ok(!list.is_null() && !list.list()?.is_empty()))
    }),
    ("compact", 1..=1, compact),
    ("concat", 1..=MANY, concat),
    ("contains", 2..=2, |c| {
        any(elements(&c[0])?.iter().map(|item| same(item, &c[1]))).map(Value::from)
    }),
    ("distinct", 1..=1, distinct),
    ("element", 2..=2, element),
    ("flatten", 1..=1, |c| flatten(c[0].list()?).map(Value::from_iter)),
    ("index", 2..=2, index),
    ("length", 1..=1, length),
    ("matchkeys", 3..=3, matchkeys),
    ("one", 1..=1, |c| match c[0].list()? {
        [_, _, ..] => invalid("the list has more than one element"),
        items => Ok(items.first().cloned().unwrap_or_default()),
    }),
    ("reverse", 1..=1, |c| Ok(c[0].list()?.iter().rev().cloned().collect())),
    ("setintersection", 1..=MANY, |c| sift(c, true)),
    ("setproduct", 2..=MANY, setproduct),
    ("setsubtract", 2..=2, |c| sift(c, false)),
    ("setunion", 1..=MANY, |c| {
        Ok(Value::set(unify(c.iter().map(elements).collect::<Result<Vec<_>>>()?.concat())))
    }),
    ("slice", 3..=3, slice),
    ("sort", 1..=1, sort),
];

/// The elements of a list or set, in no particular order.
fn elements(value: &Value) -> Result<&[Value]> {
    if let Value::Set(items) = value { Ok(items) } else { value.list() }
}

fn same(a: &Value, b: &Value) -> Result<bool> {
    a.equals(b).ok_or(Error::Unknown)
}

fn is_true(value: &Value) -> Result<bool> {
    if value.is_null() { Ok(false) } else { value.bool() }
}

/// One certain yes outweighs any number of unknowns.
fn any(answers: impl Iterator<Item = Result<bool>>) -> Result<bool> {
    let mut result = Ok(false);
    for answer in answers {
        match answer {
            Ok(true) => return answer,
            Ok(false) => {}
            Err(_) => result = answer,
        }
    }
    result
}

fn is_filled(value: &Value) -> Result<bool> {
    Ok(!value.is_null() && !same(value, &"".into())?)
}

fn first(values: &[Value], wanted: fn(&Value) -> Result<bool>) -> Result<Value> {
    for value in values {
        if wanted(value)? {
            return Ok(value.clone());
        }
    }
    invalid("every argument is null or empty")
}

fn coalesce(call: &Call) -> Result<Value> {
    let mut candidates = unify(call.to_vec());
    candidates.retain(|candidate| is_filled(candidate) != Ok(false));
    // The only candidate is the result, or the call fails: it keeps its label.
    if let [only] = &candidates[..] { Ok(only.clone()) } else { first(&candidates, is_filled) }
}

fn compact(call: &Call) -> Result<Value> {
    let mut kept = Vec::new();
    for item in call[0].list()? {
        if is_filled(item)? {
            kept.push(Value::String(item.partial_text()?));
        }
    }
    Ok(kept.into_iter().collect())
}

fn concat(call: &Call) -> Result<Value> {
    check_size(call.iter().map(Value::size).sum())?;
    Ok(call
        .iter()
        .map(Value::list)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .cloned()
        .collect())
}

fn chunklist(call: &Call) -> Result<Value> {
    let Ok(size) = usize::try_from(call[1].integer()?) else {
        return invalid("the size is negative");
    };
    let chunks = call[0].list()?.chunks(if size == 0 { usize::MAX } else { size });
    Ok(chunks.map(|chunk| Value::from_iter(chunk.iter().cloned())).collect())
}

/// Text that is the same for equal values, which must be known.
fn identity(value: &Value) -> Result<String> {
    if value.is_known() { Ok(value.to_json().to_string()) } else { Err(Error::Unknown) }
}

fn distinct(call: &Call) -> Result<Value> {
    let items = unify(call[0].list()?.to_vec());
    let (mut seen, mut kept) = (HashSet::new(), Vec::new());
    for item in items {
        let is_new = if call[0].is_known() {
            seen.insert(identity(&item)?)
        } else {
            call.session().spend(kept.len())?;
            !any(kept.iter().map(|earlier| same(earlier, &item)))?
        };
        kept.extend(is_new.then_some(item));
    }
    Ok(kept.into_iter().collect())
}

fn element(call: &Call) -> Result<Value> {
    let (items, at) = (call[0].list()?, call[1].integer()?);
    at.checked_rem_euclid(items.len() as i64)
        .map_or_else(|| invalid("the list is empty"), |at| Ok(items[at as usize].clone()))
}

fn flatten(items: &[Value]) -> Result<Vec<Value>> {
    let mut flat = Vec::new();
    for item in items {
        match item {
            Value::List(_) | Value::Set(_) | Value::Unknown(_) => {
                flat.extend(flatten(item.list()?)?)
            }
            _ => flat.push(item.clone()),
        }
    }
    Ok(flat)
}

fn index(call: &Call) -> Result<Value> {
    for (at, item) in call[0].list()?.iter().enumerate() {
        if same(item, &call[1])? {
            return Ok(at.into());
        }
    }
    invalid("the list has no such element")
}

fn length(call: &Call) -> Result<Value> {
    Ok(match &call[0] {
        text @ Value::String(_) => text.text()?.chars().count(),
        map @ Value::Map(_) => map.closed_map()?.len(),
        list => list.list()?.len(),
    }
    .into())
}

fn identities(list: &Value) -> Result<HashSet<String>> {
    list.list()?.iter().map(identity).collect()
}

fn matchkeys(call: &Call) -> Result<Value> {
    let (values, wanted) = (call[0].list()?, identities(&call[2])?);
    let keys = call[1].list()?.iter().map(identity).collect::<Result<Vec<_>>>()?;
    if keys.len() != values.len() {
        return invalid("the lists differ in length");
    }
    Ok(values
        .iter()
        .zip(keys)
        .filter(|(_, key)| wanted.contains(key))
        .map(|(value, _)| value.clone())
        .collect())
}

/// The elements of the first set that are in all the others, or in none of them.
fn sift(call: &Call, shared: bool) -> Result<Value> {
    let others = call[1..].iter().map(identities).collect::<Result<Vec<_>>>()?;
    let mut kept = Vec::new();
    for item in call[0].list()? {
        let identity = identity(item)?;
        kept.extend(
            others.iter().all(|other| other.contains(&identity) == shared).then(|| item.clone()),
        );
    }
    Ok(Value::set(kept))
}

fn setproduct(call: &Call) -> Result<Value> {
    let lists = call.iter().map(Value::list).collect::<Result<Vec<_>>>()?;
    let count = lists.iter().fold(1_usize, |count, list| count.saturating_mul(list.len()));
    check_size(count.saturating_mul(16 * (lists.len() + 1)))?;
    call.session().spend(count)?;
    let row = |mut number: usize| {
        let mut row = vec![Value::Null; lists.len()];
        for (cell, list) in row.iter_mut().zip(&lists).rev() {
            *cell = list[number % list.len()].clone();
            number /= list.len();
        }
        Value::from_iter(row)
    };
    let rows: Value = (0..count).map(row).collect();
    check_size(rows.size())?;
    Ok(if call.iter().any(|arg| matches!(arg, Value::Set(_))) {
        Value::set(rows.items().to_vec())
    } else {
        rows
    })
}

fn slice(call: &Call) -> Result<Value> {
    let (items, start, end) = (call[0].list()?, call[1].integer()?, call[2].integer()?);
    let part = usize::try_from(start)
        .ok()
        .zip(usize::try_from(end).ok())
        .and_then(|(start, end)| items.get(start..end));
    part.map_or_else(
        || invalid("the slice lies outside the list"),
        |part| Ok(part.iter().cloned().collect()),
    )
}

fn sort(call: &Call) -> Result<Value> {
    let mut texts = call[0].list()?.iter().map(Value::text).collect::<Result<Vec<_>>>()?;
    texts.sort();
    Ok(texts.into_iter().map(Value::String).collect())
}
