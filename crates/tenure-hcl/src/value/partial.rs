//! What follows from values that are only partly known.

use std::hash::{DefaultHasher, Hash, Hasher};

use tenure_model::unknown::{is_blank, is_known, may_equal, references};

use super::{Entries, Value};
use crate::error::{Error, Result};

/// The longest stretch of references in the label of a derived unknown.
const MAX_LABEL_CHARS: usize = 240;

impl Value {
    /// The unknown result of `operation`, such as `base64decode(x.y)`. Known operands may be secret,
    /// so they only add a short digest, which keeps different results apart.
    pub(crate) fn derived(operation: &str, operands: &[Self]) -> Self {
        let mut labels = Vec::new();
        operands.iter().for_each(|operand| operand.collect_labels(&mut labels));
        let labels: String = labels.join("_").chars().take(MAX_LABEL_CHARS).collect();
        if matches!(operands, [Self::Unknown(only)] if **only == labels) {
            return Self::unknown(&format!("{operation}({labels})"));
        }
        let mut digest = DefaultHasher::new();
        operands.iter().for_each(|operand| operand.digest(&mut digest));
        Self::unknown(&format!("{operation}({labels})_{:04x}", digest.finish() as u16))
    }

    fn collect_labels<'v>(&'v self, labels: &mut Vec<&'v str>) {
        if labels.len() > 8 || self.is_known() {
            return;
        }
        let own: Vec<_> = match self {
            Self::Unknown(label) => vec![&**label],
            Self::String(text) => references(text).collect(),
            Self::Map(map) => map.keys().flat_map(|key| references(key)).collect(),
            _ => Vec::new(),
        };
        for label in own.into_iter().take(8) {
            if !labels.contains(&label) {
                labels.push(label);
            }
        }
        self.children().for_each(|child| child.collect_labels(labels));
    }

    fn digest(&self, hasher: &mut DefaultHasher) {
        (self.size(), self.partial_text().ok()).hash(hasher);
        if self.size() < 4096 {
            self.children().for_each(|child| child.digest(hasher));
        }
    }

    /// The entry under `key`, or `None` if there is certainly no such entry.
    pub fn member(&self, key: &str) -> Result<Option<Self>> {
        if let Self::Unknown(label) = self {
            return Ok(Some(Self::unknown(&format!("{label}.{key}"))));
        }
        let map = self.map()?;
        if !is_known(key) {
            return if map.keys().any(|other| may_equal(other, key)) {
                Err(Error::Unknown)
            } else {
                Ok(None)
            };
        }
        if map.contains_key(key) || self.is_known() {
            return Ok(map.get(key).cloned());
        }
        match map.iter().find(|(other, _)| !is_known(other) && may_equal(other, key)) {
            Some((other, rest @ Self::Unknown(_))) if is_blank(other) => rest.member(key),
            Some(_) => Err(Error::Unknown),
            None => Ok(None),
        }
    }

    /// Terraform's `==`; `None` if that depends on what is unknown.
    pub(crate) fn equals(&self, other: &Self) -> Option<bool> {
        let all = |pairs: &mut dyn Iterator<Item = (&Self, &Self)>| {
            let results: Vec<_> = pairs.map(|(a, b)| a.equals(b)).collect();
            if results.contains(&Some(false)) {
                Some(false)
            } else {
                (!results.contains(&None)).then_some(true)
            }
        };
        match (self, other) {
            _ if self.is_known() && other.is_known() => Some(self == other),
            (Self::Unknown(_), _) | (_, Self::Unknown(_)) | (Self::Set(_), Self::Set(_)) => None,
            (Self::String(a), Self::String(b)) => (!may_equal(a, b)).then_some(false),
            (Self::List(a), Self::List(b)) if a.len() == b.len() => {
                all(&mut a.iter().zip(b.iter()))
            }
            (Self::Map(_), Self::Map(_)) => {
                let (a, b) = (self.closed_map().ok()?, other.closed_map().ok()?);
                if a.keys().eq(b.keys()) {
                    all(&mut a.values().zip(b.values()))
                } else {
                    Some(false)
                }
            }
            _ => Some(false),
        }
    }

    /// What is known of a value that is `self` or `other`, as the unknown `condition` decides.
    pub(crate) fn either(&self, other: &Self, condition: &Self) -> Self {
        match (self, other) {
            _ if self == other => self.clone(),
            (Self::List(a), Self::List(b)) if a.len() == b.len() => {
                a.iter().zip(b.iter()).map(|(a, b)| a.either(b, condition)).collect()
            }
            (Self::Map(a), Self::Map(b)) if a.keys().eq(b.keys()) => {
                let entries = a
                    .iter()
                    .zip(b.values())
                    .map(|((key, a), b)| (key.clone(), a.either(b, condition)));
                entries.collect::<Entries>().into()
            }
            _ => Self::derived("if", &[condition.clone(), self.clone(), other.clone()]),
        }
    }
}

/// Adds an entry that wins over earlier ones. A key that is not known may be any that it could equal.
pub(crate) fn overwrite(entries: &mut Entries, key: &str, value: Value) {
    if !is_known(key) {
        for (_, earlier) in entries.iter_mut().filter(|(other, _)| may_equal(other, key)) {
            *earlier = earlier.either(&value, &key.into());
        }
    }
    entries.insert(key.to_owned(), value);
}
