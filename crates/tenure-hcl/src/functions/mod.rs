//! Terraform's built-in functions.
//!
//! A function asks each argument for as much as it needs (`text`, `partial_text`, `list`). Where that
//! is not known the request fails with [`Error::Unknown`], and the call's result is an unknown.

mod collections;
mod encoding;
mod files;
mod format;
mod maps;
mod network;
mod numbers;
mod strings;

use std::collections::HashMap;
use std::ops::{Deref, RangeInclusive};
use std::sync::LazyLock;

use tenure_model::Location;

use crate::error::{Error, Result, invalid};
use crate::eval::or_derived;
use crate::{Evaluator, Session, Value};

/// A name, how many arguments it takes, and its body.
type Function = (&'static str, RangeInclusive<usize>, fn(&Call) -> Result<Value>);

const MANY: usize = usize::MAX;

/// Functions whose result differs on each plan.
const UNSTABLE: [&str; 4] = ["bcrypt", "plantimestamp", "timestamp", "uuid"];

static FUNCTIONS: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let tables = [
        collections::FUNCTIONS,
        encoding::FUNCTIONS,
        files::FUNCTIONS,
        format::FUNCTIONS,
        maps::FUNCTIONS,
        network::FUNCTIONS,
        numbers::FUNCTIONS,
        strings::FUNCTIONS,
    ];
    tables.into_iter().flatten().map(|function| (function.0, function)).collect()
});

/// One call; it indexes as its arguments.
struct Call<'c> {
    args: &'c [Value],
    evaluator: &'c Evaluator<'c>,
    location: &'c Location,
}

impl Call<'_> {
    fn session(&self) -> &Session {
        self.evaluator.session
    }
}

impl Deref for Call<'_> {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        self.args
    }
}

pub(crate) fn call(
    name: &str,
    args: &[Value],
    evaluator: &Evaluator,
    location: &Location,
) -> Result<Value> {
    if UNSTABLE.contains(&name) {
        return Ok(evaluator.session.unstable_result(name, location.clone()));
    }
    let result = or_derived(name, args, |args| match FUNCTIONS.get(name) {
        Some((_, arity, body)) if arity.contains(&args.len()) => {
            body(&Call { args, evaluator, location })
        }
        Some(_) => invalid(format!("`{name}` has the wrong number of arguments")),
        None if args.iter().all(Value::is_known) => {
            Err(Error::Unavailable(format!("the function `{name}` is not supported")))
        }
        None => Err(Error::Unknown),
    })?;
    // These take the same time whatever the size of their arguments.
    if !matches!(name, "lookup" | "element" | "length") {
        evaluator
            .session
            .spend(args.iter().chain([&result]).map(|value| value.size() / 256).sum())?;
    }
    Ok(result)
}
