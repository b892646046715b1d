//! HCL's native and JSON syntaxes, read into one tree.
//!
//! The parser is our own because hcl-edit refuses a repeated object key, which Terraform accepts,
//! and indents heredocs that hold directives differently.

mod cursor;
mod expression;
mod json;
mod structure;
mod template;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use tenure_model::{Location, Span};

use crate::Value;
use cursor::Cursor;

/// The deepest nesting of blocks, brackets and templates in one file.
const MAX_NESTING: usize = 100;

/// A file's text, shared by everything parsed from it.
#[derive(Debug)]
pub struct Source {
    pub path: Arc<Path>,
    text: String,
    line_starts: Vec<usize>,
}

/// It never quotes the file, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct ParseError {
    pub line: u32,
    pub message: String,
}

type Parsed<T> = Result<T, ParseError>;

impl Source {
    pub fn new(path: impl Into<Arc<Path>>, text: String) -> Arc<Self> {
        let later = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(later).collect();
        Arc::new(Self { path: path.into(), text, line_starts })
    }

    /// The text as a file of attributes and blocks.
    pub fn body(self: &Arc<Self>) -> Parsed<Body> {
        Cursor::new(self).whole(Cursor::body)
    }

    /// The text as a JSON object, all attributes: only a schema can tell which are blocks.
    /// With `templates`, its strings may hold `${...}`.
    pub fn json_body(self: &Arc<Self>, templates: bool) -> Parsed<Body> {
        let root = json::parse(self, templates)?;
        Body::from_object(&root, self).ok_or_else(|| self.error(0, "expected a JSON object"))
    }

    /// The text as one expression.
    pub fn expression(self: &Arc<Self>) -> Parsed<Attribute> {
        let expr = Cursor::new(self).whole(|cursor| cursor.bracketed(Cursor::expression))?;
        Ok(Attribute { name: String::new(), name_span: 0..0, expr, source: self.clone() })
    }

    /// The text as a template, as `templatefile` reads it.
    pub(crate) fn template(self: &Arc<Self>) -> Parsed<Expr> {
        Cursor::new(self).whole(Cursor::bare_template)
    }

    pub fn line(&self, offset: usize) -> u32 {
        self.line_starts.partition_point(|&start| start <= offset) as u32
    }

    pub fn location(&self, offset: usize) -> Location {
        Location::new(self.path.clone(), self.line(offset))
    }

    pub fn slice(&self, range: &Range<usize>) -> &str {
        self.text.get(range.clone()).unwrap_or_default()
    }

    /// The part of `range` that lies on its first line.
    pub fn span(&self, range: &Range<usize>) -> Span {
        let line = self.line(range.start);
        let start = range.start - self.line_starts[line as usize - 1];
        let length = self.slice(range).lines().next().unwrap_or_default().trim_end().len();
        Span { line, columns: start..start + length }
    }

    fn error(&self, offset: usize, message: impl Into<String>) -> ParseError {
        ParseError { line: self.line(offset), message: message.into() }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Body {
    /// The entries of an object with literal keys, as attributes.
    pub fn from_object(object: &Expr, source: &Arc<Source>) -> Option<Self> {
        let Kind::Object(entries) = &object.kind else { return None };
        let attributes = entries.iter().filter_map(|(key, expr)| {
            let name = key.as_text()?.to_owned();
            Some(Attribute {
                name,
                name_span: key.span.clone(),
                expr: expr.clone(),
                source: source.clone(),
            })
        });
        Some(Self { attributes: attributes.collect(), blocks: Vec::new() })
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn blocks<'b>(&'b self, kind: &str) -> impl Iterator<Item = &'b Block> {
        self.blocks.iter().filter(move |block| block.kind == kind)
    }

    pub fn block(&self, kind: &str) -> Option<&Block> {
        self.blocks(kind).next()
    }
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: String,
    pub name_span: Range<usize>,
    pub expr: Expr,
    pub source: Arc<Source>,
}

impl Attribute {
    pub fn location(&self) -> Location {
        self.source.location(self.name_span.start)
    }
}

#[derive(Clone, Debug)]
pub struct Block {
    pub kind: String,
    pub labels: Vec<String>,
    pub body: Body,
    /// The kind and the labels.
    pub header: Range<usize>,
    /// The offset after the closing brace.
    pub end: usize,
    pub source: Arc<Source>,
}

impl Block {
    pub fn location(&self) -> Location {
        self.source.location(self.header.start)
    }

    /// The label at `index`, or `""`.
    pub fn label(&self, index: usize) -> &str {
        self.labels.get(index).map_or("", String::as_str)
    }
}

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: Kind,
    pub span: Range<usize>,
}

#[derive(Clone, Debug)]
pub enum Kind {
    Literal(Value),
    Template(Vec<Part>),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    /// A name and the steps after it: `var.x[0]`.
    Reference(String, Vec<Traverser>),
    /// Steps after anything else: `f(x).y`.
    Traversal(Box<Expr>, Vec<Traverser>),
    Call {
        name: String,
        args: Vec<Expr>,
        expand_last: bool,
    },
    Not(Box<Expr>),
    Negate(Box<Expr>),
    /// Operators of one precedence, from left to right.
    Binary(Box<Expr>, Vec<(&'static str, Expr)>),
    /// The condition and the two results.
    Conditional(Box<[Expr; 3]>),
    For(Box<For>),
}

#[derive(Clone, Debug)]
pub enum Traverser {
    Attribute(String),
    Index(Expr),
    /// Applies this many of the following steps to each element.
    Splat(usize),
}

impl Traverser {
    /// The `x` of `.x` or `["x"]`.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Attribute(name) => Some(name),
            Self::Index(index) => index.as_text(),
            Self::Splat(_) => None,
        }
    }
}

/// `for key, value in collection`.
#[derive(Clone, Debug)]
pub struct Loop {
    pub(crate) key: Option<String>,
    pub(crate) value: String,
    pub collection: Expr,
}

#[derive(Clone, Debug)]
pub struct For {
    pub over: Loop,
    pub key: Option<Expr>,
    pub value: Expr,
    pub(crate) grouped: bool,
    pub filter: Option<Expr>,
}

#[derive(Clone, Debug)]
pub enum Part {
    Text(String),
    Interpolation(Expr),
    If(Expr, Vec<Part>, Vec<Part>),
    For(Loop, Vec<Part>),
}

impl Expr {
    /// The text of a string literal.
    pub fn as_text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Literal(Value::String(text)) => Some(text),
            _ => None,
        }
    }

    /// For a place that takes a reference or a type, which JSON and old code write in quotes.
    pub fn unquoted(&self) -> Self {
        let parse = |text: &str| Source::new(Path::new(""), text.to_owned()).expression().ok();
        self.as_text().and_then(parse).map_or_else(|| self.clone(), |parsed| parsed.expr)
    }
}
