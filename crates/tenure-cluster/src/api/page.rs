//! Cuts one page of a list into its items as it arrives, so that no page is ever held whole.

use serde::Deserialize;
use serde::de::{DeserializeOwned, Error as _, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error};

use crate::{Cause, ClusterError};

/// How much is gathered before it is cut.
const BATCH_BYTES: usize = 128 << 10;

pub(super) type Items = Vec<Box<RawValue>>;

#[derive(Default)]
pub(super) struct Page {
    uncut: Vec<u8>,
    /// What the last cut left over: the start of an item.
    left: usize,
    place: Place,
    kind: Option<String>,
    metadata: Option<Continuation>,
}

#[derive(Deserialize)]
struct Continuation {
    #[serde(rename = "continue")]
    token: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Start,
    Members,
    Items,
    End,
}

/// Why a step could not be taken.
enum Stop {
    Hungry,
    Malformed(Error),
}

impl Page {
    /// Takes more of the answer, and gives the items that are ready.
    pub(super) fn push(&mut self, bytes: &[u8]) -> Result<Items, ClusterError> {
        self.uncut.extend_from_slice(bytes);
        // Waiting for twice the leftover keeps a huge item from being scanned again and again.
        if self.uncut.len() < BATCH_BYTES.max(2 * self.left) { Ok(Vec::new()) } else { self.cut() }
    }

    /// Gives the last items, and the next page's token, which is empty after the last page.
    pub(super) fn finish(mut self) -> Result<(Items, String), ClusterError> {
        let items = self.cut()?;
        let fault = match (self.place, self.kind.as_deref(), self.metadata) {
            (Place::End, Some("Status"), _) => "is not a list",
            (Place::End, Some(_), Some(Continuation { token })) => {
                return Ok((items, token.unwrap_or_default()));
            }
            (Place::End, ..) => "is not the JSON that was expected",
            _ => "is cut short",
        };
        Err(ClusterError::new(Cause::Server, format!("the server's answer {fault}")))
    }

    fn cut(&mut self) -> Result<Items, ClusterError> {
        let (mut uncut, mut items) = (std::mem::take(&mut self.uncut), Vec::new());
        let mut rest = uncut.as_slice();
        loop {
            let mut after = rest;
            match self.step(&mut after, &mut items) {
                Ok(()) => rest = after,
                Err(Stop::Hungry) => break,
                Err(Stop::Malformed(error)) => return Err(ClusterError::unreadable(&error)),
            }
        }
        self.left = rest.len();
        uncut.drain(..uncut.len() - self.left);
        self.uncut = uncut;
        Ok(items)
    }

    /// Takes one bracket, comma, member or item. A step that fails has changed nothing.
    fn step(&mut self, text: &mut &[u8], items: &mut Items) -> Result<(), Stop> {
        let whole = *text;
        match (self.place, sign(text)?) {
            (Place::Start, b'{') | (Place::Items, b']') => self.place = Place::Members,
            (Place::Members, b'}') => self.place = Place::End,
            (Place::Members | Place::Items, b',') => {}
            (Place::Items, _) => {
                *text = whole;
                items.push(value(text)?);
            }
            (Place::Members, _) => {
                *text = whole;
                self.member(text)?;
            }
            (Place::Start | Place::End, _) => return Err(unexpected()),
        }
        Ok(())
    }

    fn member(&mut self, text: &mut &[u8]) -> Result<(), Stop> {
        let key: String = value(text)?;
        if sign(text)? != b':' {
            return Err(unexpected());
        }
        match key.as_str() {
            "kind" => self.kind = Some(value(text)?),
            "metadata" => self.metadata = Some(value(text)?),
            "items" if text.trim_ascii_start().starts_with(b"[") => {
                sign(text)?;
                self.place = Place::Items;
            }
            "items" => value::<()>(text)?,
            _ => drop(value::<IgnoredAny>(text)?),
        }
        Ok(())
    }
}

fn sign(text: &mut &[u8]) -> Result<u8, Stop> {
    let (&first, rest) = text.trim_ascii_start().split_first().ok_or(Stop::Hungry)?;
    *text = rest;
    Ok(first)
}

fn value<T: DeserializeOwned>(text: &mut &[u8]) -> Result<T, Stop> {
    let mut values = Deserializer::from_slice(text).into_iter();
    let value = values.next().ok_or(Stop::Hungry)?;
    // A number that is cut off can pass for whole or for invalid, so what reaches the end waits.
    let reaches_end = |error: &Error| error.is_eof() || text.last().is_some_and(is_in_number);
    match value {
        Ok(value) if values.byte_offset() < text.len() => {
            *text = &text[values.byte_offset()..];
            Ok(value)
        }
        Err(error) if !reaches_end(&error) => Err(Stop::Malformed(error)),
        _ => Err(Stop::Hungry),
    }
}

fn is_in_number(byte: &u8) -> bool {
    b"+-.eE".contains(byte)
}

fn unexpected() -> Stop {
    Stop::Malformed(Error::custom("not a list"))
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: [&str; 2] =
        [r#"{"a":"]},\"\u00e9é\ud83d\ude00","n":[-1.5e+3,10,true,null]}"#, r#"{"items":[{}]}"#];

    /// Cuts after the first part, however short it is.
    fn read(first: &[u8], second: &[u8]) -> Result<(Vec<String>, String), ClusterError> {
        let mut page = Page::default();
        let mut items = page.push(first)?;
        items.extend(page.cut()?);
        items.extend(page.push(second)?);
        let (last, token) = page.finish()?;
        Ok((items.iter().chain(&last).map(|item| item.get().to_owned()).collect(), token))
    }

    #[test]
    fn a_page_may_break_off_at_any_byte_and_is_whole_only_at_its_last() {
        let [a, b] = ITEMS;
        let head = r#""kind":"L","metadata":{"continue":"\u00e9é","remainingItemCount":12}"#;
        for page in [
            format!(r#"{{{head},"items":[{a},{b}]}}"#),
            format!("{{ \"size\" : 120,\n \"items\" : [ {a} ,\n {b} ] , {head} }}"),
        ] {
            for at in 0..page.len() {
                let (first, second) = page.as_bytes().split_at(at);
                let (items, token) = read(first, second).unwrap();
                assert_eq!((items, &*token), (ITEMS.map(String::from).into(), "éé"), "at {at}");
                assert!(read(first, b"").unwrap_err().message.contains("cut short"), "at {at}");
            }
        }
    }

    #[test]
    fn only_a_list_is_a_page() {
        let fault = |text: &str| read(text.as_bytes(), b"").unwrap_err().message;
        assert!(read(br#"{"kind":"L","metadata":{},"items":null}"#, b"\n").unwrap().0.is_empty());
        assert!(fault(r#"{"kind":"Status","metadata":{}}"#).contains("not a list"));
        for text in ["<html>", r#"{"items":[]}"#, r#"{"kind":"L","metadata":{},"items":{}}"#] {
            assert!(fault(text).contains("not the JSON"), "{text}");
        }
        assert!(fault(r#"{"kind":"L","metadata":{}} {"#).contains("not the JSON"));
    }
}
