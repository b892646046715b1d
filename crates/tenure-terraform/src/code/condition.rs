//! The condition of an instance that may not exist.

use tenure_hcl::Value;
use tenure_hcl::syntax::{Attribute, Expr, Kind, Source};
use tenure_model::terraform::{Clause, Test};

use super::module::Module;
use super::repetition::Repetition;

const MAX_QUOTED_CHARS: usize = 80;
/// How many variables and locals are followed. Locals can refer to each other.
const MAX_HOPS: usize = 64;

/// When the block exists whose `count`, `for_each` or `enabled` is `written`.
pub(super) fn clause(repetition: Repetition, written: &Attribute, module: &Module) -> Clause {
    let is_none = |kind: &Kind| match kind {
        Kind::Literal(value) => *value == Value::Number(0.0),
        Kind::Tuple(items) => items.is_empty(),
        Kind::Object(entries) => entries.is_empty(),
        _ => false,
    };
    let is_some = |kind: &Kind| {
        matches!(kind, Kind::Literal(_) | Kind::Tuple(_) | Kind::Object(_)) && !is_none(kind)
    };
    let is_native = is_native(&written.source);
    let (expr, holds) = match &written.expr.kind {
        Kind::Conditional(parts)
            if is_native && is_some(&parts[1].kind) && is_none(&parts[2].kind) =>
        {
            (&parts[0], Some(true))
        }
        Kind::Conditional(parts)
            if is_native && is_none(&parts[1].kind) && is_some(&parts[2].kind) =>
        {
            (&parts[0], Some(false))
        }
        _ => (&written.expr, (repetition == Repetition::Once).then_some(true)),
    };
    let claim = match (holds, repetition) {
        (Some(true), _) => "is true",
        (Some(false), _) => "is false",
        (None, Repetition::Count) => "is above 0",
        (None, _) => "is not empty",
    };
    let words = words(expr, &written.source);
    let text = match words.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{}... {claim}", &words[..end]),
        None if holds == Some(true) && matches!(expr.kind, Kind::Binary(..)) => words,
        None => format!("{words} {claim}"),
    };
    let test = |holds| Test { subject: Default::default(), equals: None, holds };
    let test = holds.and_then(|holds| follow(test(holds), expr, &written.source, module, MAX_HOPS));
    Clause { text, test }
}

/// `test` about `expr`, as a test about the value that it comes from.
fn follow(test: Test, expr: &Expr, source: &Source, module: &Module, hops: usize) -> Option<Test> {
    let (hops, words) = (hops.checked_sub(1)?, words(expr, source));
    // Each instance of a module has its own `each` and `count`.
    if !is_native(source) || words.contains("each.") || words.contains("count.") {
        return None;
    }
    let onward = |test, expr| follow(test, expr, source, module, hops);
    let through = |written: &Attribute, module: &Module| {
        follow(test.clone(), &written.expr, &written.source, module, hops)
    };
    let followed = match &expr.kind {
        Kind::Not(inner) if test.equals.is_none() => {
            onward(Test { holds: !test.holds, ..test.clone() }, inner)
        }
        Kind::Binary(left, rest) if test.equals.is_none() => match &rest[..] {
            [(operator @ ("==" | "!="), Expr { kind: Kind::Literal(value), .. })] => {
                let (equals, holds) = (Some(value.to_json()), test.holds == (*operator == "=="));
                onward(Test { equals, holds, ..test.clone() }, left)
            }
            _ => None,
        },
        Kind::Reference(root, steps) if steps.len() == 1 => {
            steps[0].name().and_then(|name| match root.as_str() {
                "var" => {
                    module.with_call(|parent, call, _| through(call.body.attribute(name)?, parent))
                }
                "local" => through(module.config.locals.get(name)?, module),
                _ => None,
            })
        }
        _ => None,
    };
    followed.or(Some(Test { subject: (module.prefix.clone(), words), ..test }))
}

/// The parts of an expression within a JSON string have no place in the file.
fn is_native(source: &Source) -> bool {
    !super::config::is_json(&source.path)
}

fn words(expr: &Expr, source: &Source) -> String {
    source.slice(&expr.span).split_whitespace().collect::<Vec<_>>().join(" ")
}
