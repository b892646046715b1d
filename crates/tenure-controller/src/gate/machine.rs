//! The gate's phases. A step that writes to the Application comes after the status that announces
//! it has been stored, and can be repeated, so a controller may die at any moment.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;
use serde_json::Value;
use tenure_model::argocd::{Application, Health};

use super::resource::{Action, Notice, Phase, Rollout, Spec, Status, Timing, Why, why};
use super::version::{Deployment, Version};
use super::watch::Verdict;
use crate::burn::{Point, Policy};
use crate::prometheus::Range;

/// For this long after a revert, errors may still be the reverted version's.
const AFTERMATH: Duration = Duration::from_secs(120);

/// How long auto-sync has to begin a revert by itself.
const AUTO_SYNC_DELAY: Duration = Duration::from_secs(20);

/// Everything outside the gate and its Application.
pub(super) trait World {
    /// `None` while `total` shows no requests.
    fn scrape_interval(&self) -> Result<Option<Duration>>;
    fn points(&self, policy: &Policy, range: Range) -> Result<Vec<Point>>;
    /// Why the Application may not be pinned to its last good version now.
    fn blocker(&self) -> Result<Option<Why>>;
    fn hold(&self, good: &Version) -> Result<Hold>;
    fn pin(&self, good: &Version, reason: &str) -> Result<()>;
    /// Asks for a sync, unless one of that version has been tried.
    fn sync(&self, good: &Version) -> Result<()>;
    fn unpin(&self, good: &Version) -> Result<()>;
    /// The sources that its parent asked for at that time; none without a parent.
    fn declared_at(&self, time: Timestamp) -> Result<Vec<Value>>;
    /// Whether the Application, unpinned, would deploy something other than `bad`.
    fn has_changed(&self, bad: &Version) -> Result<bool>;
    fn deploys_the_same(&self, bad: &Version, new: &Version) -> Result<bool>;
    /// The fixes that `has_changed` would miss.
    fn unseen_fixes(&self, bad: &Version) -> Vec<String>;
}

/// What has become of the gate's pin.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Hold {
    Holds,
    /// Its record is there, but somebody has set the sources to something else.
    Overwritten,
    Gone,
}

pub(super) struct Machine<'a> {
    pub(super) spec: &'a Spec,
    pub(super) timing: Timing,
    pub(super) status: &'a mut Status,
    pub(super) app: &'a Application,
    pub(super) world: &'a dyn World,
    pub(super) now: Timestamp,
    /// Whether the gate was edited since its status was written.
    pub(super) is_edited: bool,
}

impl Machine<'_> {
    pub(super) fn step(&mut self) -> Result<()> {
        self.note_health();
        if let (Some(rollout), Some(good)) =
            (self.status.rollout.clone(), self.status.last_good.clone())
        {
            match self.status.phase {
                Phase::Reverting if rollout.pinned.is_none() => return self.pin(&rollout, &good),
                Phase::Reverting | Phase::Reverted => return self.keep_pinned(&rollout, &good),
                Phase::Releasing => return self.release(&good),
                _ => {}
            }
        }
        self.note_deployment();
        let Some(rollout) = self.status.rollout.clone() else {
            self.say(Phase::Idle, why("NeverSynced", "the Application has deployed nothing yet"));
            return Ok(());
        };
        match self.status.phase {
            _ if rollout.decided.is_none() => self.watch(&rollout),
            Phase::Idle => self.adopt(rollout),
            Phase::Blocked if self.is_edited || !self.is_too_late(&rollout) => self.act(),
            Phase::Released => self.await_fix(),
            _ => {}
        }
        Ok(())
    }

    /// Right after a sync, the health is still that of the version before.
    pub(super) fn is_healthy(&self) -> bool {
        let compared = self.app.status().reconciled_at();
        let synced = self.status.rollout.as_ref().and_then(|rollout| rollout.synced);
        self.app.status().is_healthy() && compared >= synced
    }

    fn note_health(&mut self) {
        let changed = self.app.status().health_changed_at();
        let (is_degraded, is_healthy) =
            (self.app.status().health() == Health::Degraded, self.app.status().is_healthy());
        let status = &mut *self.status;
        let since = changed.or(status.degraded_since).unwrap_or(self.now);
        status.degraded_since = is_degraded.then_some(since);
        status.unwell_since = status.unwell_since.or(status.degraded_since).filter(|_| !is_healthy);
    }

    fn note_deployment(&mut self) {
        let Some(Deployment { version, started, synced }) = Deployment::newest(self.app) else {
            return;
        };
        let (fault, baseline) = (String::new(), started);
        let new = Rollout {
            version,
            started,
            synced,
            baseline,
            decided: None,
            fault,
            pinned: None,
            declared: None,
        };
        let Some(old) = self.status.rollout.clone() else {
            self.status.rollout = Some(Rollout { decided: Some(self.now), ..new });
            return;
        };
        let (is_same, is_later) = (new.version == old.version, new.started > old.started);
        let is_good = self.status.last_good.as_ref() == Some(&new.version);
        let name = new.version.name.clone();
        match self.status.phase {
            _ if new.started < old.started => {}
            // That is the revert itself.
            Phase::Released | Phase::Overruled if is_good => {}
            Phase::Released if is_later => self.begin(new, &old),
            // Syncing again asks for another verdict.
            Phase::Inconclusive if is_later && old.decided.is_some() && !is_good => {
                self.begin(new, &old)
            }
            _ if is_same => self.edit_rollout(|rollout| rollout.synced = old.synced.or(new.synced)),
            Phase::Overruled => match self.world.deploys_the_same(&old.version, &new.version) {
                Ok(false) => self.begin(new, &old),
                // A moment without Argo CD must not leave a new version unwatched.
                Err(_) if self.now < self.watch_ends(&new) => {}
                _ => self.status.rollout = Some(Rollout { decided: Some(self.now), ..new }),
            },
            _ if is_good => {
                self.status.rollout = Some(new);
                self.decide(
                    Phase::Passed,
                    why("KnownGood", format!("{name} is the last good version")),
                );
            }
            _ => self.begin(new, &old),
        }
    }

    /// A rollout does not inherit an excuse from one that was never cleared.
    fn begin(&mut self, new: Rollout, old: &Rollout) {
        let just_reverted = old.pinned.is_some_and(|pinned| new.started < pinned + AFTERMATH);
        let baseline =
            if old.decided.is_none() || just_reverted { old.baseline } else { new.started };
        let message = format!("{} is being rolled out", new.version.name);
        self.status.rollout = Some(Rollout { baseline, ..new });
        self.announce(Phase::Watching, why("RolloutStarted", message));
    }

    fn adopt(&mut self, found: Rollout) {
        let name = &found.version.name;
        if self.status.last_good.is_none() && !(self.is_healthy() && found.synced.is_some()) {
            let message =
                format!("{name} was already deployed; waiting for it to be synced and Healthy");
            return self.say(Phase::Idle, why("NotHealthy", message));
        }
        self.say(
            Phase::Idle,
            why("FoundRunning", format!("{name} was running, and counts as good")),
        );
        self.status.last_good = Some(found.version);
    }

    fn watch(&mut self, rollout: &Rollout) {
        let about =
            |why: Why| Why { message: format!("{}: {}", rollout.version.name, why.message), ..why };
        match self.judge(rollout) {
            Verdict::Watching(why) => self.say(Phase::Watching, about(why)),
            Verdict::Doubtful(why) => self.say(Phase::Inconclusive, about(why)),
            Verdict::Inconclusive(why) => self.decide(Phase::Inconclusive, about(why)),
            Verdict::Passed(why) => {
                self.status.last_good = Some(rollout.version.clone());
                self.status.last_good_contents = None;
                self.decide(Phase::Passed, about(why));
            }
            Verdict::Bad(why) => {
                self.edit_rollout(|rollout| rollout.fault = about(why).message);
                self.act();
            }
        }
    }

    fn act(&mut self) {
        let fault =
            self.status.rollout.as_ref().map(|rollout| rollout.fault.clone()).unwrap_or_default();
        let (phase, Why { reason, message }) = match (self.spec.action, &self.status.last_good) {
            (Action::Observe, _) => (Phase::Failed, why("Observing", "the gate only observes")),
            (_, None) => {
                (Phase::Failed, why("NoGoodVersion", "no version has been seen to be good"))
            }
            (_, Some(good)) => match self.world.blocker() {
                Ok(None) => {
                    (Phase::Reverting, why("BadRollout", format!("reverting to {}", good.name)))
                }
                Ok(Some(blocker)) => (Phase::Blocked, blocker),
                Err(error) => (Phase::Blocked, why("Error", format!("{error:#}"))),
            },
        };
        let not = if phase == Phase::Reverting { "" } else { "not reverted: " };
        let outcome = why(reason, format!("{fault}; {not}{message}"));
        if (self.status.phase, self.status.reason.as_str()) != (phase, reason) {
            self.decide(phase, outcome);
        }
    }

    fn pin(&mut self, rollout: &Rollout, good: &Version) -> Result<()> {
        if self.world.hold(good)? == Hold::Gone {
            // While no controller ran, the pin came and went, or something else was deployed.
            if !self.is_still_deployed(rollout) {
                self.overrule(rollout);
                return Ok(());
            }
            // The gate, the parent or a person may have had second thoughts meanwhile.
            self.act();
            if self.status.phase != Phase::Reverting {
                return Ok(());
            }
            self.world.pin(good, &rollout.fault)?;
        }
        let now = self.now;
        // A failure here must not lose the note of the pin. A later step asks again.
        let declared = self.world.declared_at(now).ok();
        self.edit_rollout(|rollout| (rollout.pinned, rollout.declared) = (Some(now), declared));
        Ok(())
    }

    /// Whether every sync since the rollout began was of its own version.
    fn is_still_deployed(&self, rollout: &Rollout) -> bool {
        let entries = self.app.status().history();
        let mut since = entries.filter(|entry| entry.started_at() > Some(rollout.started));
        since.all(|entry| Version::of(&entry.revision()).as_ref() == Some(&rollout.version))
    }

    fn keep_pinned(&mut self, rollout: &Rollout, good: &Version) -> Result<()> {
        match self.world.hold(good)? {
            Hold::Gone => self.overrule(rollout),
            Hold::Overwritten => self
                .say(Phase::Releasing, why("SourceEdited", "the Application's source was edited")),
            Hold::Holds if self.status.phase == Phase::Reverting && self.runs(good) => {
                let mut message =
                    format!("{}; pinned to {} until a commit changes it", rollout.fault, good.name);
                let unseen = self.world.unseen_fixes(&rollout.version).join(" or to ");
                if !unseen.is_empty() {
                    let name = self.app.name();
                    message += &format!("; a fix to {unseen} needs `tenure unpin {name}`");
                }
                self.announce(Phase::Reverted, why("BadRollout", message));
            }
            Hold::Holds => {
                let is_overdue =
                    rollout.pinned.is_some_and(|pinned| self.now > pinned + AUTO_SYNC_DELAY);
                if self.status.phase == Phase::Reverting && (is_overdue || !self.app.auto_sync()) {
                    self.world.sync(good)?;
                }
                if rollout.declared.is_none() {
                    let declared = self.world.declared_at(rollout.pinned.unwrap_or(self.now))?;
                    self.edit_rollout(|rollout| rollout.declared = Some(declared));
                } else if self.world.has_changed(&rollout.version)? {
                    let message =
                        format!("what it deploys has changed since {}", rollout.version.name);
                    self.say(Phase::Releasing, why("Changed", message));
                }
            }
        }
        Ok(())
    }

    fn runs(&self, good: &Version) -> bool {
        let synced = Deployment::newest(self.app).filter(|newest| newest.synced.is_some());
        let rollout = self.status.rollout.as_ref().map(|rollout| rollout.started);
        synced.is_some_and(|newest| newest.version == *good && Some(newest.started) >= rollout)
            || Version::settled(self.app).as_ref() == Some(good)
    }

    fn overrule(&mut self, rollout: &Rollout) {
        let name = &rollout.version.name;
        match self.world.blocker() {
            Ok(Some(Why { reason: reason @ "WontHold", message })) => {
                self.announce(
                    Phase::Failed,
                    why(reason, format!("{}; the pin was undone: {message}", rollout.fault)),
                );
            }
            _ => {
                let message =
                    format!("somebody removed the pin; {name} will not be reverted again");
                self.announce(Phase::Overruled, why("Unpinned", message));
            }
        }
    }

    fn release(&mut self, good: &Version) -> Result<()> {
        self.world.unpin(good)?;
        let message = format!("{}; the pin is gone", self.status.message);
        self.announce(Phase::Released, why("Unpinned", message));
        Ok(())
    }

    /// A commit that undoes the bad one leaves Argo CD nothing to sync.
    fn await_fix(&mut self) {
        let (Some(settled), Some(newest)) =
            (Version::settled(self.app), Deployment::newest(self.app))
        else {
            return;
        };
        if self.status.last_good.as_ref() == Some(&newest.version) {
            let Deployment { version, started, synced } = newest;
            self.edit_rollout(|old| {
                *old = Rollout { version, started, synced, fault: String::new(), ..old.clone() }
            });
            let message = format!("{} deploys what the last good version does", settled.name);
            self.announce(Phase::Passed, why("KnownGood", message));
        }
    }

    fn edit_rollout(&mut self, edit: impl FnOnce(&mut Rollout)) {
        if let Some(rollout) = &mut self.status.rollout {
            edit(rollout);
        }
    }

    fn decide(&mut self, phase: Phase, why: Why) {
        let now = self.now;
        self.edit_rollout(|rollout| rollout.decided = rollout.decided.or(Some(now)));
        self.announce(phase, why);
    }

    fn announce(&mut self, phase: Phase, why: Why) {
        self.status.untold.push(Notice {
            time: self.now,
            event: phase.to_string(),
            reason: why.reason.to_owned(),
            message: why.message.clone(),
            warning: !matches!(phase, Phase::Watching | Phase::Passed | Phase::Released),
        });
        self.say(phase, why);
    }

    fn say(&mut self, phase: Phase, Why { reason, message }: Why) {
        (self.status.phase, self.status.reason) = (phase, reason.to_owned());
        self.status.message = message;
    }
}
