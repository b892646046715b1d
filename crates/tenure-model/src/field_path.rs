use std::fmt;

use serde_json::Value;

/// The way to one field of an object. It prints as a JSON pointer.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldPath(pub Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

impl FieldPath {
    /// Reads a JSON pointer. A number is an index, which also finds a map's key of that spelling.
    pub fn parse(pointer: &str) -> Self {
        let steps = pointer.split('/').skip(1).map(|token| match token.parse::<usize>() {
            Ok(index) if index.to_string() == token => Step::Index(index),
            _ => Step::Key(token.replace("~1", "/").replace("~0", "~")),
        });
        Self(steps.collect())
    }

    pub fn key(&self, key: impl Into<String>) -> Self {
        self.then(Step::Key(key.into()))
    }

    pub fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    pub fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub fn join(&self, rest: &Self) -> Self {
        Self([self.0.as_slice(), &rest.0].concat())
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        self.0.starts_with(&prefix.0)
    }

    pub fn get<'v>(&self, root: &'v Value) -> Option<&'v Value> {
        self.0.iter().try_fold(root, |value, step| match (step, value) {
            (Step::Key(key), _) => value.get(key),
            (Step::Index(index), Value::Object(map)) => map.get(&index.to_string()),
            (Step::Index(index), _) => value.get(index),
        })
    }

    /// The path as people write it: `spec.containers[0].image`.
    pub fn dotted(&self) -> String {
        let steps = self.0.iter().map(|step| match step {
            Step::Index(index) => format!("[{index}]"),
            Step::Key(key) if key.contains(['.', '/', ' ']) => format!("[{key:?}]"),
            Step::Key(key) => format!(".{key}"),
        });
        steps.collect::<String>().trim_start_matches('.').to_owned()
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|step| match step {
            Step::Key(key) => write!(f, "/{}", key.replace('~', "~0").replace('/', "~1")),
            Step::Index(index) => write!(f, "/{index}"),
        })
    }
}
