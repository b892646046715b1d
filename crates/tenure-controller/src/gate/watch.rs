//! One look at a rollout that is being watched.

use std::time::Duration;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::machine::Machine;
use super::resource::{Rollout, Why, why};
use crate::burn::{self, Conclusion, Counts, LONG_WINDOW, Policy};
use crate::prometheus::Range;

/// How long after its end a watch may go on, to see a burn out or to wait for Prometheus.
const OVERTIME: Duration = Duration::from_secs(300);

pub(super) enum Verdict {
    /// No verdict yet.
    Watching(Why),
    /// The same, and as things stand there will be none.
    Doubtful(Why),
    Inconclusive(Why),
    Passed(Why),
    Bad(Why),
}

impl Machine<'_> {
    pub(super) fn watch_ends(&self, rollout: &Rollout) -> Timestamp {
        rollout.synced.unwrap_or(rollout.started) + self.timing.watch_for
    }

    /// A fault that is seen this long after a rollout need not be the rollout's.
    pub(super) fn is_too_late(&self, rollout: &Rollout) -> bool {
        self.now > self.watch_ends(rollout) + OVERTIME + self.timing.sustain.unwrap_or_default()
    }

    pub(super) fn judge(&mut self, rollout: &Rollout) -> Verdict {
        let is_too_late = self.is_too_late(rollout);
        if let Some(fault) = self.degradation(rollout).filter(|_| !is_too_late) {
            return Verdict::Bad(fault);
        }
        let verdict = self.judge_traffic(rollout).unwrap_or_else(|error| {
            Verdict::Doubtful(why("PrometheusError", format!("{error:#}")))
        });
        match verdict {
            Verdict::Bad(fault) if is_too_late => Verdict::Inconclusive(why(
                "TooLate",
                format!("{}, but its watch had ended before a controller looked", fault.message),
            )),
            Verdict::Watching(why) | Verdict::Doubtful(why) if is_too_late => {
                Verdict::Inconclusive(why)
            }
            verdict => verdict,
        }
    }

    /// An autoscaler that has no metrics yet makes an Application Degraded for a moment.
    fn degradation(&self, rollout: &Rollout) -> Option<Why> {
        let sustain = self.timing.sustain.unwrap_or(burn::default_sustain(Duration::ZERO));
        let since = self.status.degraded_since?.max(rollout.started);
        let is_its_doing = self.status.unwell_since? >= rollout.baseline;
        (is_its_doing && self.now >= since + sustain)
            .then(|| why("Degraded", "it made the Application Degraded"))
    }

    fn judge_traffic(&mut self, rollout: &Rollout) -> Result<Verdict> {
        let ends = self.watch_ends(rollout);
        let no_data = why("NoData", "`total` shows no requests");
        let Some(scrape) = self.world.scrape_interval()? else {
            return Ok(if self.now < ends {
                Verdict::Doubtful(no_data)
            } else {
                Verdict::Inconclusive(no_data)
            });
        };
        let sustain = self.timing.sustain.unwrap_or(burn::default_sustain(scrape));
        let policy = Policy::new(self.spec.objective, self.spec.burn_rate, scrape, sustain);
        let elapsed = between(rollout.started, self.now);
        let range = Range::back_from(self.now, elapsed.min(policy.reach()), policy.step());
        let points = self.world.points(&policy, range)?;
        let recent = policy.recent(&points);
        self.status.burn_rate =
            (recent.total > 0.0).then(|| format!("{:.1}", policy.burn_rate(recent)));

        let doubt =
            |why| if self.now < ends { Verdict::Doubtful(why) } else { Verdict::Inconclusive(why) };
        if let Some((lasted, counts)) = policy.burn(&points) {
            let before = self
                .world
                .points(&policy, Range::back_from(rollout.baseline, LONG_WINDOW, scrape))?;
            return Ok(match policy.under_way(counts, &before) {
                Some(earlier) => doubt(why(
                    "AlreadyBurning",
                    format!(
                        "the budget was burning at {:.0}x before it",
                        policy.burn_rate(earlier)
                    ),
                )),
                None if lasted >= sustain => {
                    Verdict::Bad(why("Burning", describe(&policy, counts)))
                }
                None => Verdict::Watching(why(
                    "Burning",
                    format!("{}; that must last {:#}", describe(&policy, counts), signed(sustain)),
                )),
            });
        }
        if self.now >= ends {
            return self.conclude(rollout, &policy, no_data);
        }
        // New pods need two scrapes before they count.
        let is_silent =
            elapsed > scrape * 3 && points.iter().flatten().all(|counts| counts.total == 0.0);
        Ok(match is_silent {
            true => Verdict::Doubtful(no_data),
            false => Verdict::Watching(why("WithinBudget", format!("watching it until {ends:.0}"))),
        })
    }

    fn conclude(&self, rollout: &Rollout, policy: &Policy, no_data: Why) -> Result<Verdict> {
        let ends = self.watch_ends(rollout);
        let span = between(rollout.started + policy.scrape, ends);
        let points = self.world.points(policy, Range::back_from(ends, span, policy.scrape))?;
        Ok(match policy.conclude(&points) {
            _ if rollout.synced.is_none() => {
                Verdict::Doubtful(why("SyncUnfinished", "its sync has not succeeded"))
            }
            Conclusion::NoData => Verdict::Inconclusive(Why {
                message: format!("{} for much of the watch", no_data.message),
                ..no_data
            }),
            Conclusion::LittleTraffic(counts) => Verdict::Inconclusive(why(
                "LittleTraffic",
                format!(
                    "it had {:.0} requests, and a verdict takes {:.0}",
                    counts.total,
                    policy.requests_needed()
                ),
            )),
            Conclusion::Unsteady(counts) => Verdict::Inconclusive(why(
                "Unsteady",
                format!("{}, but not in one burn of its own", describe(policy, counts)),
            )),
            Conclusion::Passed(_) if !self.is_healthy() => Verdict::Watching(why(
                "NotHealthy",
                format!("the Application is {}", self.app.status().health()),
            )),
            Conclusion::Passed(counts) => {
                Verdict::Passed(why("WithinBudget", describe(policy, counts)))
            }
        })
    }
}

fn describe(policy: &Policy, counts: Counts) -> String {
    let (Counts { errors, total }, rate) = (counts, policy.burn_rate(counts));
    format!("{errors:.0} of {total:.0} requests failed, a burn rate of {rate:.1}x")
}

fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

fn signed(duration: Duration) -> SignedDuration {
    duration.try_into().unwrap_or_default()
}
