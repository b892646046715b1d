//! A position in a file, and the smallest pieces of syntax.

use std::sync::Arc;

use super::{MAX_NESTING, Parsed, Source};

pub(super) struct Cursor<'s> {
    pub(super) source: &'s Arc<Source>,
    pub(super) at: usize,
    /// Inside brackets a line break is just space; elsewhere it ends the expression.
    in_brackets: bool,
    depth: usize,
}

impl<'s> Cursor<'s> {
    pub(super) fn new(source: &'s Arc<Source>) -> Self {
        let at = if source.text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
        Self { source, at, in_brackets: false, depth: 0 }
    }

    /// Runs `parse`, which must use up the text.
    pub(super) fn whole<T>(mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let parsed = parse(&mut self)?;
        self.skip_lines();
        if self.rest().is_empty() { Ok(parsed) } else { self.fail("unexpected text") }
    }

    pub(super) fn fail<T>(&self, message: impl Into<String>) -> Parsed<T> {
        Err(self.source.error(self.at, message))
    }

    pub(super) fn rest(&self) -> &'s str {
        &self.source.text[self.at..]
    }

    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == MAX_NESTING {
            return self.fail(format!("nested more than {MAX_NESTING} levels deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn bracketed<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.with_brackets(true, parse)
    }

    pub(super) fn with_brackets<T>(
        &mut self,
        inside: bool,
        parse: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.in_brackets, inside);
        let parsed = parse(self);
        self.in_brackets = outer;
        parsed
    }

    /// Passes space and comments.
    pub(super) fn skip(&mut self) {
        loop {
            let rest = self.rest();
            self.at += match rest.as_bytes() {
                [b' ' | b'\t' | b'\r', ..] => 1,
                [b'\n', ..] if self.in_brackets => 1,
                [b'#', ..] | [b'/', b'/', ..] => rest.find('\n').unwrap_or(rest.len()),
                [b'/', b'*', ..] => match rest[2..].find("*/") {
                    Some(length) => length + 4,
                    None => return,
                },
                _ => return,
            };
        }
    }

    pub(super) fn skip_lines(&mut self) {
        self.with_brackets(true, Self::skip);
    }

    /// Passes `token` if it is right here.
    pub(super) fn eat_here(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
        found
    }

    /// The text after any space, without moving.
    pub(super) fn ahead(&mut self) -> &'s str {
        let start = self.at;
        self.skip();
        let rest = self.rest();
        self.at = start;
        rest
    }

    /// Passes `token` if it comes next.
    pub(super) fn eat(&mut self, token: &str) -> bool {
        self.ahead().starts_with(token) && {
            self.skip();
            self.eat_here(token)
        }
    }

    pub(super) fn expect(&mut self, token: &str) -> Parsed<()> {
        self.skip();
        if self.eat_here(token) { Ok(()) } else { self.fail(format!("expected `{token}`")) }
    }

    pub(super) fn eat_keyword(&mut self, keyword: &str) -> bool {
        leading_name(self.ahead()) == keyword && self.eat(keyword)
    }

    pub(super) fn name(&mut self) -> Parsed<&'s str> {
        self.skip();
        let name = leading_name(self.rest());
        self.at += name.len();
        if name.is_empty() { self.fail("expected a name") } else { Ok(name) }
    }
}

/// The identifier that `text` starts with, or `""`.
pub(super) fn leading_name(text: &str) -> &str {
    if !text.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return "";
    }
    let end = text.find(|c: char| !c.is_alphanumeric() && c != '_' && c != '-');
    &text[..end.unwrap_or(text.len())]
}
