//! What drift compares: each owner's objects as it wants them, beside what is live.

mod failure;
mod syncs;

use std::sync::Arc;

use serde_json::Value;

pub use failure::Failure;
pub use syncs::{Revision, Syncs};

use crate::estate::{ClusterId, OwnerId};
use crate::live::LiveObject;
use crate::{BlindSpot, FieldPath, Manifest, ObjectId};

#[derive(Clone, Debug, Default)]
pub struct Comparisons {
    pub owners: Vec<Comparison>,
    pub blind_spots: Vec<BlindSpot>,
}

/// One owner's objects. A Terraform resource outside Kubernetes has none.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub owner: OwnerId,
    pub pairs: Vec<Pair>,
}

/// One object, twice. A Secret's values are masked on every side.
#[derive(Clone, Debug)]
pub struct Pair {
    pub cluster: ClusterId,
    pub id: ObjectId,
    pub desired: Desired,
    /// With its body; `None` when it does not exist.
    pub live: Option<LiveObject>,
    /// What the owner wanted when it last applied, if that has changed since and could be found.
    pub previous: Option<Arc<Value>>,
    /// The fields that differ between two renders; `None` when nobody rendered it twice.
    pub unstable: Option<Vec<FieldPath>>,
}

#[derive(Clone, Debug)]
pub enum Desired {
    Body(Manifest),
    /// The owner tracks the object and no longer wants it.
    Gone,
    /// The owner wants the object, but its content could not be read.
    Unread,
}

impl Pair {
    pub fn new(cluster: ClusterId, id: &ObjectId, desired: Desired) -> Self {
        Self { cluster, id: id.clone(), desired, live: None, previous: None, unstable: None }
    }

    pub fn manifest(&self) -> Option<&Manifest> {
        match &self.desired {
            Desired::Body(manifest) => Some(manifest),
            Desired::Gone | Desired::Unread => None,
        }
    }
}
