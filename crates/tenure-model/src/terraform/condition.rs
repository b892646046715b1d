//! When a resource exists, where its `count`, `for_each` or `enabled` is not known.

use std::fmt;

/// All of its clauses hold. The outermost module's comes first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition(pub Vec<Clause>);

#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    /// For people, in the module's own terms: "var.enabled is true".
    pub text: String,
    pub test: Option<Test>,
}

/// What a clause asks of one value.
#[derive(Clone, Debug, PartialEq)]
pub struct Test {
    /// The module's address and the expression, after following variables to where they are set.
    pub subject: (String, String),
    /// The literal that it is compared with; `None` for a boolean.
    pub equals: Option<serde_json::Value>,
    pub holds: bool,
}

impl Condition {
    /// Whether the two cannot both hold in one root.
    pub fn excludes(&self, other: &Self) -> bool {
        self.tests().any(|mine| other.tests().any(|theirs| mine.contradicts(theirs)))
    }

    fn tests(&self) -> impl Iterator<Item = &Test> {
        self.0.iter().filter_map(|clause| clause.test.as_ref())
    }
}

impl Test {
    fn contradicts(&self, other: &Self) -> bool {
        self.subject == other.subject
            && match (&self.equals, &other.equals) {
                (mine, theirs) if mine == theirs => self.holds != other.holds,
                (Some(_), Some(_)) => self.holds && other.holds,
                _ => false,
            }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(" and "))
    }
}
