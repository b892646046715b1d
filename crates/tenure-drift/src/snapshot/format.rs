//! Version 1 of the file. These types are the format: a new field needs a default, and any other
//! change a new version.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(super) const VERSION: u64 = 1;

/// What every version begins with.
#[derive(Deserialize)]
pub(super) struct Header {
    pub(super) tenure_snapshot: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct File {
    pub(super) tenure_snapshot: u64,
    pub(super) time: Timestamp,
    pub(super) clusters: Vec<Cluster>,
    /// By a description of the owner that does not depend on the working directory.
    pub(super) comparisons: BTreeMap<String, Comparison>,
}

/// Group, kind, namespace and name.
pub(super) type Id = [String; 4];
/// What, why and help.
pub(super) type BlindSpot = [String; 3];

#[derive(Serialize, Deserialize)]
pub(super) struct Cluster {
    pub(super) context: String,
    pub(super) server: String,
    pub(super) namespace: String,
    pub(super) uid: Option<String>,
    pub(super) kinds: Vec<Kind>,
    pub(super) objects: Vec<Object>,
    pub(super) releases: Vec<Release>,
    pub(super) unread_kinds: Vec<(String, String)>,
    pub(super) unread_groups: Vec<String>,
    pub(super) blind_spots: Vec<BlindSpot>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Kind {
    pub(super) group: String,
    pub(super) version: String,
    pub(super) kind: String,
    pub(super) plural: String,
    pub(super) singular: String,
    pub(super) short_names: Vec<String>,
    pub(super) namespaced: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Object {
    pub(super) id: Id,
    pub(super) uid: String,
    pub(super) created: Option<Timestamp>,
    pub(super) deleting: bool,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) annotations: BTreeMap<String, String>,
    pub(super) finalizers: Vec<String>,
    pub(super) owners: Vec<OwnerReference>,
    pub(super) managers: Vec<Manager>,
    pub(super) body: Option<Arc<Value>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OwnerReference {
    pub(super) group: String,
    pub(super) kind: String,
    pub(super) name: String,
    pub(super) uid: String,
    pub(super) controller: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Manager {
    pub(super) name: String,
    pub(super) applied: bool,
    pub(super) subresource: String,
    pub(super) time: Option<Timestamp>,
    /// `fieldsV1`, as JSON text.
    pub(super) fields: Arc<str>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Release {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) revision: u32,
    pub(super) status: String,
    pub(super) deployed_revision: Option<u32>,
    pub(super) first_deployed: Option<Timestamp>,
    pub(super) last_deployed: Option<Timestamp>,
    pub(super) chart: String,
    pub(super) chart_version: String,
    pub(super) installer: String,
    pub(super) server_side: bool,
    pub(super) has_values: bool,
    pub(super) manifests: Vec<(Id, Arc<Value>)>,
    pub(super) hooks: Vec<Id>,
    pub(super) crds: Vec<Id>,
    pub(super) records: Vec<Id>,
    pub(super) unread: bool,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Comparison {
    pub(super) pairs: Vec<Pair>,
    pub(super) blind_spots: Vec<BlindSpot>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Pair {
    pub(super) id: Id,
    pub(super) desired: Desired,
    pub(super) live: Live,
    pub(super) previous: Option<Arc<Value>>,
    /// JSON pointers.
    pub(super) unstable: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Desired {
    Body(Arc<Value>),
    Gone,
    Unread,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Live {
    Absent,
    /// As its cluster's list has it.
    Listed,
    /// In another API version, a moment later, or from a cluster that only Argo CD reads.
    Other(Box<Object>),
}
