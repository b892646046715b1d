//! Kubernetes Events. Each has a name made from its key, so saying it again adds nothing.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::json;
use tenure_cluster::{Cause, Cluster};
use tenure_model::{ObjectId, secret};

const COMPONENT: &str = "tenure";
const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_PREFIX_CHARS: usize = 200;

pub(crate) struct Event<'a> {
    /// An Application or a gate, which are both in version `v1alpha1`.
    pub(crate) about: &'a ObjectId,
    pub(crate) uid: &'a str,
    pub(crate) key: &'a str,
    pub(crate) is_warning: bool,
    pub(crate) reason: &'a str,
    pub(crate) message: &'a str,
}

impl Event<'_> {
    pub(crate) fn publish(&self, cluster: &Cluster) -> Result<()> {
        let ObjectId { group, kind, namespace, name } = self.about;
        let mut hasher = DefaultHasher::new();
        (self.uid, self.key).hash(&mut hasher);
        let prefix: String = name.chars().take(MAX_PREFIX_CHARS).collect();
        let message: String = secret::hide(self.message).chars().take(MAX_MESSAGE_CHARS).collect();
        let now = format!("{:.0}", Timestamp::now());
        let event = json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"namespace": namespace, "name": format!("{}.{:016x}", prefix.trim_end_matches(['.', '-']), hasher.finish())},
            "involvedObject": {
                "apiVersion": format!("{group}/v1alpha1"), "kind": kind,
                "namespace": namespace, "name": name, "uid": self.uid,
            },
            "type": if self.is_warning { "Warning" } else { "Normal" },
            "reason": self.reason, "message": message,
            "source": {"component": COMPONENT},
            "firstTimestamp": now, "lastTimestamp": now, "count": 1,
        });
        match cluster.writer(COMPONENT).create_event(&event) {
            Err(error) if error.cause != Cause::Conflict => Err(error.into()),
            _ => Ok(()),
        }
    }
}
