//! What drift compares: each owner's objects as it wants them, beside what is live.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::estate::{ClusterId, Estate, OwnerId};
use crate::live::LiveObject;
use crate::{BlindSpot, FieldPath, Manifest, ObjectId};

/// How the stand-in for a value that a snapshot leaves out begins. Unlike other stand-ins, two of
/// these in one object are equal exactly when the values were.
pub const WITHHELD: &str = "withheld.";

#[derive(Clone, Debug, Default)]
pub struct Comparisons {
    pub owners: Vec<Comparison>,
    /// All that limits the comparisons, without repeats.
    pub blind_spots: Vec<BlindSpot>,
}

impl Comparisons {
    /// The blind spots of rendering the working tree are left out, since that is not what is compared.
    pub fn new(estate: &Estate, owners: Vec<Comparison>, more: Option<BlindSpot>) -> Self {
        let sources = estate.apps.iter().flat_map(|app| app.sources.iter());
        let of_renders: BTreeSet<_> = sources.flat_map(|it| &it.rendering.blind_spots).collect();
        let of_estate = estate.blind_spots.iter().filter(|spot| !of_renders.contains(spot));
        let own = owners.iter().flat_map(|one| &one.blind_spots);
        let spots: BTreeSet<_> = of_estate.chain(own).cloned().chain(more).collect();
        Self { owners, blind_spots: spots.into_iter().collect() }
    }
}

/// One owner's objects. A Terraform resource outside Kubernetes has none.
#[derive(Clone, Debug)]
pub struct Comparison {
    pub owner: OwnerId,
    pub pairs: Vec<Pair>,
    pub blind_spots: Vec<BlindSpot>,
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
