//! A list in JSON, whose members may come in any order.

use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Error};

use super::{Format, Stop};
use crate::{Cause, ClusterError, Result};

#[derive(Default)]
pub(in crate::api) struct Json {
    place: Place,
    kind: Option<String>,
    metadata: Option<Continuation>,
}

#[derive(Deserialize)]
struct Continuation {
    #[serde(rename = "continue")]
    token: Option<String>,
}

#[derive(Clone, Copy, Default)]
enum Place {
    #[default]
    Start,
    Members,
    Items,
    End,
}

impl Format for Json {
    type Item = Box<RawValue>;

    /// Takes one bracket, comma, member or item.
    fn step(&mut self, text: &mut &[u8], items: &mut Vec<Self::Item>) -> Result<(), Stop> {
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
            (Place::Start | Place::End, _) => return Err(Stop::Malformed),
        }
        Ok(())
    }

    fn token(self) -> Result<String> {
        match (self.place, self.kind.as_deref(), self.metadata) {
            (Place::End, Some("Status"), _) => {
                Err(ClusterError::new(Cause::Server, "the server's answer is not a list"))
            }
            (Place::End, Some(_), Some(Continuation { token })) => Ok(token.unwrap_or_default()),
            (Place::End, ..) => Err(ClusterError::unexpected()),
            _ => Err(ClusterError::cut_short()),
        }
    }
}

impl Json {
    fn member(&mut self, text: &mut &[u8]) -> Result<(), Stop> {
        let key: String = value(text)?;
        if sign(text)? != b':' {
            return Err(Stop::Malformed);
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
        Err(error) if !reaches_end(&error) => Err(Stop::Malformed),
        _ => Err(Stop::Hungry),
    }
}

fn is_in_number(byte: &u8) -> bool {
    b"+-.eE".contains(byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    const ITEMS: [&str; 2] =
        [r#"{"a":"]},\"\u00e9é\ud83d\ude00","n":[-1.5e+3,10,true,null]}"#, r#"{"items":[{}]}"#];

    fn read(first: &[u8], second: &[u8]) -> Result<(Vec<String>, String)> {
        let (items, token) = super::super::Page::<Json>::read(first, second)?;
        Ok((items.iter().map(|item| item.get().to_owned()).collect(), token))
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
            assert!(fault(text).contains("expected"), "{text}");
        }
        assert!(fault(r#"{"kind":"L","metadata":{}} {"#).contains("expected"));
    }
}
