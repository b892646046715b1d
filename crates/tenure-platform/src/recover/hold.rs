//! Keeps Argo CD from syncing itself meanwhile. The pause's reason records the version chosen.

use std::time::Duration;

use anyhow::Result;
use tenure_actions::LiveApp;
use tenure_actions::pause::{self, Holding};
use tenure_model::argocd::{Application, Phase};

use super::version::Choice;

const REASON: &str = "tenure recover holds Argo CD at ";

/// The version of a recovery that is under way, of which only a parent's pause may be left.
pub(super) fn recorded(app: &LiveApp) -> Result<Option<Choice>> {
    if app.try_get()?.is_none() {
        return Ok(None);
    }
    let mut pauses = pause::pauses_for(app)?;
    let is_paused = pause::is_paused(app)?;
    pauses.retain(|pause| is_paused || pause.on_behalf_of.is_some());
    pauses.sort_by_key(|pause| pause.on_behalf_of.is_some());
    Ok(pauses.first().and_then(|pause| pause.reason.strip_prefix(REASON)?.parse().ok()))
}

pub(super) fn holds(app: &LiveApp, choice: &Choice) -> Result<bool> {
    Ok(recorded(app)?.as_ref() == Some(choice) && pause::is_paused(app)?)
}

pub(super) fn begin(app: &LiveApp, choice: &Choice, timeout: Duration) -> Result<()> {
    // Only the parents are taken over: asking the others for a refresh needs a controller.
    let mut holding = Holding::default();
    holding.parents = pause::holding(app)?.parents;
    holding.lifts_freeze = true;
    pause::begin(app, &holding, &format!("{REASON}{choice}"), timeout)
}

/// A returning controller would go on with it, in spite of the pause.
pub(super) fn has_pending_operation(app: &Application) -> bool {
    app.is_busy() && app.status().operation_state().phase() != Phase::Terminating
}
