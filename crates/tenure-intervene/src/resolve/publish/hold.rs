//! Keeps the automatic sync that a commit sets off from overwriting live values.

use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_actions::{LiveApp, Poll, Step, refuse, wait_for};
use tenure_model::argocd::{Application, Operation};
use tenure_model::words;
use tenure_rules::drift::{Cause, Difference};

use crate::pause;
use crate::resolve::Situation;
use crate::resolve::restore::sync_overwrites;

/// The pause of one decision, from before its push until the live Application has the edit.
#[derive(Clone)]
pub(super) struct Hold {
    pub(super) app: LiveApp,
    /// The flag of the decision.
    pub(super) flag: &'static str,
    pub(super) timeout: Duration,
}

impl Hold {
    fn purpose(&self) -> Value {
        json!({"resolve": self.flag})
    }

    pub(super) fn is_on(&self) -> Result<bool> {
        Ok(self.app.is_paused()?
            && pause::pauses_for(&self.app)?.iter().any(|pause| pause.purpose == self.purpose()))
    }

    pub(super) fn begin<'a>(&self) -> Result<Step<'a>> {
        let mut holding = pause::holding(&self.app)?;
        holding.purpose = self.purpose();
        if let Some((_, why)) = holding.parents.first() {
            return Err(refuse(
                format!("{} has to be paused until it has the edit, and {why}", self.app.id),
                format!("run `{} --with-parents` first", pause_command(&self.app)),
            ));
        }
        let (hold, looked_at) = (self.clone(), self.clone());
        let is_done = move || Ok(looked_at.is_on()? && !is_syncing(&looked_at.app.get()?));
        // A sync under way would stand still, and go on after the resume without the edit.
        let run = move || {
            let Self { app, flag, timeout } = &hold;
            let reason =
                &format!("tenure resolve {flag} waits for its edit to reach the Application");
            wait_for(&format!("{} to be paused between two syncs", app.id), *timeout, || {
                if !is_syncing(&app.get()?) {
                    pause::begin(app, &holding, reason, *timeout)?;
                    if !is_syncing(&app.refresh(*timeout)?) {
                        return Ok(Poll::Ready(()));
                    }
                }
                if hold.is_on()? {
                    pause::end(app)?;
                }
                Ok(Poll::Pending("an automatic sync is running".into()))
            })
        };
        let description =
            format!("Pause {}, so that no sync runs before it has the edit", self.app.id);
        Ok(Step::new(description, is_done, run))
    }

    pub(super) fn end<'a>(self) -> Step<'a> {
        Step::new(format!("Resume {}", self.app.id), || Ok(false), move || pause::end(&self.app))
    }
}

fn is_syncing(app: &Application) -> bool {
    app.operation().is_some_and(Operation::is_automated)
}

pub(super) fn pause_command(app: &LiveApp) -> String {
    format!("tenure pause {} --for 1h --reason WHY --apply", words::shell_word(app.name()))
}

/// Whether a sync would overwrite a value that somebody put in the cluster.
pub(super) fn is_at_stake(
    situation: &Situation,
    app: &Application,
    difference: &Difference,
) -> bool {
    let is_live_edit = match difference.cause {
        // A whole object is missing or left over, or its status is stale.
        _ if difference.path.0.is_empty() => false,
        Cause::GitChanged => false,
        // Self-heal overwrites it all the time, with a commit or without.
        Cause::Controller => difference.hidden || !app.self_heal(),
        _ => true,
    };
    is_live_edit && sync_overwrites(situation, difference)
}
