//! `for` expressions.

use std::collections::BTreeMap;

use tenure_model::unknown::{is_blank, is_known};

use super::{Frame, or_derived};
use crate::error::{Error, Result, invalid};
use crate::session::check_size;
use crate::syntax::{For, Loop};
use crate::{Entries, Value};

impl<'f> Frame<'f> {
    /// A frame for each round of a loop whose length and order are known.
    pub(super) fn rounds(&self, over: &Loop, collection: &Value) -> Result<Vec<Frame<'f>>> {
        match collection {
            Value::Map(_) => drop(collection.closed_map()?),
            _ => drop(collection.list()?),
        }
        let pairs = collection.pairs()?;
        self.evaluator.session.spend(pairs.len())?;
        Ok(pairs.into_iter().map(|(key, value)| self.round(over, key, value)).collect())
    }

    fn round(&self, over: &Loop, key: Value, value: Value) -> Self {
        let frame = self.with(&over.value, value);
        over.key.as_ref().map_or_else(|| frame.clone(), |name| frame.with(name, key))
    }

    pub(super) fn comprehension(&self, written: &For) -> Result<Value> {
        let collection = self.eval(&written.over.collection)?;
        // The place tells two loops over one unknown collection apart.
        let operands = [collection, written.value.span.start.into()];
        let mut doubt = None;
        let result = match &written.key {
            Some(_) if !written.grouped => self.for_object(written, &operands[0]),
            Some(_) => self.for_groups(written, &operands[0], &mut doubt),
            None => self
                .kept(written, &operands[0], &mut doubt)
                .map(|kept| kept.into_iter().map(|(_, value)| value).collect()),
        };
        or_derived("for", &[operands.as_slice(), doubt.as_slice()].concat(), |_| result)
    }

    /// The rounds that pass the filter, with their values. An unknown filter is left in `doubt`.
    fn kept(
        &self,
        written: &For,
        collection: &Value,
        doubt: &mut Option<Value>,
    ) -> Result<Vec<(Self, Value)>> {
        let (mut kept, mut size) = (Vec::new(), 0);
        for round in self.rounds(&written.over, collection)? {
            let passes = round.passes(written)?;
            if passes.bool().inspect_err(|_| *doubt = Some(passes.clone()))? {
                let value = round.eval(&written.value)?;
                size += value.size();
                check_size(size)?;
                kept.push((round, value));
            }
        }
        Ok(kept)
    }

    fn passes(&self, written: &For) -> Result<Value> {
        written.filter.as_ref().map_or(Ok(true.into()), |filter| self.eval(filter))
    }

    fn key(&self, written: &For) -> Result<Value> {
        written.key.as_ref().map_or(Ok(Value::Null), |key| self.eval(key))
    }

    fn for_groups(
        &self,
        written: &For,
        collection: &Value,
        doubt: &mut Option<Value>,
    ) -> Result<Value> {
        let mut groups = BTreeMap::<String, Vec<Value>>::new();
        for (round, value) in self.kept(written, collection, doubt)? {
            let key = round.key(written)?;
            groups
                .entry(key.text().inspect_err(|_| *doubt = Some(key.clone()))?.to_string())
                .or_default()
                .push(value);
        }
        Ok(groups
            .into_iter()
            .map(|(key, values)| (key, Value::from_iter(values)))
            .collect::<Entries>()
            .into())
    }

    /// Keys cannot repeat, so the entries that are certain stay known beside those that are not.
    fn for_object(&self, written: &For, collection: &Value) -> Result<Value> {
        let (mut entries, mut doubts, mut size) = (Entries::new(), Vec::new(), 0);
        let pairs = collection.pairs()?;
        self.evaluator.session.spend(pairs.len())?;
        for (key, value) in pairs {
            if matches!(&key, Value::String(key) if is_blank(key)) && collection.map().is_ok() {
                doubts.push(key);
                continue;
            }
            let round = self.round(&written.over, key, value);
            let passes = round.passes(written)?;
            match passes.bool() {
                Ok(false) => {}
                Ok(true) => {
                    let (key, value) =
                        (round.key(written)?.partial_text()?, round.eval(&written.value)?);
                    size += key.len() + value.size();
                    check_size(size)?;
                    if entries.insert(key.to_string(), value).is_some() && is_known(&key) {
                        return invalid("two rounds of a `for` give the same key");
                    }
                }
                Err(Error::Unknown) => doubts.push(passes),
                Err(error) => return Err(error),
            }
        }
        if !doubts.is_empty() {
            doubts.push(written.value.span.start.into());
            let rest = Value::derived("for", &doubts);
            entries.insert(rest.partial_text()?.to_string(), rest);
        }
        Ok(entries.into())
    }
}
