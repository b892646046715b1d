//! JSON as expressions that remember where they were written.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Expr, Kind, MAX_NESTING, Parsed, Source};
use crate::Value;

pub(super) fn parse(source: &Arc<Source>, templates: bool) -> Parsed<Expr> {
    let reader = Reader { source, templates };
    let root: &RawValue =
        serde_json::from_str(&source.text).map_err(|error| reader.malformed(0, &error))?;
    reader.expression(root, 0)
}

struct Reader<'s> {
    source: &'s Arc<Source>,
    templates: bool,
}

impl Reader<'_> {
    fn malformed(&self, start: usize, error: &serde_json::Error) -> super::ParseError {
        let mut malformed = self.source.error(start, "not valid JSON");
        malformed.line += error.line().saturating_sub(1) as u32;
        malformed
    }

    fn expression(&self, raw: &RawValue, depth: usize) -> Parsed<Expr> {
        let text = raw.get();
        let start = text.as_ptr().addr() - self.source.text.as_ptr().addr();
        let span = start..start + text.len();
        let malformed = |error| self.malformed(start, &error);
        if depth > MAX_NESTING {
            return Err(self
                .source
                .error(start, format!("nested more than {MAX_NESTING} levels deep")));
        }
        let kind = if text.starts_with('[') {
            let items: Vec<&RawValue> = serde_json::from_str(text).map_err(malformed)?;
            Kind::Tuple(
                items.iter().map(|item| self.expression(item, depth + 1)).collect::<Parsed<_>>()?,
            )
        } else if text.starts_with('{') {
            let entries: BTreeMap<String, &RawValue> =
                serde_json::from_str(text).map_err(malformed)?;
            let entries = entries.iter().map(|(key, value)| {
                let value = self.expression(value, depth + 1)?;
                let span = self.key_before(value.span.start);
                Ok((Expr { kind: self.string(key, span.start)?, span }, value))
            });
            Kind::Object(entries.collect::<Parsed<_>>()?)
        } else {
            match serde_json::from_str(text).map_err(malformed)? {
                serde_json::Value::String(text) => self.string(&text, start)?,
                scalar => Kind::Literal(Value::from(&scalar)),
            }
        };
        Ok(Expr { kind, span })
    }

    fn key_before(&self, value: usize) -> Range<usize> {
        let mut quotes = self.source.text[..value].rmatch_indices('"').map(|(at, _)| at);
        let end = quotes.next().map_or(value, |at| at + 1);
        quotes.next().unwrap_or(end)..end
    }

    fn string(&self, text: &str, start: usize) -> Parsed<Kind> {
        if !self.templates || !text.contains('{') {
            return Ok(Kind::Literal(text.into()));
        }
        let template = Source::new(self.source.path.clone(), text.to_owned()).template();
        template.map(|expr| expr.kind).map_err(|error| self.source.error(start, error.message))
    }
}
