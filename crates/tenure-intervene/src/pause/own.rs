//! A pause that another command makes for its own length.

use std::time::Duration;

use anyhow::Result;
use tenure_actions::{LiveApp, Plan, Step};
use tenure_model::pause::Pause;

use super::{Holding, Resuming, pause_plan, recorded, resume_plan};

/// After this, `check --live` reports the pause as overdue.
const LENGTH: Duration = Duration::from_secs(24 * 3600);

/// What `resume` would end: the Application's own pause, and those of parents for its sake.
pub fn pauses_for(app: &LiveApp) -> Result<Vec<Pause>> {
    let all = recorded(&app.cluster, &app.id.namespace)?.into_iter().map(|(_, pause)| pause);
    Ok(all.filter(|pause| pause.subject() == app.id.qualified_name()).collect())
}

pub fn begin(app: &LiveApp, holding: &Holding, reason: &str, timeout: Duration) -> Result<()> {
    carry_out(pause_plan(app, holding, LENGTH, reason, timeout)?)
}

pub fn end(app: &LiveApp) -> Result<()> {
    carry_out(resume_plan(app, Resuming::default(), &|_| Ok(false), Duration::ZERO)?)
}

fn carry_out(plan: Plan<'_>) -> Result<()> {
    plan.into_steps().iter().try_for_each(Step::carry_out)
}
