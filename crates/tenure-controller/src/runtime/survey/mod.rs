//! Follows the cluster, and runs the rules on it again when it has changed.

mod drift;
mod figures;
mod trim;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use tenure_cluster::{Cluster, Reflector};
use tenure_estate::{Reader, Sources};
use tenure_model::config::Config;
use tenure_model::estate::Estate;
use tenure_model::live::LiveCluster;
use tenure_model::{Finding, ObjectId, Severity, words};
use tenure_rules::drift::Cause;

use super::{Shared, TICK};
use crate::events::Event;
use crate::fights::{Fight, Fights};
use crate::gate::{self, Scheduler};
use crate::{lock, log, metrics};

use drift::{Explainer, Explanation};

/// The rules wait this long after a change, and also this many times as long as they last took.
const DEBOUNCE: Duration = Duration::from_secs(5);
const REST: u32 = 20;
/// Pauses and waivers expire without any change.
const LONGEST_REST: Duration = Duration::from_secs(60);
const MAX_EVENTS_AT_ONCE: usize = 25;

pub(super) struct Survey {
    reflector: Reflector,
    reader: Reader,
    fights: Fights,
    explainer: Explainer,
    scheduler: Arc<Scheduler>,
    /// What has been logged, and what has been made an Event, of all that is still so.
    logged: BTreeSet<String>,
    published: BTreeSet<(ObjectId, String)>,
}

/// Something that is wrong.
struct News {
    /// What stays the same while it lasts.
    key: String,
    reason: &'static str,
    message: String,
    applications: Vec<ObjectId>,
}

impl Survey {
    pub(super) fn new(
        cluster: &Cluster,
        config: Config,
        scheduler: Arc<Scheduler>,
    ) -> Result<Self> {
        let gates = vec![(gate::GROUP.to_owned(), gate::KIND.to_owned())];
        let rules = [tenure_rules::bodies_needed(), tenure_rules::drift::bodies_needed()];
        Ok(Self {
            reflector: cluster
                .reflector([rules.concat(), Fights::bodies_needed(), gates].concat(), trim::trim),
            reader: Reader::new(Sources { config, ..Sources::default() })?,
            fights: Fights::default(),
            explainer: Explainer::default(),
            scheduler,
            logged: BTreeSet::new(),
            published: BTreeSet::new(),
        })
    }

    pub(super) fn run(&mut self, shared: &Shared) {
        let [mut failures, mut drift_failures] = [(); 2].map(|()| log::Repeating::default());
        let (mut due, mut rest) = (Instant::now(), DEBOUNCE);
        let (mut kinds, mut led) = (0, false);
        while !shared.stop.wait(Duration::ZERO) {
            let mut changed = self.follow(shared);
            if let Some(outcome) = self.explainer.collect() {
                changed |= outcome.is_ok();
                drift_failures.report("drift", &shared.attempt("drift", || outcome));
            }
            let current = (self.reflector.current_kinds(), shared.leads());
            if changed || current != (kinds, led) {
                due = due.min(Instant::now() + rest);
            }
            (kinds, led) = current;
            shared.metrics.set(metrics::WATCHED_KINDS, &[], kinds as f64);
            if Instant::now() >= due && self.reflector.has_started() {
                let started = Instant::now();
                failures.report("rules", &shared.attempt("rules", || self.survey(shared)));
                rest = DEBOUNCE.max(started.elapsed() * REST).min(LONGEST_REST);
                due = Instant::now() + LONGEST_REST;
                shared.ready.store(true, Ordering::Relaxed);
            }
        }
    }

    /// Says whether anything changed that a rule could care about.
    fn follow(&mut self, shared: &Shared) -> bool {
        let (mut changes, mut matters) = (0.0, false);
        self.reflector.follow(TICK, |old, new| {
            changes += 1.0;
            matters |= old.or(new).is_some_and(|object| object.id.kind != "Lease");
            self.fights.observe(old, new, Timestamp::now());
            self.scheduler.observe(old, new);
        });
        shared.metrics.count(metrics::CHANGES, &[], changes);
        *lock(&shared.cluster) = self.reflector.cluster().clone();
        *lock(&shared.heartbeat) = Instant::now();
        matters
    }

    fn survey(&mut self, shared: &Shared) -> Result<()> {
        let (started, live) = (Instant::now(), self.reflector.live());
        let estate = self.reader.read(|| Ok(vec![live.clone()]))?;
        let findings = tenure_rules::check(&estate);
        let fights = self.fights.current(&live, estate.time);
        let drift = self.explainer.explanations(&live, self.reflector.cluster());
        let mut samples = figures::of(&estate, &findings, &fights, &drift);
        samples.add(metrics::SURVEY_TIME, &[], estate.time.as_second() as f64);
        samples.add(metrics::SURVEY_SECONDS, &[], started.elapsed().as_secs_f64());
        shared.metrics.replace("survey", samples);
        let mut news = news(&estate, &findings, &fights);
        news.extend(drift.iter().filter_map(news_of_drift));
        drop(estate);
        self.log(&news);
        if shared.leads() {
            self.publish(&news, &live, shared);
        }
        Ok(())
    }

    fn log(&mut self, news: &[News]) {
        for item in news.iter().filter(|item| !self.logged.contains(&item.key)) {
            log::warn(item.reason, &item.message);
        }
        self.logged = news.iter().map(|item| item.key.clone()).collect();
    }

    fn publish(&mut self, news: &[News], live: &LiveCluster, shared: &Shared) {
        let before = std::mem::take(&mut self.published);
        let (mut allowance, mut failures) = (MAX_EVENTS_AT_ONCE, log::Repeating::default());
        for News { key, reason, message, applications } in news {
            for app in applications.iter().filter_map(|id| live.object(id)) {
                let entry = (app.id.clone(), key.clone());
                if !before.contains(&entry) {
                    if allowance == 0 {
                        continue;
                    }
                    allowance -= 1;
                    let event = Event {
                        about: &app.id,
                        uid: &app.uid,
                        key,
                        is_warning: true,
                        reason,
                        message,
                    };
                    let outcome =
                        shared.attempt("events", || event.publish(self.reflector.cluster()));
                    failures.report("events", &outcome);
                }
                self.published.insert(entry);
            }
        }
    }
}

fn news(estate: &Estate, findings: &[Finding], fights: &[Fight]) -> Vec<News> {
    let findings =
        findings.iter().filter(|finding| finding.severity > Severity::Note).map(|finding| {
            let Finding { severity, rule, message, help, .. } = finding;
            let apps = finding.owners.iter().filter_map(|&owner| estate.app(owner)?.live.as_ref());
            News {
                key: format!("{rule} {message}"),
                reason: "Finding",
                message: format!("{severity}[{rule}]: {message}; {help}"),
                applications: apps.map(|app| app.manifest.id.clone()).collect(),
            }
        });
    let fights = fights.iter().map(|fight| News {
        key: fight.key(),
        reason: "Fight",
        message: fight.to_string(),
        applications: fight.application.iter().cloned().collect(),
    });
    let mut spots: Vec<_> = estate.blind_spots.iter().collect();
    spots.sort_by_key(|spot| &spot.why);
    let spots = spots.chunk_by(|a, b| a.why == b.why).map(|group| {
        let what = words::list(group.iter().map(|spot| &spot.what), 8);
        let message = format!("{what}: {}; {}", group[0].why, group[0].help);
        News { key: message.clone(), reason: "BlindSpot", message, applications: Vec::new() }
    });
    fights.chain(findings).chain(spots).collect()
}

/// A commit that has yet to be synced is no news.
fn news_of_drift(drift: &Explanation) -> Option<News> {
    let Explanation { application, object, cause, writer } = drift;
    let name = &application.name;
    let message =
        format!("{object} differs from Git ({cause}, by {writer}); see `tenure drift {name}`");
    matches!(cause, Cause::ManualEdit | Cause::OtherOwner | Cause::Controller | Cause::Webhook)
        .then(|| News {
            key: message.clone(),
            reason: "Drift",
            message,
            applications: vec![application.clone()],
        })
}
