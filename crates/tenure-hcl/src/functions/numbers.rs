//! Numbers, and conversion between types.

use super::{Call, Function, MANY};
use crate::error::{Result, invalid};
use crate::{Entries, Type, Value};

/// Terraform's own limit.
const MAX_RANGE: usize = 1024;

pub(super) const FUNCTIONS: &[Function] = &[
    ("abs", 1..=1, |c| Ok(c[0].number()?.abs().into())),
    ("ceil", 1..=1, |c| Ok(c[0].number()?.ceil().into())),
    ("floor", 1..=1, |c| Ok(c[0].number()?.floor().into())),
    ("log", 2..=2, |c| real(c[0].number()?.ln() / c[1].number()?.ln())),
    ("max", 1..=MANY, |c| fold(c, f64::max)),
    ("min", 1..=MANY, |c| fold(c, f64::min)),
    ("parseint", 2..=2, parseint),
    ("pow", 2..=2, |c| real(c[0].number()?.powf(c[1].number()?))),
    ("range", 1..=3, range),
    ("signum", 1..=1, |c| Ok((c[0].integer()?.signum() as f64).into())),
    ("sum", 1..=1, |c| fold(c[0].list()?, |a, b| a + b)),
    ("tobool", 1..=1, |c| Type::Bool.convert(&c[0])),
    ("tolist", 1..=1, |c| Type::List(Box::default()).convert(&c[0])),
    ("tomap", 1..=1, |c| Type::Map(Box::default()).convert(&c[0])),
    ("tonumber", 1..=1, |c| Type::Number.convert(&c[0])),
    ("toset", 1..=1, |c| Type::Set(Box::default()).convert(&c[0])),
    ("tostring", 1..=1, |c| Type::String.convert(&c[0])),
    ("ephemeralasnull", 1..=1, |c| Ok(c[0].clone())),
    ("nonsensitive", 1..=1, |c| Ok(c[0].clone())),
    ("sensitive", 1..=1, |c| {
        c.session().conceal(&c[0]);
        Ok(without_text(&c[0]))
    }),
];

fn real(number: f64) -> Result<Value> {
    if number.is_nan() { invalid("the result is not a number") } else { Ok(number.into()) }
}

fn fold(values: &[Value], combine: fn(f64, f64) -> f64) -> Result<Value> {
    let numbers = values.iter().map(Value::number).collect::<Result<Vec<_>>>()?;
    numbers.into_iter().reduce(combine).map_or_else(|| invalid("the list is empty"), real)
}

fn parseint(call: &Call) -> Result<Value> {
    let (text, base) = (call[0].text()?, call[1].integer()?);
    let parsed =
        (2..=36).contains(&base).then(|| i128::from_str_radix(&text, base as u32).ok()).flatten();
    parsed.map_or_else(
        || invalid("the text is not a number in that base"),
        |number| Ok((number as f64).into()),
    )
}

fn range(call: &Call) -> Result<Value> {
    let numbers = call.iter().map(Value::number).collect::<Result<Vec<_>>>()?;
    let (start, end) =
        if let [start, end, ..] = numbers[..] { (start, end) } else { (0.0, numbers[0]) };
    let step = numbers.get(2).copied().unwrap_or(if end < start { -1.0 } else { 1.0 });
    if step == 0.0 || (end - start) * step < 0.0 {
        return invalid("the step of `range` does not lead to its end");
    }
    let steps = (0..=MAX_RANGE).map(|count| start + step * count as f64);
    let items: Vec<_> =
        steps.take_while(|at| if step < 0.0 { *at > end } else { *at < end }).collect();
    if items.len() > MAX_RANGE {
        return invalid(format!("`range` gives more than {MAX_RANGE} values"));
    }
    Ok(items.into_iter().collect())
}

/// A sensitive value keeps its shape, but no text that could be shown in another encoding.
fn without_text(value: &Value) -> Value {
    match value {
        Value::String(_) | Value::Set(_) => {
            Value::derived("sensitive", std::slice::from_ref(value))
        }
        Value::List(items) => items.iter().map(without_text).collect(),
        Value::Map(map) => map
            .iter()
            .map(|(key, value)| (key.clone(), without_text(value)))
            .collect::<Entries>()
            .into(),
        _ => value.clone(),
    }
}
