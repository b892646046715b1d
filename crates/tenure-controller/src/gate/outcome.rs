//! What a gate says to a pipeline that waits for it.

use tenure_model::argocd::Application;

use super::resource::{Gate, Phase};
use super::version::{Deployment, Version};

/// From the best to the worst.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Good,
    Inconclusive,
    /// With what it waits for.
    Pending(String),
    Bad,
}

impl Gate {
    /// The verdict on `revision`, which may be a short commit, or else on whatever is newest.
    pub fn outcome(&self, app: &Application, revision: Option<&str>) -> Outcome {
        let status = &self.status;
        let Some(rollout) = &status.rollout else {
            let message = Some(status.message.as_str()).filter(|message| !message.is_empty());
            return Outcome::Pending(
                message.unwrap_or("no controller has looked at the gate").into(),
            );
        };
        let has = |version: &Version| revision.is_none_or(|wanted| version.has(wanted));
        let is_seen =
            Deployment::newest(app).is_some_and(|newest| newest.version == rollout.version);
        // A commit that changes nothing for this Application shares the verdict on what runs.
        let is_settled = is_seen && Version::settled(app).is_some_and(|settled| has(&settled));
        let is_named = revision.is_some() && has(&rollout.version);
        let is_held = matches!(
            status.phase,
            Phase::Reverting | Phase::Reverted | Phase::Overruled | Phase::Failed | Phase::Blocked
        );
        if !(is_settled || is_named || (revision.is_none() && (is_held || status.is_watching()))) {
            let awaited = revision.unwrap_or("what is in Git");
            return Outcome::Pending(format!(
                "{awaited} has not been rolled out; the gate is {}",
                status.phase
            ));
        }
        match status.phase {
            _ if status.is_watching() => Outcome::Pending(status.message.clone()),
            Phase::Idle if status.last_good.is_none() => Outcome::Pending(status.message.clone()),
            Phase::Reverting => Outcome::Pending(status.message.clone()),
            Phase::Idle | Phase::Passed => Outcome::Good,
            Phase::Inconclusive => Outcome::Inconclusive,
            _ => Outcome::Bad,
        }
    }
}
