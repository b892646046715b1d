//! Keeps Argo CD from syncing itself meanwhile. The pause records the version chosen.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tenure_actions::LiveApp;
use tenure_intervene::pause::{self, Holding};
use tenure_model::argocd::{Application, Phase};
use tenure_model::pause::Pause;

use super::version::Choice;

/// The version of a recovery that is under way, of which only a parent's pause may be left.
pub(super) fn recorded(app: &LiveApp) -> Result<Option<Choice>> {
    if app.try_get()?.is_none() {
        return Ok(None);
    }
    let mut pauses = pause::pauses_for(app)?;
    let is_paused = app.is_paused()?;
    pauses.retain(|pause| is_paused || pause.on_behalf_of.is_some());
    pauses.sort_by_key(|pause| pause.on_behalf_of.is_some());
    Ok(pauses.first().and_then(choice_in))
}

fn choice_in(pause: &Pause) -> Option<Choice> {
    serde_json::from_value(pause.purpose["recover"].clone())
        .ok()
        .or_else(|| migrated(&pause.reason))
}

/// A record of version 0.1 has the choice only in its reason.
fn migrated(reason: &str) -> Option<Choice> {
    match reason.strip_prefix("tenure recover holds Argo CD at ")?.rsplit_once(' ')? {
        ("history entry", id) => id.parse().ok().map(Choice::History),
        ("revision", revision) => Some(Choice::Revision(revision.to_owned())),
        ("the", "checkout") => Some(Choice::Checkout),
        _ => None,
    }
}

pub(super) fn holds(app: &LiveApp, choice: &Choice) -> Result<bool> {
    Ok(recorded(app)?.as_ref() == Some(choice) && app.is_paused()?)
}

pub(super) fn begin(app: &LiveApp, choice: &Choice, timeout: Duration) -> Result<()> {
    // Only the parents are taken over: asking the others for a refresh needs a controller.
    let mut holding = Holding::default();
    holding.parents = pause::holding(app)?.parents;
    holding.lifts_freeze = true;
    holding.purpose = json!({"recover": choice});
    pause::begin(app, &holding, &format!("tenure recover holds Argo CD at {choice}"), timeout)
}

/// A returning controller would go on with it, in spite of the pause.
pub(super) fn has_pending_operation(app: &Application) -> bool {
    app.is_busy() && app.status().operation_state().phase() != Phase::Terminating
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recovery_goes_on_from_a_pause_of_either_version() {
        let pause = |reason: &str, purpose| -> Pause {
            let time = "2026-01-01T00:00:00Z";
            let mut record = json!({"namespace": "a", "application": "b", "by": "c", "reason": reason, "since": time, "until": time});
            if let Some(choice) = purpose {
                record["purpose"] = json!({"recover": choice});
            }
            serde_json::from_value(record).unwrap()
        };
        for (words, choice) in [
            ("history entry 4", Choice::History(4)),
            ("revision 9.1.0", Choice::Revision("9.1.0".into())),
            ("the checkout", Choice::Checkout),
        ] {
            let released = pause(&format!("tenure recover holds Argo CD at {words}"), None);
            assert_eq!(choice_in(&released).as_ref(), Some(&choice));
            assert_eq!(choice_in(&pause("reworded", Some(choice.clone()))), Some(choice));
        }
        assert_eq!(choice_in(&pause("an incident", None)), None);
    }
}
