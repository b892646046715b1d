//! Operators, collections, calls and traversals.

use super::cursor::{Cursor, leading_name};
use super::{Expr, For, Kind, Loop, MAX_NESTING, Parsed, Traverser};
use crate::Value;

/// Binary operators, from the loosest to the tightest.
const PRECEDENCE: [&[&str]; 6] =
    [&["||"], &["&&"], &["==", "!="], &["<=", ">=", "<", ">"], &["+", "-"], &["*", "/", "%"]];

impl Cursor<'_> {
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.nested(|cursor| {
            let first = cursor.binary(0)?;
            if !cursor.eat("?") {
                return Ok(first);
            }
            let (start, yes) = (first.span.start, cursor.expression()?);
            cursor.expect(":")?;
            let kind = Kind::Conditional(Box::new([first, yes, cursor.expression()?]));
            Ok(cursor.since(start, kind))
        })
    }

    pub(super) fn since(&self, start: usize, kind: Kind) -> Expr {
        Expr { kind, span: start..self.at }
    }

    fn binary(&mut self, level: usize) -> Parsed<Expr> {
        let Some(operators) = PRECEDENCE.get(level) else { return self.unary() };
        let first = self.binary(level + 1)?;
        let mut rest = Vec::new();
        loop {
            let ahead = self.ahead();
            let Some(operator) = operators.iter().find(|operator| ahead.starts_with(**operator))
            else {
                break;
            };
            self.expect(operator)?;
            rest.push((*operator, self.binary(level + 1)?));
        }
        if rest.is_empty() {
            return Ok(first);
        }
        Ok(self.since(first.span.start, Kind::Binary(Box::new(first), rest)))
    }

    fn unary(&mut self) -> Parsed<Expr> {
        self.skip();
        let start = self.at;
        let kind = if self.eat_here("!") {
            Kind::Not(Box::new(self.nested(Self::unary)?))
        } else if self.eat_here("-") {
            Kind::Negate(Box::new(self.nested(Self::unary)?))
        } else {
            let (term, steps) = (self.term()?, self.steps()?);
            match term {
                term if steps.is_empty() => term,
                Kind::Reference(name, none) if none.is_empty() => Kind::Reference(name, steps),
                term => Kind::Traversal(Box::new(self.since(start, term)), steps),
            }
        };
        Ok(self.since(start, kind))
    }

    fn term(&mut self) -> Parsed<Kind> {
        if self.eat_here("\"") {
            Ok(self.quoted()?.kind)
        } else if self.eat_here("<<") {
            Ok(self.heredoc()?.kind)
        } else if self.eat_here("(") {
            Ok(self.closed_by(")")?.kind)
        } else if self.eat_here("[") {
            self.bracketed(Self::tuple)
        } else if self.eat_here("{") {
            self.bracketed(Self::object)
        } else if self.rest().starts_with(|c: char| c.is_ascii_digit()) {
            self.number()
        } else if leading_name(self.rest()).is_empty() {
            self.fail("expected an expression")
        } else {
            self.named()
        }
    }

    fn closed_by(&mut self, bracket: &str) -> Parsed<Expr> {
        self.bracketed(|cursor| {
            let inner = cursor.expression()?;
            cursor.expect(bracket)?;
            Ok(inner)
        })
    }

    fn named(&mut self) -> Parsed<Kind> {
        let mut name = self.name()?.to_owned();
        while self.eat_here("::") {
            name = format!("{name}::{}", self.name()?);
        }
        if self.eat("(") {
            let (args, expand_last) = self.bracketed(|cursor| cursor.items(")"))?;
            return Ok(Kind::Call { name, args, expand_last });
        }
        Ok(match name.as_str() {
            "null" => Kind::Literal(Value::Null),
            "true" | "false" => Kind::Literal(Value::Bool(name == "true")),
            _ => Kind::Reference(name, Vec::new()),
        })
    }

    fn digits(&mut self) {
        self.at += self.rest().bytes().take_while(u8::is_ascii_digit).count();
    }

    fn number(&mut self) -> Parsed<Kind> {
        let start = self.at;
        self.digits();
        for marks in [&["."][..], &["e+", "e-", "E+", "E-", "e", "E"]] {
            let after = marks.iter().find_map(|mark| self.rest().strip_prefix(mark));
            if let Some(after) =
                after.filter(|after| after.starts_with(|c: char| c.is_ascii_digit()))
            {
                self.at += self.rest().len() - after.len();
                self.digits();
            }
        }
        self.number_since(start)
    }

    fn number_since(&self, start: usize) -> Parsed<Kind> {
        match self.source.slice(&(start..self.at)).parse() {
            Ok(number) => Ok(Kind::Literal(Value::Number(number))),
            Err(_) => self.fail("expected a name or a number"),
        }
    }

    /// Expressions between commas, and whether `...` follows the last.
    fn items(&mut self, close: &str) -> Parsed<(Vec<Expr>, bool)> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(self.expression()?);
            let expanded = close == ")" && self.eat("...");
            if expanded || !self.eat(",") {
                self.expect(close)?;
                return Ok((items, expanded));
            }
        }
        Ok((items, false))
    }

    fn tuple(&mut self) -> Parsed<Kind> {
        if self.eat_keyword("for") {
            self.comprehension("]")
        } else {
            Ok(Kind::Tuple(self.items("]")?.0))
        }
    }

    fn object(&mut self) -> Parsed<Kind> {
        if self.eat_keyword("for") {
            return self.comprehension("}");
        }
        let mut entries = Vec::new();
        while !self.eat("}") {
            self.skip();
            entries.push(self.with_brackets(false, Self::entry)?);
        }
        Ok(Kind::Object(entries))
    }

    fn entry(&mut self) -> Parsed<(Expr, Expr)> {
        let mut key = self.expression()?;
        let written = self.source.slice(&key.span);
        if leading_name(written) == written {
            key.kind = Kind::Literal(written.into());
        }
        if !self.eat(":") {
            self.expect("=")?;
        }
        let value = self.expression()?;
        if self.eat(",") || self.ahead().starts_with(['\n', '}']) {
            return Ok((key, value));
        }
        self.fail("expected a comma, a new line or `}`")
    }

    /// What follows the keyword `for`, in an expression or a template.
    pub(super) fn loop_header(&mut self) -> Parsed<Loop> {
        let first = self.name()?.to_owned();
        let (key, value) =
            if self.eat(",") { (Some(first), self.name()?.to_owned()) } else { (None, first) };
        self.expect("in")?;
        Ok(Loop { key, value, collection: self.expression()? })
    }

    fn comprehension(&mut self, close: &str) -> Parsed<Kind> {
        let over = self.loop_header()?;
        self.expect(":")?;
        let key = if close == "}" { Some(self.expression()?) } else { None };
        if key.is_some() {
            self.expect("=>")?;
        }
        let value = self.expression()?;
        let grouped = self.eat("...");
        let filter = if self.eat_keyword("if") { Some(self.expression()?) } else { None };
        self.expect(close)?;
        Ok(Kind::For(Box::new(For { over, key, value, grouped, filter })))
    }

    fn steps(&mut self) -> Parsed<Vec<Traverser>> {
        let mut steps = Vec::new();
        // The splats whose reach is still growing: `[*]` takes every step, `.*` only dotted ones.
        let (mut full_splats, mut dotted_splat) = (Vec::new(), None);
        loop {
            let here = steps.len();
            let mut reaching = full_splats.clone();
            if self.eat("[") {
                dotted_splat = None;
                if self.eat("*") {
                    self.expect("]")?;
                    full_splats.push(here);
                    steps.push(Traverser::Splat(0));
                } else {
                    steps.push(Traverser::Index(self.closed_by("]")?));
                }
            } else if self.ahead().starts_with("...") || !self.eat(".") {
                return Ok(steps);
            } else if self.eat("*") {
                dotted_splat = Some(here);
                steps.push(Traverser::Splat(0));
            } else {
                reaching.extend(dotted_splat);
                steps.push(self.dotted_step()?);
            }
            for splat in reaching {
                steps[splat] = Traverser::Splat(here - splat);
            }
            if steps.len() > MAX_NESTING {
                return self.fail(format!("a reference has more than {MAX_NESTING} steps"));
            }
        }
    }

    fn dotted_step(&mut self) -> Parsed<Traverser> {
        if !leading_name(self.ahead()).is_empty() {
            return Ok(Traverser::Attribute(self.name()?.to_owned()));
        }
        let start = self.at;
        self.digits();
        Ok(Traverser::Index(self.since(start, self.number_since(start)?)))
    }
}
