//! What Terraform's Helm will really do. Unlike a render apart from the cluster, that sees objects
//! through `lookup`, and knows an upgrade from an install.

use anyhow::Result;
use tenure_actions::harm::marks::NO_PRUNE;
use tenure_actions::harm::{Harms, short_name};
use tenure_model::argocd::is_hook;
use tenure_model::helm::RESOURCE_POLICY;
use tenure_model::{ObjectId, deletion};

use super::{Applier, compare};
use crate::moves::Move;
use crate::render::{self, Desired};

pub(crate) fn compare_with_terraform(
    moving: &Move<'_>,
    desired: &Desired,
    harms: &mut Harms,
) -> Result<()> {
    let applied = render::in_cluster(moving.world, desired, false)?;
    let is_lacking =
        |from: &Desired, id: &ObjectId| from.get(id).is_none() && !is_kept_on_upgrade(moving, id);
    let recorded = moving.releases().flat_map(|release| &release.manifests).map(|it| &it.id);
    for id in recorded.filter(|id| is_lacking(&applied, id)) {
        harms.fatal(format!("the upgrade with which Terraform takes over would delete {id}"));
    }
    if moving.entry.source_app().is_some() && !desired.installs.is_empty() {
        let later = render::in_cluster(moving.world, desired, true)?;
        for manifest in
            applied.manifests.iter().filter(|it| !is_hook(it) && is_lacking(&later, &it.id))
        {
            let id = &manifest.id;
            let what = "the chart renders it only at an install, so Terraform's next upgrade would delete it";
            match deletion::may_lose_data(id, Some(&manifest.body)) || id.is("", "Secret") {
                true => harms.loses_data(id, what),
                false => harms.add(format!("left:{}", short_name(id)), what),
            }
        }
    }
    compare(moving, &applied, Applier::Terraform, harms)
}

/// Whether an upgrade that drops the object will leave it, once the handoff is through.
fn is_kept_on_upgrade(moving: &Move<'_>, id: &ObjectId) -> bool {
    let live = moving.world.live.object(id);
    moving.protections_of(id).contains(&NO_PRUNE)
        || live.is_some_and(|it| it.annotation(RESOURCE_POLICY) == Some("keep"))
}
