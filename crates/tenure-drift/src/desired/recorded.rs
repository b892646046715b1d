//! What Helm's records and Terraform's state and plans want.

use std::collections::HashMap;

use tenure_model::drift::Pair;
use tenure_model::estate::{Claim, Estate, Object, OwnerId, ReleaseClaim};
use tenure_model::terraform::{Action, Declaration, Resource};
use tenure_model::{BlindSpot, Manifest};

use super::{masked, unread_cluster};

pub(super) fn releases_by_owner(estate: &Estate) -> HashMap<OwnerId, &ReleaseClaim> {
    estate.releases.iter().map(|release| (release.owner, release)).collect()
}

pub(super) fn pairs(
    estate: &Estate,
    owner: OwnerId,
    release: Option<&ReleaseClaim>,
) -> Result<Vec<Pair>, BlindSpot> {
    let resource = estate.resource(owner);
    match (release.and_then(|release| estate.record(release)), resource) {
        (Some(record), _) if record.status.starts_with("uninstall") => return Ok(Vec::new()),
        (None, Some((root, _))) if !root.has_state && !root.has_plan => {
            return Err(BlindSpot::new(
                format!("Terraform root {}", estate.owner(owner).scope),
                "its state was not read, so only its Helm releases are compared",
                "pass --state DIR or --plan FILE",
            ));
        }
        (None, Some((_, resource))) if resource.state.is_none() => return Ok(Vec::new()),
        _ => {}
    }
    let pair = |(object, claim): (&Object, &Claim)| {
        let planned = resource.and_then(|(_, resource)| planned(resource, object));
        let recorded = claim.recorded.as_deref()?;
        let location = claim.manifest()?.location.clone();
        let desired = Manifest { location, ..planned.unwrap_or(recorded).clone() };
        Some(Pair::new(object.cluster, &object.id, masked(&desired)))
    };
    let pairs: Vec<Pair> = estate.claims_of(owner).filter_map(pair).collect();
    let clusters = pairs.iter().map(|pair| pair.cluster);
    let mut clusters = clusters.chain(release.map(|release| release.cluster));
    match clusters.find(|&cluster| estate.live_cluster(cluster).is_none()) {
        Some(cluster) => Err(unread_cluster(estate, owner, cluster)),
        None => Ok(pairs),
    }
}

/// A plan has refreshed its copy of the state, so only what it would apply still says what is wanted.
fn planned<'r>(resource: &'r Resource, object: &Object) -> Option<&'r Manifest> {
    resource.change.as_ref().filter(|change| change.action != Action::NoOp)?;
    resource.planned.iter().find_map(|declaration| match declaration {
        Declaration::Object { manifest, .. } | Declaration::Fields { manifest, .. } => {
            Some(manifest).filter(|manifest| manifest.id == object.id)
        }
        Declaration::Release { .. } | Declaration::Addon { .. } => None,
    })
}
