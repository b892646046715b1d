//! Addresses of resources and module calls.

use std::fmt;
use std::path::Path;

use tenure_hcl::syntax::{Expr, Kind, Source, Traverser};

use crate::edit::quoted;

/// One block on the way to a resource: `module.a["x"]` or `helm_release.web`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Segment {
    /// `module`, or a resource type.
    pub kind: String,
    pub name: String,
    pub key: Option<Key>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Index(usize),
    Name(String),
}

/// Module calls, the outermost first, and then perhaps a managed resource. Never empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address(pub Vec<Segment>);

impl Key {
    pub(crate) fn of(expr: &Expr) -> Option<Self> {
        let Kind::Literal(value) = &expr.kind else { return None };
        match expr.as_text() {
            Some(name) => Some(Self::Name(name.to_owned())),
            None => value.integer().ok()?.try_into().ok().map(Self::Index),
        }
    }
}

impl Segment {
    pub fn is_module(&self) -> bool {
        self.kind == "module"
    }

    pub fn without_key(&self) -> Self {
        Self { key: None, ..self.clone() }
    }

    /// Whether this names `instance`, or the block that it is an instance of.
    pub fn includes(&self, instance: &Self) -> bool {
        self == instance || *self == instance.without_key()
    }
}

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let parsed = Source::new(Path::new(""), text.to_owned()).expression().ok()?;
        let Kind::Reference(first, rest) = parsed.expr.kind else { return None };
        let mut steps = std::iter::once(Traverser::Attribute(first)).chain(rest).peekable();
        let mut segments: Vec<Segment> = Vec::new();
        while let Some(step) = steps.next() {
            let (Traverser::Attribute(kind), Traverser::Attribute(name)) = (step, steps.next()?)
            else {
                return None;
            };
            let key = match steps.next_if(|step| matches!(step, Traverser::Index(_))) {
                Some(Traverser::Index(key)) => Some(Key::of(&key)?),
                _ => None,
            };
            if kind == "data" || segments.last().is_some_and(|last| !last.is_module()) {
                return None;
            }
            segments.push(Segment { kind, name, key });
        }
        Some(Self(segments))
    }

    pub fn last(&self) -> &Segment {
        &self.0[self.0.len() - 1]
    }

    /// Whether `other` is this, one of its instances, or inside it.
    pub fn includes(&self, other: &Self) -> bool {
        let depth = self.0.len() - 1;
        other.0.starts_with(&self.0[..depth])
            && other.0.get(depth).is_some_and(|segment| self.last().includes(segment))
    }
}

impl fmt::Display for Segment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.kind, self.name)?;
        match &self.key {
            Some(Key::Index(index)) => write!(f, "[{index}]"),
            Some(Key::Name(name)) => write!(f, "[{}]", quoted(name)),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(Segment::to_string).collect::<Vec<_>>().join("."))
    }
}
