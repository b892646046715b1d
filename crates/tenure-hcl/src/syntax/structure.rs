//! Attributes and blocks.

use super::cursor::Cursor;
use super::{Attribute, Block, Body, Parsed};

impl Cursor<'_> {
    /// Reads up to a closing brace or the end of the file.
    pub(super) fn body(&mut self) -> Parsed<Body> {
        let mut body = Body::default();
        loop {
            self.skip_lines();
            if self.rest().is_empty() || self.rest().starts_with('}') {
                return Ok(body);
            }
            let start = self.at;
            let name = self.name()?.to_owned();
            let name_span = start..self.at;
            if self.eat("=") {
                let expr = self.expression()?;
                body.attributes.push(Attribute {
                    name,
                    name_span,
                    expr,
                    source: self.source.clone(),
                });
            } else {
                body.blocks.push(self.block(name, start)?);
            }
            if !matches!(self.ahead().as_bytes(), [] | [b'\n' | b'}', ..]) {
                return self.fail("expected the end of the line");
            }
        }
    }

    fn block(&mut self, kind: String, start: usize) -> Parsed<Block> {
        let mut labels = Vec::new();
        while !self.ahead().starts_with('{') {
            let label = if self.eat("\"") {
                self.quoted()?.as_text().map(str::to_owned)
            } else {
                self.name().ok().map(str::to_owned)
            };
            let Some(label) = label else { return self.fail("expected `=`, a label or `{`") };
            labels.push(label);
        }
        let header = start..self.at;
        self.expect("{")?;
        let body = self.nested(Self::body)?;
        self.expect("}")?;
        Ok(Block { kind, labels, body, header, end: self.at, source: self.source.clone() })
    }
}
