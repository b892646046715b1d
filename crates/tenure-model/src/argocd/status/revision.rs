//! What was compared or synced.

use jiff::Timestamp;
use serde_json::Value;

use super::time;
use crate::Json;
use crate::pin::Version;

/// Sources, each with the commit or chart version that it resolved to.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Revision<'a> {
    pub sources: Vec<&'a Value>,
    /// In the order of `sources`.
    pub names: Vec<&'a str>,
}

#[derive(Clone, Copy)]
pub struct HistoryEntry<'a>(pub(super) &'a Value);

impl<'a> Revision<'a> {
    pub(super) fn new(sources: &'a Value, names: &'a Value) -> Self {
        let (sources, names) = match sources["sources"].items() {
            [] => (vec![&sources["source"]], std::slice::from_ref(&names["revision"])),
            several => (several.iter().collect(), names["revisions"].items()),
        };
        Self { sources, names: names.iter().map(Json::text).filter(|it| !it.is_empty()).collect() }
    }

    /// `None` unless each source has its name.
    pub fn version(&self) -> Option<Version> {
        let is_whole =
            self.names.len() == self.sources.len() && self.sources.iter().all(|it| it.is_object());
        is_whole.then(|| Version {
            revisions: self.owned_names(),
            sources: self.sources.iter().copied().cloned().collect(),
        })
    }

    pub fn owned_names(&self) -> Vec<String> {
        self.names.iter().copied().map(str::to_owned).collect()
    }
}

impl<'a> HistoryEntry<'a> {
    /// As `argocd app history` shows it.
    pub fn id(self) -> u64 {
        self.0["id"].as_u64().unwrap_or_default()
    }

    pub fn revision(self) -> Revision<'a> {
        Revision::new(self.0, self.0)
    }

    pub fn version(self) -> Option<Version> {
        self.revision().version()
    }

    pub fn started_at(self) -> Option<Timestamp> {
        time(&self.0["deployStartedAt"])
    }

    pub fn deployed_at(self) -> Option<Timestamp> {
        time(&self.0["deployedAt"])
    }
}
