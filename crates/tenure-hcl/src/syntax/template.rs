//! Quoted strings, heredocs and template files.

use super::cursor::Cursor;
use super::{Expr, Kind, Loop, Parsed, Part};

#[derive(Clone, Copy, PartialEq)]
enum End<'s> {
    Quote,
    Line(&'s str),
    File,
}

enum Token {
    /// At most one line: `~` and a heredoc's indentation work line by line.
    Text(String),
    Interpolation(Expr),
    If(Expr),
    For(Loop),
    /// `else`, `endif` or `endfor`.
    Close(&'static str),
}

impl Cursor<'_> {
    /// What follows an opening quote.
    pub(super) fn quoted(&mut self) -> Parsed<Expr> {
        let start = self.at;
        let tokens = self.tokens(End::Quote)?;
        self.assemble(start, tokens)
    }

    /// What follows `<<`.
    pub(super) fn heredoc(&mut self) -> Parsed<Expr> {
        let (start, indented) = (self.at, self.eat_here("-"));
        let marker = self.name()?;
        self.with_brackets(false, |cursor| cursor.expect("\n"))?;
        let mut tokens = self.tokens(End::Line(marker))?;
        if indented {
            unindent(&mut tokens);
        }
        self.assemble(start, tokens)
    }

    pub(super) fn bare_template(&mut self) -> Parsed<Expr> {
        let tokens = self.tokens(End::File)?;
        self.assemble(0, tokens)
    }

    fn tokens(&mut self, end: End) -> Parsed<Vec<Token>> {
        let (mut tokens, mut strip_next) = (Vec::new(), false);
        let start = self.at;
        while !self.eat_end(end) {
            if self.rest().is_empty() {
                return Err(self.source.error(start.saturating_sub(1), "a string is never closed"));
            }
            let is_directive = self.eat_here("%{");
            if !is_directive && !self.eat_here("${") {
                let text = self.text(end)?;
                let strip = std::mem::take(&mut strip_next);
                tokens.push(Token::Text(if strip { text.trim_start().to_owned() } else { text }));
                continue;
            }
            if let (true, Some(Token::Text(before))) = (self.eat_here("~"), tokens.last_mut()) {
                before.truncate(before.trim_end().len());
            }
            self.bracketed(|cursor| {
                tokens.push(if is_directive {
                    cursor.directive()?
                } else {
                    Token::Interpolation(cursor.expression()?)
                });
                strip_next = cursor.eat("~");
                cursor.expect("}")
            })?;
        }
        Ok(tokens)
    }

    fn eat_end(&mut self, end: End) -> bool {
        match end {
            End::Quote => self.eat_here("\""),
            End::File => self.rest().is_empty(),
            End::Line(marker) => {
                let at_line_start = self.source.text[..self.at].ends_with('\n');
                let line = at_line_start.then(|| self.rest().lines().next()).flatten();
                line.is_some_and(|line| line.trim() == marker && self.eat_here(line))
            }
        }
    }

    fn text(&mut self, end: End) -> Parsed<String> {
        let mut text = String::new();
        loop {
            let rest = self.rest();
            let plain = rest.find(['$', '%', '"', '\\', '\r', '\n']).unwrap_or(rest.len());
            text.push_str(&rest[..plain]);
            self.at += plain;
            match (self.rest().as_bytes(), end) {
                ([] | [b'$' | b'%', b'{', ..], _) | ([b'"', ..], End::Quote) => return Ok(text),
                ([b'\n', ..], End::Quote) => return self.fail("a string is never closed"),
                ([b'\\', ..], End::Quote) => text.push(self.escape()?),
                ([b'\r', b'\n', ..], _) => self.at += 1,
                ([b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..], _) => {
                    text.push_str(&self.rest()[1..3]);
                    self.at += 3;
                }
                ([byte, ..], _) => {
                    text.push(char::from(*byte));
                    self.at += 1;
                    if *byte == b'\n' {
                        return Ok(text);
                    }
                }
            }
        }
    }

    fn escape(&mut self) -> Parsed<char> {
        let rest = self.rest();
        let code = |length: usize| {
            let code = u32::from_str_radix(rest.get(2..length)?, 16).ok()?;
            Some((char::from_u32(code)?, length))
        };
        let escaped = match rest.as_bytes().get(1) {
            Some(b'n') => Some(('\n', 2)),
            Some(b'r') => Some(('\r', 2)),
            Some(b't') => Some(('\t', 2)),
            Some(&plain @ (b'"' | b'\\')) => Some((char::from(plain), 2)),
            Some(b'u') => code(6),
            Some(b'U') => code(10),
            _ => None,
        };
        let Some((character, length)) = escaped else {
            return self.fail("an escape sequence is not valid");
        };
        self.at += length;
        Ok(character)
    }

    fn directive(&mut self) -> Parsed<Token> {
        Ok(match self.name()? {
            "if" => Token::If(self.expression()?),
            "for" => Token::For(self.loop_header()?),
            "else" => Token::Close("else"),
            "endif" => Token::Close("endif"),
            "endfor" => Token::Close("endfor"),
            _ => return self.fail("expected `if`, `else`, `endif`, `for` or `endfor`"),
        })
    }

    fn assemble(&mut self, start: usize, tokens: Vec<Token>) -> Parsed<Expr> {
        let (mut parts, _) = self.parts(&mut tokens.into_iter(), &[""])?;
        let kind = match parts.as_mut_slice() {
            [] => Kind::Literal("".into()),
            [Part::Text(text)] => Kind::Literal(text.as_str().into()),
            // "${x}" is x itself, whatever its type.
            [Part::Interpolation(only)] => {
                std::mem::replace(&mut only.kind, Kind::Tuple(Vec::new()))
            }
            _ => Kind::Template(parts),
        };
        Ok(self.since(start, kind))
    }

    /// The parts up to one of the `closers`, and which one it was; `""` is the end.
    fn parts(
        &mut self,
        tokens: &mut std::vec::IntoIter<Token>,
        closers: &[&str],
    ) -> Parsed<(Vec<Part>, &'static str)> {
        let mut parts = Vec::new();
        let closer = loop {
            let mut inner = |closers: &[&str], tokens: &mut _| {
                self.nested(|cursor| cursor.parts(tokens, closers))
            };
            match tokens.next() {
                None => break "",
                Some(Token::Close(closer)) => break closer,
                Some(Token::Text(text)) => match parts.last_mut() {
                    Some(Part::Text(before)) => before.push_str(&text),
                    _ => parts.push(Part::Text(text)),
                },
                Some(Token::Interpolation(expr)) => parts.push(Part::Interpolation(expr)),
                Some(Token::For(over)) => {
                    parts.push(Part::For(over, inner(&["endfor"], tokens)?.0))
                }
                Some(Token::If(condition)) => {
                    let (yes, closer) = inner(&["else", "endif"], tokens)?;
                    let no =
                        if closer == "else" { inner(&["endif"], tokens)?.0 } else { Vec::new() };
                    parts.push(Part::If(condition, yes, no));
                }
            }
        };
        if closers.contains(&closer) {
            Ok((parts, closer))
        } else {
            self.fail("template directives do not pair up")
        }
    }
}

/// Takes off the indentation that all lines share, blank ones aside.
fn unindent(tokens: &mut [Token]) {
    let (mut shared, mut lines, mut at_line_start) = (usize::MAX, Vec::new(), true);
    for token in tokens {
        let starts_line = std::mem::take(&mut at_line_start);
        match token {
            Token::Text(text) => {
                at_line_start = text.ends_with('\n');
                if starts_line && !(at_line_start && text.trim().is_empty()) {
                    shared = shared.min(text.chars().take_while(|c| c.is_whitespace()).count());
                    lines.push(text);
                }
            }
            _ if starts_line => shared = 0,
            _ => {}
        }
    }
    for line in lines {
        *line = line.chars().skip(shared).collect();
    }
}
