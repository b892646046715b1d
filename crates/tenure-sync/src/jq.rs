//! Finds the paths that a jq expression selects, in bounded time and with no access to anything.
//!
//! jaq cannot be interrupted, so whatever could loop is refused, and every step of the rest is
//! made to burn fuel and to yield nothing once the fuel is gone.

use std::cell::Cell;

use jaq_core::data::JustLut;
use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Def, Pattern, Term};
use jaq_core::load::{Arena, File, Loader};
use jaq_core::ops::Math;
use jaq_core::path::Part;
use jaq_core::{Compiler, Ctx, Filter, Native, Vars, native};
use jaq_json::Val;
use serde_json::Value;

const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: usize = 64;
/// The parser recurses once for each character at worst.
const PARSER_STACK_BYTES: usize = 128 << 20;
/// Roughly the bytes that one run may build or look at; a step costs [`STEP`].
const FUEL: usize = 64 << 20;
const STEP: usize = 256;
const REGEX: usize = 64 * STEP;

/// The functions that an expression may call: none loops, reads the environment or multiplies text.
const ALLOWED: &str = "IN all any arrays ascii_downcase ascii_upcase booleans contains empty \
    endswith error false first getpath has in index inside iterables keys keys_unsorted last length \
    ltrimstr map not null nulls numbers objects rtrimstr scalars select split startswith strings \
    test to_entries tonumber tostring true type values";
/// What jaq's definitions of those are written with.
const HELPERS: &str = "isarray isboolean isempty isnumber isobject isstring recurse totype";
const PRELUDE: &str = "def IN(s): . as $x | any(s; . == $x); def IN(xs; s): any(xs; IN(s)); \
    def test($re): is_match($re); def test($re; $flags): is_match(\"(?\" + $flags + \":\" + $re + \")\"); \
    def step: select(burn_step); def built: select(burn_size);";

thread_local! {
    static FUEL_LEFT: Cell<usize> = const { Cell::new(0) };
}

/// Why tenure cannot tell what an expression selects.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JqError {
    #[error("it does not parse as jq")]
    Syntax,
    #[error("it uses a part of jq that tenure does not run")]
    Unsupported,
    #[error("it passes tenure's limits on time and size")]
    TooCostly,
}

pub(super) struct Query(Filter<JustLut<Val>>);

impl Query {
    pub(super) fn compile(expression: &str) -> Result<Self, JqError> {
        if expression.len() > MAX_LENGTH {
            return Err(JqError::TooCostly);
        }
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(PARSER_STACK_BYTES);
            let compiling = thread.spawn_scoped(scope, || compile(expression));
            compiling.ok().and_then(|thread| thread.join().ok()).ok_or(JqError::TooCostly)?
        })
    }

    /// The steps of each selected path, whether or not it exists. A run that fails selects nothing.
    pub(super) fn paths(&self, body: &Value) -> Result<Vec<Vec<String>>, JqError> {
        let input = jaq_json::read::parse_single(body.to_string().as_bytes());
        let input = input.map_err(|_| JqError::Unsupported)?;
        FUEL_LEFT.set(FUEL);
        let context = Ctx::<JustLut<Val>>::new(&self.0.lut, Vars::new([]));
        let paths: Result<Vec<_>, _> = self.0.id.run((context, input)).collect();
        if FUEL_LEFT.get() == 0 {
            return Err(JqError::TooCostly);
        }
        paths.unwrap_or_default().iter().map(steps).collect()
    }
}

fn steps(path: &Val) -> Result<Vec<String>, JqError> {
    let Val::Arr(steps) = path else { return Err(JqError::Unsupported) };
    let steps = steps.iter().map(|step| match step {
        Val::TStr(key) => Ok(String::from_utf8_lossy(key).into_owned()),
        Val::Num(index) => Ok(index.to_string()),
        _ => Err(JqError::Unsupported),
    });
    steps.collect()
}

fn compile(expression: &str) -> Result<Query, JqError> {
    let mut body = jaq_core::load::parse(expression, |p| p.term()).ok_or(JqError::Syntax)?;
    meter(&mut body, 0)?;
    let standard = jaq_core::defs().chain(jaq_std::defs()).chain(jaq_json::defs());
    // Its `test` and `split` with flags need parts of jaq that are not built in.
    let is_needed = |def: &Def<&str>| {
        (is_among(ALLOWED, def.name) || is_among(HELPERS, def.name))
            && !["test", "split"].contains(&def.name)
    };
    let mut definitions: Vec<Def<&str>> = standard.filter(is_needed).collect();
    definitions.extend(jaq_core::load::parse(PRELUDE, |p| p.defs()).into_iter().flatten());
    definitions.push(Def { name: "expression", args: Vec::new(), body });

    let own: [native::Fun<JustLut<Val>>; 3] = [
        ("burn_step", native::v(0), Native::new(|_| native::bome(Ok(burn(STEP).into())))),
        ("burn_size", native::v(0), Native::new(|cv| native::bome(Ok(burn_size(&cv.1).into())))),
        ("is_match", native::v(1), Native::new(|cv| native::unary(cv, is_match))),
    ];
    let functions = jaq_core::funs().chain(jaq_std::base_funs()).chain(jaq_json::funs()).chain(own);
    let arena = Arena::default();
    let modules =
        Loader::new(definitions).load(&arena, File { code: "path(expression)", path: () });
    let modules = modules.map_err(|_| JqError::Unsupported)?;
    let filter = Compiler::default().with_funs(functions).compile(modules);
    filter.map(Query).map_err(|_| JqError::Unsupported)
}

/// Makes each output of a term and of its parts burn fuel; a new value burns it by size.
fn meter(term: &mut Term<&str>, depth: usize) -> Result<(), JqError> {
    if depth > MAX_DEPTH {
        return Err(JqError::TooCostly);
    }
    let (parts, cost): (Vec<&mut Term<&str>>, _) = match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Var(_) => (Vec::new(), "step"),
        Term::Str(None, parts) => {
            let terms = parts.iter_mut().filter_map(|part| match part {
                StrPart::Term(term) => Some(term),
                _ => None,
            });
            (terms.collect(), "built")
        }
        Term::Arr(items) => (items.iter_mut().map(|items| &mut **items).collect(), "built"),
        Term::Neg(inner) => (vec![inner], "step"),
        Term::BinOp(left, BinaryOp::Math(Math::Add | Math::Sub), right) => {
            (vec![left, right], "built")
        }
        Term::BinOp(
            left,
            BinaryOp::Pipe(None | Some(Pattern::Var(_)))
            | BinaryOp::Comma
            | BinaryOp::Alt
            | BinaryOp::Or
            | BinaryOp::And
            | BinaryOp::Cmp(_),
            right,
        ) => (vec![left, right], "step"),
        Term::TryCatch(body, handler) => {
            ([body].into_iter().chain(handler).map(|term| &mut **term).collect(), "step")
        }
        Term::IfThenElse(branches, otherwise) => {
            let branches = branches.iter_mut().flat_map(|(condition, then)| [condition, then]);
            (branches.chain(otherwise.as_deref_mut()).collect(), "step")
        }
        Term::Call(name, arguments) if is_among(ALLOWED, name) => {
            let builds = ["map", "split", "to_entries", "tostring"].contains(name);
            (arguments.iter_mut().collect(), if builds { "built" } else { "step" })
        }
        Term::Path(base, path) if path.0.len() <= MAX_DEPTH => {
            let indexes = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            (indexes.flatten().chain([&mut **base]).collect(), "step")
        }
        _ => return Err(JqError::Unsupported),
    };
    parts.into_iter().try_for_each(|part| meter(part, depth + 1))?;
    let meter = Box::new(Term::Call(cost, Vec::new()));
    *term = Term::BinOp(Box::new(std::mem::take(term)), BinaryOp::Pipe(None), meter);
    Ok(())
}

fn is_among(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

fn is_match(text: Val, expression: Val) -> jaq_core::ValR<Val> {
    let (Val::TStr(text), Val::TStr(expression)) = (text, expression) else {
        return Err(jaq_core::Error::str("not a string"));
    };
    let regex = regex::bytes::Regex::new(&String::from_utf8_lossy(&expression));
    Ok((burn(REGEX + text.len()) && regex.map_err(jaq_core::Error::str)?.is_match(&text)).into())
}

/// Whether fuel is left after burning some.
fn burn(amount: usize) -> bool {
    FUEL_LEFT.set(FUEL_LEFT.get().saturating_sub(amount));
    FUEL_LEFT.get() > 0
}

fn burn_size(value: &Val) -> bool {
    burn(STEP)
        && match value {
            Val::TStr(text) => burn(text.len()),
            Val::Arr(items) => items.iter().all(burn_size),
            Val::Obj(map) => map.values().all(burn_size),
            _ => true,
        }
}
