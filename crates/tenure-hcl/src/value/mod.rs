//! Values, any part of which may be unknown.

mod partial;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value as Json;
use tenure_model::unknown::{is_blank, is_known, references, stand_in};

use crate::error::{Error, Result, invalid};
pub(crate) use partial::overwrite;

/// What one value counts for in [`Value::size`], apart from its text.
const NODE_BYTES: usize = 16;
/// Whole numbers up to here are exact.
const MAX_EXACT: f64 = 9_007_199_254_740_992.0;

pub type Entries = BTreeMap<String, Value>;

/// Lists and tuples are one kind here, as are maps and objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(f64),
    /// Text, which may hold [stand-ins](tenure_model::unknown).
    String(Arc<str>),
    List(Arc<Measured<Vec<Value>>>),
    Set(Arc<Measured<Vec<Value>>>),
    /// A key may hold stand-ins. One that is nothing else stands for any number of further entries.
    Map(Arc<Measured<Entries>>),
    /// Any value at all, labelled with the reference that it came from.
    Unknown(Arc<str>),
}

/// A collection with its totals. Values share their parts, so counting later could take for ever.
#[derive(Debug, PartialEq)]
pub struct Measured<T> {
    content: T,
    size: usize,
    depth: usize,
    known: bool,
}

impl<T> Deref for Measured<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}

fn measure<'v>(entries: impl Iterator<Item = (&'v str, &'v Value)>) -> (usize, usize, bool) {
    entries.fold((NODE_BYTES, 1, true), |(size, depth, known), (key, value)| {
        let size = size.saturating_add(key.len()).saturating_add(value.size());
        (size, depth.max(value.depth() + 1), known && is_known(key) && value.is_known())
    })
}

fn measured(content: Vec<Value>) -> Arc<Measured<Vec<Value>>> {
    let (size, depth, known) = measure(content.iter().map(|item| ("", item)));
    Arc::new(Measured { content, size, depth, known })
}

impl Value {
    pub fn unknown(reference: &str) -> Self {
        Self::Unknown(references(&stand_in(reference)).next().unwrap_or_default().into())
    }

    /// A set in Terraform's order. Elements that are not wholly known may yet turn out equal.
    pub fn set(mut items: Vec<Self>) -> Self {
        items.sort_by(Self::set_order);
        items.dedup();
        Self::Set(measured(items))
    }

    fn set_order(&self, other: &Self) -> Ordering {
        let rank = |value: &Self| match value {
            Self::Number(_) => 0,
            Self::String(_) => 1,
            _ => 2,
        };
        match (self, other) {
            (Self::Number(a), Self::Number(b)) => a.total_cmp(b),
            (Self::String(a), Self::String(b)) => a.cmp(b),
            _ if rank(self) != rank(other) => rank(self).cmp(&rank(other)),
            _ => self.to_json().to_string().cmp(&other.to_json().to_string()),
        }
    }

    /// A map with these entries and maybe more, which are unknown and named after `reference`.
    pub fn open(mut entries: Entries, reference: &str) -> Self {
        entries.insert(stand_in(reference), Self::unknown(reference));
        entries.into()
    }

    pub fn object<const N: usize>(entries: [(&str, Self); N]) -> Self {
        entries.into_iter().map(|(key, value)| (key.to_owned(), value)).collect::<Entries>().into()
    }

    fn totals(&self) -> (usize, usize) {
        match self {
            Self::String(text) => (NODE_BYTES + text.len(), 0),
            Self::List(items) | Self::Set(items) => (items.size, items.depth),
            Self::Map(map) => (map.size, map.depth),
            _ => (NODE_BYTES, 0),
        }
    }

    /// Roughly the bytes that it takes written out.
    pub(crate) fn size(&self) -> usize {
        self.totals().0
    }

    pub(crate) fn depth(&self) -> usize {
        self.totals().1
    }

    /// Whether every part is known.
    pub fn is_known(&self) -> bool {
        match self {
            Self::Unknown(_) => false,
            Self::String(text) => is_known(text),
            Self::List(items) | Self::Set(items) => items.known,
            Self::Map(map) => map.known,
            _ => true,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The elements of a list or set; nothing for any other value.
    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) | Self::Set(items) => items,
            _ => &[],
        }
    }

    /// The entries of a map; nothing for any other value.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Self)> {
        self.map().into_iter().flatten()
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.map().ok()?.get(key)
    }

    pub(crate) fn children(&self) -> impl Iterator<Item = &Self> {
        self.items().iter().chain(self.entries().map(|(_, value)| value))
    }

    /// The error for a value that is not the `wanted` kind, or not known to be.
    pub(crate) fn not_a<T>(&self, wanted: &str) -> Result<T> {
        let found = match self {
            Self::Unknown(_) => return Err(Error::Unknown),
            Self::String(text) if is_blank(text) => return Err(Error::Unknown),
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
        };
        invalid(format!("expected {wanted}, found {found}"))
    }

    /// As a string, with stand-ins for what is not known.
    pub fn partial_text(&self) -> Result<Arc<str>> {
        match self {
            Self::String(text) => Ok(text.clone()),
            Self::Unknown(label) => Ok(stand_in(label).into()),
            Self::Bool(flag) => Ok(flag.to_string().into()),
            Self::Number(number) => Ok((number + 0.0).to_string().into()),
            _ => self.not_a("a string"),
        }
    }

    pub fn text(&self) -> Result<Arc<str>> {
        self.partial_text()
            .and_then(|text| if is_known(&text) { Ok(text) } else { Err(Error::Unknown) })
    }

    pub fn number(&self) -> Result<f64> {
        match self {
            Self::Number(number) => Ok(*number),
            Self::String(_) => match self.text()?.parse::<f64>() {
                Ok(number) if number.is_finite() => Ok(number),
                _ => self.not_a("a number"),
            },
            _ => self.not_a("a number"),
        }
    }

    pub fn integer(&self) -> Result<i64> {
        let number = self.number()?;
        if number.fract() == 0.0 { Ok(number as i64) } else { invalid("expected a whole number") }
    }

    pub fn bool(&self) -> Result<bool> {
        match self {
            Self::Bool(flag) => Ok(*flag),
            Self::String(_) => match &*self.text()? {
                "true" | "1" => Ok(true),
                "false" | "0" => Ok(false),
                _ => self.not_a("a bool"),
            },
            _ => self.not_a("a bool"),
        }
    }

    /// The elements of a list or set whose length and order are known.
    pub fn list(&self) -> Result<&[Self]> {
        match self {
            Self::Set(items) if !items.known && items.len() > 1 => Err(Error::Unknown),
            Self::List(items) | Self::Set(items) => Ok(items),
            _ => self.not_a("a list"),
        }
    }

    pub fn map(&self) -> Result<&Entries> {
        match self {
            Self::Map(map) => Ok(map),
            _ => self.not_a("a map"),
        }
    }

    /// The entries of a map whose keys are all known.
    pub(crate) fn closed_map(&self) -> Result<&Entries> {
        let map = self.map()?;
        if self.is_known() || map.keys().all(|key| is_known(key)) {
            Ok(map)
        } else {
            Err(Error::Unknown)
        }
    }

    /// The keys and values that a loop meets, as far as they are known.
    pub fn pairs(&self) -> Result<Vec<(Self, Self)>> {
        Ok(match self {
            Self::List(items) => {
                items.iter().enumerate().map(|(at, item)| (at.into(), item.clone())).collect()
            }
            Self::Set(items) => items.iter().map(|item| (item.clone(), item.clone())).collect(),
            Self::Map(map) => {
                map.iter().map(|(key, value)| (key.as_str().into(), value.clone())).collect()
            }
            _ => return self.not_a("a collection"),
        })
    }

    /// Unknowns become stand-ins.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => Json::from(*flag),
            Self::Number(number) if number.fract() == 0.0 && number.abs() <= MAX_EXACT => {
                Json::from(*number as i64)
            }
            Self::Number(number) => Json::from(*number),
            Self::String(text) => Json::from(&**text),
            Self::List(items) | Self::Set(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => {
                map.iter().map(|(key, value)| (key.clone(), value.to_json())).collect()
            }
            Self::Unknown(label) => Json::from(stand_in(label)),
        }
    }
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        match json {
            Json::Null => Self::Null,
            Json::Bool(flag) => Self::Bool(*flag),
            Json::Number(number) => Self::Number(number.as_f64().unwrap_or_default()),
            Json::String(text) => match references(text).next() {
                Some(label) if stand_in(label) == *text => Self::Unknown(label.into()),
                _ => text.as_str().into(),
            },
            Json::Array(items) => items.iter().map(Self::from).collect(),
            Json::Object(map) => map
                .iter()
                .map(|(key, value)| (key.clone(), value.into()))
                .collect::<Entries>()
                .into(),
        }
    }
}

impl From<Entries> for Value {
    fn from(content: Entries) -> Self {
        let (size, depth, known) =
            measure(content.iter().map(|(key, value)| (key.as_str(), value)));
        Self::Map(Arc::new(Measured { content, size, depth, known }))
    }
}

impl<T: Into<Value>> FromIterator<T> for Value {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(measured(items.into_iter().map(Into::into).collect()))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<usize> for Value {
    fn from(number: usize) -> Self {
        Self::Number(number as f64)
    }
}
