//! From expressions to values.

mod comprehension;
mod operators;
mod template;
mod traversal;

use std::sync::Arc;

use tenure_model::Location;

use crate::error::{Error, Result, invalid};
use crate::functions;
use crate::syntax::{Attribute, Expr, Kind, Source, Traverser};
use crate::value::overwrite;
use crate::{Entries, Session, Value};

/// What names mean.
pub trait Scope {
    /// The value of the reference that starts with `name`, and how many of `steps` that used up.
    /// Within `try` and `can` it is `guarded`, and what may not exist must not be taken to exist.
    fn lookup(&self, name: &str, steps: &[Traverser], guarded: bool) -> Result<(Value, usize)>;

    /// The result of a function that this scope adds to Terraform's.
    fn call(&self, _function: &str, _args: &[Value]) -> Option<Result<Value>> {
        None
    }
}

/// The scope of constants, such as those in a `.tfvars` file.
pub struct NoNames;

impl Scope for NoNames {
    fn lookup(&self, name: &str, _: &[Traverser], _: bool) -> Result<(Value, usize)> {
        invalid(format!("`{name}` is not defined here"))
    }
}

/// Evaluates expressions in one scope. One that fails becomes an unknown and a [`crate::Problem`],
/// so the rest of the value around it survives.
#[derive(Clone)]
pub struct Evaluator<'e> {
    pub session: &'e Session,
    scope: &'e dyn Scope,
    bindings: Option<Arc<Binding>>,
    /// Inside `try` and `can`, failures are an answer and must get through.
    guarded: bool,
}

/// A name such as `each`, or a loop's variable.
struct Binding {
    name: String,
    value: Value,
    outer: Option<Arc<Binding>>,
}

impl<'e> Evaluator<'e> {
    pub fn new(session: &'e Session, scope: &'e dyn Scope) -> Self {
        Self { session, scope, bindings: None, guarded: false }
    }

    /// This evaluator with one more name.
    pub fn with(&self, name: &str, value: Value) -> Self {
        let binding = Binding { name: name.to_owned(), value, outer: self.bindings.clone() };
        Self { bindings: Some(Arc::new(binding)), ..self.clone() }
    }

    pub fn attribute(&self, attribute: &Attribute) -> Value {
        self.expression(&attribute.expr, attribute)
    }

    /// The value of `expr`, which is written within `attribute`.
    pub fn expression(&self, expr: &Expr, attribute: &Attribute) -> Value {
        let frame = Frame {
            evaluator: self.clone(),
            source: &attribute.source,
            start: attribute.name_span.start,
        };
        frame
            .eval(expr)
            .unwrap_or_else(|error| self.session.give_up("invalid", attribute.location(), error))
    }

    /// Calls one of Terraform's functions on behalf of the block at `location`.
    pub fn call(&self, function: &str, args: &[Value], location: &Location) -> Value {
        functions::call(function, args, self, location)
            .unwrap_or_else(|error| self.session.give_up(function, location.clone(), error))
    }

    /// Renders a template that sees only `variables`.
    pub(crate) fn render(&self, source: &Arc<Source>, variables: &Value) -> Result<Value> {
        let expr = source
            .template()
            .or_else(|error| invalid(format!("the template does not parse: {error}")))?;
        let scope = Variables { variables, functions: self.scope };
        let evaluator = Evaluator {
            session: self.session,
            scope: &scope,
            bindings: None,
            guarded: self.guarded,
        };
        Frame { evaluator, source, start: 0 }.eval(&expr)
    }
}

struct Variables<'v> {
    variables: &'v Value,
    functions: &'v dyn Scope,
}

impl Scope for Variables<'_> {
    fn lookup(&self, name: &str, steps: &[Traverser], guarded: bool) -> Result<(Value, usize)> {
        self.variables
            .member(name)?
            .map_or_else(|| NoNames.lookup(name, steps, guarded), |value| Ok((value, 0)))
    }

    fn call(&self, function: &str, args: &[Value]) -> Option<Result<Value>> {
        self.functions.call(function, args)
    }
}

/// An evaluator at work in one file.
#[derive(Clone)]
struct Frame<'f> {
    evaluator: Evaluator<'f>,
    source: &'f Source,
    /// Where the attribute starts. Expressions within JSON strings know no better place.
    start: usize,
}

impl Frame<'_> {
    fn with(&self, name: &str, value: Value) -> Self {
        Self { evaluator: self.evaluator.with(name, value), ..*self }
    }

    fn guarded(&self) -> Self {
        Self { evaluator: Evaluator { guarded: true, ..self.evaluator.clone() }, ..*self }
    }

    fn location(&self, expr: &Expr) -> Location {
        self.source.location(expr.span.start.max(self.start))
    }

    fn eval(&self, expr: &Expr) -> Result<Value> {
        let session = self.evaluator.session;
        match session.step(|| self.eval_kind(expr)) {
            Err(error @ Error::Limit(_)) => Err(error),
            Err(error @ Error::Invalid(_)) if self.evaluator.guarded => Err(error),
            Err(error) => {
                let what = if let Kind::Call { name, .. } = &expr.kind { name } else { "invalid" };
                Ok(session.give_up(what, self.location(expr), error))
            }
            value => value,
        }
    }

    fn eval_kind(&self, expr: &Expr) -> Result<Value> {
        match &expr.kind {
            Kind::Literal(value) => Ok(value.clone()),
            Kind::Template(parts) => self.template(parts).map(Value::from),
            Kind::Tuple(items) => items.iter().map(|item| self.eval(item)).collect(),
            Kind::Object(entries) => self.object(entries),
            Kind::Reference(name, steps) => self.reference(name, steps),
            Kind::Traversal(base, steps) => self.traverse(self.eval(base)?, steps),
            Kind::Call { name, args, expand_last } => self.call(name, args, *expand_last, expr),
            Kind::Not(operand) => {
                or_derived("not", &[self.eval(operand)?], |v| Ok((!v[0].bool()?).into()))
            }
            Kind::Negate(operand) => {
                or_derived("minus", &[self.eval(operand)?], |v| Ok((-v[0].number()?).into()))
            }
            Kind::Binary(first, rest) => {
                rest.iter().try_fold(self.eval(first)?, |left, (operator, right)| {
                    self.binary(left, operator, right)
                })
            }
            Kind::Conditional(parts) => self.conditional(parts),
            Kind::For(comprehension) => self.comprehension(comprehension),
        }
    }

    fn object(&self, written: &[(Expr, Expr)]) -> Result<Value> {
        let mut entries = Entries::new();
        for (key, value) in written {
            overwrite(&mut entries, &self.eval(key)?.partial_text()?, self.eval(value)?);
        }
        Ok(entries.into())
    }

    fn reference(&self, name: &str, steps: &[Traverser]) -> Result<Value> {
        let mut bindings = std::iter::successors(self.evaluator.bindings.as_deref(), |binding| {
            binding.outer.as_deref()
        });
        let (value, used) = match bindings.find(|binding| binding.name == name) {
            Some(binding) => (binding.value.clone(), 0),
            None => self.evaluator.scope.lookup(name, steps, self.evaluator.guarded)?,
        };
        self.traverse(value, &steps[used..])
    }

    fn call(&self, name: &str, written: &[Expr], expand_last: bool, call: &Expr) -> Result<Value> {
        let name = name.strip_prefix("core::").unwrap_or(name);
        match (name, written) {
            ("try", _) => return self.first_valid(written),
            ("can", [only]) => return self.is_valid(only),
            _ => {}
        }
        let mut args = written.iter().map(|arg| self.eval(arg)).collect::<Result<Vec<_>>>()?;
        if let Some(last) = args.pop_if(|_| expand_last) {
            match last.list() {
                Err(Error::Unknown) => {
                    return Ok(Value::derived(name, &[args, vec![last]].concat()));
                }
                items => args.extend_from_slice(items?),
            }
        }
        match self.evaluator.scope.call(name, &args) {
            Some(result) => or_derived(name, &args, |_| result),
            None => functions::call(name, &args, &self.evaluator, &self.location(call)),
        }
    }

    /// An unknown keeps its label: `try(aws_eks_cluster.this[0].endpoint, null)` means the endpoint.
    fn first_valid(&self, choices: &[Expr]) -> Result<Value> {
        let mut results = choices.iter().map(|choice| self.guarded().eval(choice));
        results
            .find(|result| !matches!(result, Err(Error::Invalid(_))))
            .unwrap_or_else(|| invalid("no argument of `try` has a value"))
    }

    fn is_valid(&self, expr: &Expr) -> Result<Value> {
        match self.guarded().eval(expr) {
            Err(Error::Invalid(_)) => Ok(false.into()),
            Ok(value) if value.is_known() => Ok(true.into()),
            // Reaching a part that is there cannot fail, however little is known of its content.
            Ok(Value::String(_) | Value::List(_) | Value::Map(_))
                if matches!(expr.kind, Kind::Reference(..)) =>
            {
                Ok(true.into())
            }
            result => Ok(Value::derived("can", &[result?])),
        }
    }
}

/// The result of `operation`, or an unknown named after it if the operands are not known enough.
pub(crate) fn or_derived(
    name: &str,
    operands: &[Value],
    operation: impl FnOnce(&[Value]) -> Result<Value>,
) -> Result<Value> {
    match operation(operands) {
        Err(Error::Unknown) => Ok(Value::derived(name, operands)),
        result => result,
    }
}
