//! What Terraform's Helm will really do. Unlike a render apart from the cluster, that sees objects
//! through `lookup`, and knows an upgrade from an install.

use anyhow::Result;
use tenure_actions::harm::{Harms, short_name};
use tenure_model::argocd::is_hook;
use tenure_model::{ObjectId, deletion};

use super::{Desired, Writer, compare, render};
use crate::job::Job;
use crate::to_terraform::protection::is_kept_on_upgrade;

pub(crate) fn compare_with_terraform(
    job: &Job<'_>,
    desired: &Desired,
    harms: &mut Harms,
) -> Result<()> {
    let applied = render::in_cluster(job.world, desired, false)?;
    let is_lacking =
        |from: &Desired, id: &ObjectId| from.get(id).is_none() && !is_kept_on_upgrade(job, id);
    let recorded = job.releases().flat_map(|release| &release.manifests).map(|it| &it.id);
    for id in recorded.filter(|id| is_lacking(&applied, id)) {
        harms.fatal(format!("the upgrade with which Terraform takes over would delete {id}"));
    }
    if job.entry.source_app().is_some() && !desired.installs.is_empty() {
        let later = render::in_cluster(job.world, desired, true)?;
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
    compare(job, &applied, Writer::Terraform, harms)
}
