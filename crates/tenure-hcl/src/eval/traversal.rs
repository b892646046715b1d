//! Attributes, indexes and splats.

use super::{Frame, or_derived};
use crate::Value;
use crate::error::{Error, Result, invalid};
use crate::syntax::Traverser;

impl Frame<'_> {
    pub(super) fn traverse(&self, mut value: Value, mut steps: &[Traverser]) -> Result<Value> {
        while let Some((step, rest)) = steps.split_first() {
            steps = rest;
            value = match step {
                Traverser::Attribute(name) => or_derived(name, &[value], |operands| {
                    operands[0]
                        .member(name)?
                        .map_or_else(|| invalid(format!("there is no attribute `{name}`")), Ok)
                })?,
                Traverser::Index(key) => {
                    or_derived("index", &[value, self.eval(key)?], |v| index(&v[0], &v[1]))?
                }
                Traverser::Splat(reach) => {
                    let (each, after) = rest.split_at((*reach).min(rest.len()));
                    steps = after;
                    self.splat(value, each)?
                }
            };
        }
        Ok(value)
    }

    fn splat(&self, value: Value, each: &[Traverser]) -> Result<Value> {
        let items = match &value {
            Value::Null => &[],
            Value::Unknown(label) => {
                return self.traverse(Value::unknown(&format!("{label}(_)")), each);
            }
            Value::List(_) | Value::Set(_) => match value.list() {
                Ok(items) => items,
                Err(_) => return Ok(Value::derived("splat", &[value])),
            },
            single => std::slice::from_ref(single),
        };
        self.evaluator.session.spend(items.len())?;
        items.iter().map(|item| self.traverse(item.clone(), each)).collect()
    }
}

fn index(collection: &Value, key: &Value) -> Result<Value> {
    let found = match collection {
        Value::Unknown(label) if matches!(key, Value::Number(_)) => {
            Some(Value::unknown(&format!("{label}[{}]", key.text()?)))
        }
        Value::Unknown(_) => collection.member(&key.text()?)?,
        Value::List(items) => {
            usize::try_from(key.integer()?).ok().and_then(|at| items.get(at).cloned())
        }
        Value::Set(_) => return invalid("the elements of a set have no index"),
        // The instances of a block whose `for_each` is unknown, reached by that same unknown key.
        Value::Map(map) if !key.is_known() => match map.get(&*key.partial_text()?) {
            Some(same) if map.len() == 1 => Some(same.clone()),
            _ => collection.member(&key.partial_text()?)?,
        },
        _ => collection.member(&key.partial_text()?)?,
    };
    found.ok_or_else(|| Error::Invalid("the collection has no such element".into()))
}
