use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{edited, put};
use crate::FieldPath;
use crate::argocd::{Application, Revision};

const COMMIT_CHARS: usize = 40;
const SHORT_COMMIT_CHARS: usize = 7;

/// What an Application deployed at one time. A change of inline values alone is another version.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version {
    /// A commit or a chart version for each source.
    pub revisions: Vec<String>,
    pub sources: Vec<Value>,
}

impl Version {
    pub fn as_revision(&self) -> Revision<'_> {
        let names = self.revisions.iter().map(String::as_str).collect();
        Revision { sources: self.sources.iter().collect(), names }
    }

    /// The Application with these sources, each fixed at its revision.
    pub fn applied_to(&self, app: &Application) -> Application {
        let mut sources = self.sources.clone();
        for (source, revision) in sources.iter_mut().zip(&self.revisions) {
            put(source, &FieldPath::parse("/targetRevision"), Some(revision.as_str().into()));
        }
        app.with_sources(&sources)
    }

    /// Whether both deploy the same, whichever branch each followed.
    pub fn deploys_same_as(&self, other: &Self, app: &Application) -> bool {
        self.applied_to(app).spec() == other.applied_to(app).spec()
    }
}

impl Application {
    /// A copy with other sources, under `spec.source` if there is one and it is written so now.
    pub fn with_sources(&self, sources: &[Value]) -> Self {
        edited(self, |body| match sources {
            [source] if !self.has_multiple_sources() => {
                put(body, &FieldPath::parse("/spec/source"), Some(source.clone()))
            }
            _ => put(body, &FieldPath::parse("/spec/sources"), Some(sources.into())),
        })
    }
}

/// Its revisions, with commits shortened.
impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_commit =
            |text: &str| text.len() == COMMIT_CHARS && text.bytes().all(|b| b.is_ascii_hexdigit());
        let short = self
            .revisions
            .iter()
            .map(|text| if is_commit(text) { &text[..SHORT_COMMIT_CHARS] } else { text });
        let mut short: Vec<&str> = short.collect();
        short.dedup();
        f.write_str(&short.join(" + "))
    }
}
