use std::collections::BTreeSet;
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use tenure_model::audit::Write;
use tenure_model::estate::{ClusterId, Estate};
use tenure_model::live::FieldManager;
use tenure_model::{ObjectId, words};

/// A manager's time is cut to the second, and the log's is that of the response.
const SLACK: SignedDuration = SignedDuration::from_secs(2);

/// Who may have made a write, by the audit log. A log names no fields, and a manager has one time
/// for all of its own, so everybody who wrote under that manager is a candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Users {
    pub candidates: Vec<String>,
    /// Whether the log goes back far enough to rule out anybody else.
    pub complete: bool,
}

impl Users {
    /// The users of the `writes` that were made at `since` or later.
    pub(crate) fn of<'w>(
        estate: &Estate,
        writes: impl Iterator<Item = &'w Write>,
        since: Option<Timestamp>,
    ) -> Self {
        let writes = writes.filter(|write| Some(write.time) >= since);
        let candidates = BTreeSet::from_iter(writes.map(|write| write.user.clone()));
        let start = estate.audit.start.zip(since).filter(|_| !estate.audit.has_gaps);
        Self {
            candidates: candidates.into_iter().collect(),
            complete: start.is_some_and(|(start, since)| start.duration_since(since) < SLACK),
        }
    }

    /// The user, when it can have been nobody else.
    pub fn certain(&self) -> Option<&str> {
        match self.candidates.as_slice() {
            [only] if self.complete => Some(only),
            _ => None,
        }
    }
}

impl fmt::Display for Users {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.candidates.len() > 1 {
            f.write_str("one of ")?;
        }
        f.write_str(&words::list(&self.candidates, 4))?;
        if !self.complete && !self.candidates.is_empty() {
            f.write_str(", or somebody before the log begins")?;
        }
        Ok(())
    }
}

/// Every write to an object that the audit log has.
pub(crate) fn writes_to<'e>(estate: &'e Estate, cluster: ClusterId, id: &ObjectId) -> &'e [Write] {
    estate.live_cluster(cluster).map_or(&[], |live| estate.audit.writes(id, &live.kinds))
}

/// Those that can be behind one entry of `managedFields`.
pub(crate) fn writes_as<'w>(
    writes: &'w [Write],
    manager: &FieldManager,
) -> impl Iterator<Item = &'w Write> {
    writes.iter().filter(|write| {
        (&write.manager, &write.subresource) == (&manager.name, &manager.subresource)
            && !write.deletes
            && manager.time.is_none_or(|last| write.time.duration_since(last) < SLACK)
    })
}
