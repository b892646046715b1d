//! Type constraints, and conversion to them.

use tenure_model::unknown::is_known;

use crate::error::{Error, Result, invalid};
use crate::syntax::{Expr, Kind};
use crate::{Entries, Value};

#[derive(Clone, Debug, Default)]
pub enum Type {
    #[default]
    Any,
    String,
    Number,
    Bool,
    List(Box<Type>),
    Set(Box<Type>),
    Map(Box<Type>),
    Tuple(Vec<Type>),
    /// Each attribute's name, type and, if it is optional, default.
    Object(Vec<(String, Type, Option<Value>)>),
}

impl Type {
    /// Reads a constraint such as `list(string)`; whatever is not understood allows any value.
    pub fn parse(expr: &Expr, evaluate: &dyn Fn(&Expr) -> Value) -> Self {
        let expr = expr.unquoted();
        let (name, argument) = match &expr.kind {
            Kind::Reference(name, _) => (name.as_str(), None),
            Kind::Call { name, args, .. } => (name.as_str(), args.first()),
            _ => return Self::Any,
        };
        let element = || Box::new(argument.map_or(Self::Any, |inner| Self::parse(inner, evaluate)));
        match (name, argument.map(|argument| &argument.kind)) {
            ("string", _) => Self::String,
            ("number", _) => Self::Number,
            ("bool", _) => Self::Bool,
            ("list", _) => Self::List(element()),
            ("set", _) => Self::Set(element()),
            ("map", _) => Self::Map(element()),
            ("optional", _) => *element(),
            ("tuple", Some(Kind::Tuple(items))) => {
                Self::Tuple(items.iter().map(|item| Self::parse(item, evaluate)).collect())
            }
            ("object", Some(Kind::Object(fields))) => {
                let fields = fields.iter().filter_map(|(name, field)| {
                    let default = match &field.kind {
                        Kind::Call { name, args, .. } if name == "optional" => {
                            Some(args.get(1).map(evaluate).unwrap_or_default())
                        }
                        _ => None,
                    };
                    Some((name.as_text()?.to_owned(), Self::parse(field, evaluate), default))
                });
                Self::Object(fields.collect())
            }
            _ => Self::Any,
        }
    }

    /// Whether `--var` gives this type as bare text rather than as an expression.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }

    pub fn convert(&self, value: &Value) -> Result<Value> {
        match self.convert_known(value) {
            Err(Error::Unknown) if matches!(value, Value::Unknown(_)) => Ok(value.clone()),
            Err(Error::Unknown) => Ok(Value::derived("convert", std::slice::from_ref(value))),
            result => result,
        }
    }

    fn convert_known(&self, value: &Value) -> Result<Value> {
        let each = |element: &Self, items: &[Value]| {
            items.iter().map(|item| element.convert(item)).collect::<Result<Vec<_>>>().map(unify)
        };
        Ok(match (self, value) {
            (Self::Any, _) | (_, Value::Null | Value::Unknown(_)) => value.clone(),
            (Self::String, _) => Value::String(value.partial_text()?),
            (Self::Number, _) => value.number()?.into(),
            (Self::Bool, _) => value.bool()?.into(),
            (Self::List(element), _) => each(element, value.list()?)?.into_iter().collect(),
            (Self::Set(element), Value::Set(items)) => Value::set(each(element, items)?),
            (Self::Set(element), _) => Value::set(each(element, value.list()?)?),
            (Self::Map(element), _) => {
                let map = value.map()?;
                let values = each(element, &map.values().cloned().collect::<Vec<_>>())?;
                map.keys().cloned().zip(values).collect::<Entries>().into()
            }
            (Self::Tuple(types), _) if types.len() == value.list()?.len() => types
                .iter()
                .zip(value.items())
                .map(|(of, item)| of.convert(item))
                .collect::<Result<_>>()?,
            (Self::Tuple(types), _) => {
                return invalid(format!("expected {} elements", types.len()));
            }
            (Self::Object(fields), _) => {
                let entries = fields.iter().map(|(name, of, default)| {
                    let field = match (value.member(name)?, default) {
                        (None | Some(Value::Null), Some(default)) => default.clone(),
                        (Some(given), _) => given,
                        (None, None) => {
                            return invalid(format!("the attribute `{name}` is required"));
                        }
                    };
                    Ok((name.clone(), of.convert(&field)?))
                });
                entries.collect::<Result<Entries>>()?.into()
            }
        })
    }
}

/// The elements of one collection share a type: beside a string, numbers and bools become strings.
pub(crate) fn unify(items: Vec<Value>) -> Vec<Value> {
    if !items.iter().any(|item| matches!(item, Value::String(_))) {
        return items;
    }
    let as_text = |item: Value| {
        item.partial_text().ok().filter(|text| is_known(text)).map_or(item, Value::String)
    };
    items.into_iter().map(as_text).collect()
}
