//! Has the API server try each write of the new owner's.

use anyhow::Result;
use rayon::prelude::*;
use serde_json::Value;
use tenure_actions::harm::Harms;
use tenure_actions::{MANAGER, Preview};
use tenure_model::argocd::{self, ARGOCD_MANAGER};
use tenure_model::terraform::Declaration;
use tenure_model::{Manifest, secret};

use super::Applier;
use super::objects::{self, Rehearsal};
use crate::leftovers;
use crate::moves::Move;
use crate::objects::Current;
use crate::render::Desired;

pub(crate) fn compare(
    moving: &Move<'_>,
    desired: &Desired,
    writer: Applier<'_>,
    harms: &mut Harms,
) -> Result<()> {
    for hook in desired.manifests.iter().filter(|it| argocd::is_hook(it)) {
        super::hooks::judge(moving, hook, desired, writer, harms)?;
    }
    let cluster = &moving.world.cluster;
    let manager = if matches!(writer, Applier::Terraform) { MANAGER } else { ARGOCD_MANAGER };
    let rehearse = |Manifest { id, body, .. }: &Manifest| {
        let preview = Preview::of_apply(cluster, id, body, manager)?;
        let live = Current { id: id.clone(), body: cluster.get_raw(id)?.unwrap_or_default() };
        let old = old_declarations(moving, writer, &live);
        let tracking_labels = leftovers::tracking_labels(moving, &live);
        Ok(Rehearsal { preview, live, old, tracking_labels })
    };
    let written = objects::written(&moving.entry, desired, writer);
    let rehearsals = written.into_par_iter().map(rehearse).collect::<Result<Vec<_>>>()?;
    objects::judge(&moving.entry, desired, writer, &rehearsals, harms);
    Ok(())
}

/// The object as the release's record, Terraform's code and the last client-side apply have it.
fn old_declarations(moving: &Move<'_>, writer: Applier<'_>, live: &Current) -> Vec<Value> {
    let mut manifests: Vec<&Manifest> =
        moving.releases().flat_map(|it| &it.manifests).map(|it| &**it).collect();
    if matches!(writer, Applier::Application { .. }) {
        let declared = moving.resources().flat_map(|resource| &resource.declared);
        manifests.extend(declared.filter_map(|it| match it {
            Declaration::Object { manifest, .. } => Some(manifest),
            _ => None,
        }));
    }
    let own = manifests.into_iter().filter(|it| it.id == live.id).map(|it| Value::clone(&it.body));
    own.chain(live.annotation(secret::LAST_APPLIED).and_then(|it| serde_json::from_str(it).ok()))
        .collect()
}
