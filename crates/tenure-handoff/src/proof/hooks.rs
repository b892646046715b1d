//! The hooks that the new owner would run.

use anyhow::Result;
use tenure_actions::harm::{Harms, short_name};
use tenure_model::{Manifest, deletion};

use super::Applier;
use crate::moves::Move;
use crate::objects::secret_values;
use crate::render::Desired;

pub(super) fn judge(
    moving: &Move<'_>,
    hook: &Manifest,
    desired: &Desired,
    writer: Applier<'_>,
    harms: &mut Harms,
) -> Result<()> {
    let [argos, helms] =
        ["argocd.argoproj.io/hook", "helm.sh/hook"].map(|key| hook.annotation(key));
    let is_from_app = moving.entry.source_app().is_some();
    let (phases, endings, when): (_, &[&str], _) = match writer {
        Applier::Terraform if is_from_app => {
            (helms, &["install", "upgrade"], "when Terraform takes over")
        }
        Applier::Terraform => (helms, &["upgrade"], "when Terraform takes over"),
        Applier::Application { .. } => {
            (argos.or(helms), &["install", "upgrade", "Sync"], "at each full sync")
        }
    };
    let runs = |phase: &str| endings.iter().any(|it| phase.trim().ends_with(it));
    // Helm would apply one of Argo CD's hooks as an ordinary object.
    if phases.is_some_and(|phases| !phases.split(',').any(runs)) {
        return Ok(());
    }
    let id = &hook.id;
    harms.add(format!("hook:{}", short_name(id)), format!("it would run again {when}"));

    // To run a hook is to delete and create it. An Application has been doing that all along.
    let is_nothing_new = match writer {
        Applier::Terraform => false,
        Applier::Application { is_new, .. } => {
            is_from_app || !(is_new || moving.releases().any(|it| it.hooks.contains(id)))
        }
    };
    if is_nothing_new || id.name.is_empty() || moving.world.live.object(id).is_none() {
        return Ok(());
    }
    let Some(live) = moving.world.cluster.get_raw(id)? else { return Ok(()) };
    let is_made_up = desired
        .unstable
        .iter()
        .any(|(of, path)| of == id && !path.dotted().starts_with("metadata"));
    if deletion::may_lose_data(id, Some(&live)) {
        harms.loses_data(id, format!("it is a hook, so it would be deleted and made anew {when}"));
    } else if id.is("", "Secret")
        && (is_made_up || secret_values(&live) != secret_values(&hook.body))
    {
        harms.loses_data(id, format!("it is a hook, and would get other values {when}"));
    }
    Ok(())
}
