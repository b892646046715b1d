//! Keeps Argo CD from syncing itself meanwhile. The pause's reason records the version chosen.

use std::time::Duration;

use anyhow::Result;
use tenure_actions::pause::{self, Holding};
use tenure_actions::{LiveApp, Plan, Step};
use tenure_model::argocd::Application;
use tenure_model::pause::Pause;

use super::version::Choice;

const REASON: &str = "tenure recover holds Argo CD at ";
/// After this, `check --live` reports the pause as overdue.
const LENGTH: Duration = Duration::from_secs(24 * 3600);

/// The version of a recovery that is under way.
pub(super) fn recorded(app: &LiveApp) -> Result<Option<Choice>> {
    if app.try_get()?.is_none() || !pause::is_paused(app)? {
        return Ok(None);
    }
    let project = app.cluster.get_raw(&app.project_id()?)?.unwrap_or_default();
    let pauses = Pause::recorded(&project)?.into_iter();
    let mut own = pauses.filter(|pause| pause.application == app.name());
    Ok(own.find_map(|pause| pause.reason.strip_prefix(REASON)?.parse().ok()))
}

pub(super) fn begin(app: &LiveApp, choice: &Choice, timeout: Duration) -> Result<()> {
    // Only the parents are taken over: asking the others for a refresh needs a controller.
    let mut holding = Holding::default();
    holding.parents = pause::holding(app)?.parents;
    carry_out(pause::pause_plan(app, &holding, LENGTH, &format!("{REASON}{choice}"), timeout)?)
}

pub(super) fn end(app: &LiveApp) -> Result<()> {
    carry_out(pause::resume_plan(app, &[])?)
}

/// A returning controller would go on with it, in spite of the pause.
pub(super) fn has_pending_operation(app: &Application) -> bool {
    LiveApp::is_busy(app) && app.manifest.body["status"]["operationState"]["phase"] != "Terminating"
}

fn carry_out(plan: Plan<'_>) -> Result<()> {
    plan.into_steps().iter().try_for_each(Step::carry_out)
}
