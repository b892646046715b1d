//! Fields that keep changing hands, found in the stream of changes to a cluster.

mod handovers;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use jiff::{SignedDuration, Timestamp};
use tenure_model::argocd::{Application, GROUP};
use tenure_model::live::{LiveCluster, LiveObject};
use tenure_model::{Json, ObjectId, words};

use handovers::{Handover, UNNAMED};

/// Two rounds make a fight when they are this close. Slower ones must be three, at a steady pace:
/// a person who is overruled twice in a day is not in a fight. Nor is one who sets and removes a
/// field twice, so doubtful removals must be steady too.
const QUICK: SignedDuration = SignedDuration::from_mins(10);
const STEADY_WITHIN: f64 = 0.25;
/// A fight is over after this many periods of quiet, and no sooner than the longest pause of
/// Argo CD's self-heal.
const QUIET_PERIODS: i32 = 2;
const LEAST_QUIET: SignedDuration = SignedDuration::from_mins(6);
/// Long enough for a nightly job.
const MEMORY: SignedDuration = SignedDuration::from_hours(26);
const MAX_FIELDS: usize = 10_000;
const MAX_HANDOVERS: usize = 12;
/// How long after its Job is created a run may write.
const JOB_DELAY: SignedDuration = SignedDuration::from_mins(5);

/// Writers that keep taking fields of one object from each other.
#[derive(Clone, Debug, PartialEq)]
pub struct Fight {
    pub object: ObjectId,
    pub fields: Vec<String>,
    pub writers: Vec<String>,
    /// The usual time from one writer's turn to its next.
    pub period: SignedDuration,
    /// The Application that deploys the object.
    pub application: Option<ObjectId>,
    /// The CronJobs of which each run is followed by a turn, with their schedules.
    pub cron_jobs: Vec<(ObjectId, String)>,
}

#[derive(Default)]
pub struct Fights {
    turns: BTreeMap<(ObjectId, String), Vec<Turn>>,
    /// When each CronJob's Jobs were created.
    runs: BTreeMap<ObjectId, BTreeSet<Timestamp>>,
}

struct Turn {
    writer: String,
    time: Timestamp,
    is_doubtful: bool,
}

impl Fights {
    /// The kinds whose bodies [`Self::current`] reads.
    pub fn bodies_needed() -> Vec<(String, String)> {
        vec![("batch".to_owned(), "CronJob".to_owned())]
    }

    pub fn observe(&mut self, old: Option<&LiveObject>, new: Option<&LiveObject>, now: Timestamp) {
        match (old, new) {
            (None, Some(job)) if job.id.is("batch", "Job") => self.note_run(job),
            (Some(old), Some(new)) if old.uid == new.uid => {
                for Handover { field, from, to, is_doubtful } in
                    self.returns(old, new).into_iter().chain(handovers::between(old, new))
                {
                    let turn = Turn { writer: to, time: now, is_doubtful };
                    self.note_turn((new.id.clone(), field), &from, turn);
                }
            }
            _ => {}
        }
    }

    /// The fights that are going on. It forgets what is too old to become one.
    pub fn current(&mut self, live: &LiveCluster, now: Timestamp) -> Vec<Fight> {
        self.runs.retain(|cron_job, _| live.object(cron_job).is_some());
        self.turns.retain(|(object, _), turns| {
            live.object(object).is_some() && quiet_for(turns, now) < MEMORY
        });
        let mut fights: BTreeMap<_, Fight> = BTreeMap::new();
        for ((object, field), turns) in &self.turns {
            let Some(period) = period(turns, now) else { continue };
            let writers: BTreeSet<_> = turns.iter().map(|turn| turn.writer.clone()).collect();
            let fight = fights.entry((object, writers.clone())).or_insert_with(|| Fight {
                object: object.clone(),
                fields: Vec::new(),
                writers: writers.into_iter().collect(),
                period,
                application: None,
                cron_jobs: self.cron_jobs_behind(turns, live),
            });
            fight.fields.push(field.clone());
        }
        let mut fights: Vec<_> = fights.into_values().collect();
        name_applications(&mut fights, live);
        fights
    }

    /// The removed fields that this write puts back. No other new field is worth remembering.
    fn returns(&self, old: &LiveObject, new: &LiveObject) -> Vec<Handover> {
        let known = self.turns.range((new.id.clone(), String::new())..);
        let known = known.take_while(|((object, _), _)| *object == new.id);
        let mut known =
            known.filter_map(|((_, field), turns)| Some((field, turns.last()?))).peekable();
        let added = known.peek().map(|_| handovers::added(old, new)).unwrap_or_default();
        known
            .filter_map(|(field, last)| {
                let (from, to) = (last.writer.clone(), added.get(field)?.clone());
                (from != to).then(|| Handover {
                    field: field.clone(),
                    from,
                    to,
                    is_doubtful: false,
                })
            })
            .collect()
    }

    fn note_run(&mut self, job: &LiveObject) {
        let owner = job.owner_references.iter().find(|owner| owner.kind == "CronJob");
        let Some((owner, created)) = owner.zip(job.created) else { return };
        let cron_job = ObjectId::new("batch", "CronJob", &job.id.namespace, &owner.name);
        let runs = self.runs.entry(cron_job).or_default();
        runs.insert(created);
        if runs.len() > MAX_HANDOVERS {
            runs.pop_first();
        }
    }

    fn note_turn(&mut self, field: (ObjectId, String), loser: &str, turn: Turn) {
        if self.turns.len() >= MAX_FIELDS && !self.turns.contains_key(&field) {
            // A migration moves many fields once, and must not crowd out a fight.
            self.turns.retain(|_, turns| turns.len() > 1);
            if self.turns.len() >= MAX_FIELDS / 2 {
                self.turns.pop_first();
            }
        }
        let turns = self.turns.entry(field).or_default();
        // A field can leave several co-owners in one write.
        if turns.last().is_none_or(|last| last.writer == loser || last.time != turn.time) {
            turns.push(turn);
        }
        if turns.len() > MAX_HANDOVERS {
            turns.remove(0);
        }
    }

    fn cron_jobs_behind(&self, turns: &[Turn], live: &LiveCluster) -> Vec<(ObjectId, String)> {
        let matches = |runs| turns.iter().any(|turn| follows(&times_of(&turn.writer, turns), runs));
        let described = |cron_job: &ObjectId| {
            let schedule = live.object(cron_job)?.body.as_ref()?["spec"]["schedule"].text();
            Some((cron_job.clone(), schedule.to_owned()))
        };
        self.runs
            .iter()
            .filter(|(_, runs)| matches(runs))
            .filter_map(|(id, _)| described(id))
            .collect()
    }
}

fn quiet_for(turns: &[Turn], now: Timestamp) -> SignedDuration {
    turns.last().map_or(MEMORY, |last| now.duration_since(last.time))
}

fn times_of(writer: &str, turns: &[Turn]) -> Vec<Timestamp> {
    turns.iter().filter(|turn| turn.writer == writer).map(|turn| turn.time).collect()
}

fn gaps(times: &[Timestamp]) -> Vec<SignedDuration> {
    times.windows(2).map(|pair| pair[1].duration_since(pair[0])).collect()
}

fn is_near(gap: SignedDuration, period: SignedDuration) -> bool {
    (gap - period).abs() <= period.mul_f64(STEADY_WITHIN)
}

/// The period, if these turns are a fight that is still going on.
fn period(turns: &[Turn], now: Timestamp) -> Option<SignedDuration> {
    let mut gaps = gaps(&times_of(&turns.last()?.writer, turns));
    let newest = *gaps.last().filter(|_| turns.len() >= 4)?;
    gaps.sort();
    let period = gaps[(gaps.len() - 1) / 2];
    let is_steady = gaps.iter().filter(|&&gap| is_near(gap, period)).count() >= 2;
    let goes_on = quiet_for(turns, now) <= LEAST_QUIET.max(period * QUIET_PERIODS);
    let is_quick = newest <= QUICK && !turns.iter().any(|turn| turn.is_doubtful);
    ((is_quick || is_steady) && goes_on).then_some(period)
}

/// Whether the newest writes came one after each run, at the runs' own pace.
fn follows(writes: &[Timestamp], runs: &BTreeSet<Timestamp>) -> bool {
    let writes = &writes[writes.len().saturating_sub(3)..];
    let Some(last) = writes.last().filter(|_| writes.len() >= 2) else { return false };
    let mut runs: Vec<_> = runs.range(..=last).rev().take(writes.len()).copied().collect();
    runs.reverse();
    let soon_after =
        |(write, run): (&Timestamp, &Timestamp)| write.duration_since(*run) <= JOB_DELAY;
    runs.len() == writes.len()
        && writes.iter().zip(&runs).all(soon_after)
        && gaps(writes).into_iter().zip(gaps(&runs)).all(|(gap, period)| is_near(gap, period))
}

fn name_applications(fights: &mut [Fight], live: &LiveCluster) {
    if fights.is_empty() {
        return;
    }
    let apps = live.objects.iter().filter(|object| object.id.is(GROUP, "Application"));
    let apps = apps.filter_map(|app| Application::from_manifest(app.manifest()?));
    for app in apps.filter(Application::deploys_here) {
        for resource in app.resources() {
            let start = fights.partition_point(|fight| fight.object < resource.id);
            for fight in fights[start..].iter_mut().take_while(|fight| fight.object == resource.id)
            {
                fight.application = Some(app.manifest.id.clone());
            }
        }
    }
}

impl Fight {
    /// What stays the same while it goes on.
    pub fn key(&self) -> String {
        format!("{} {:?} {:?}", self.object, self.writers, self.cron_jobs)
    }
}

impl fmt::Display for Fight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let period = SignedDuration::from_secs(self.period.as_secs_f64().round().max(1.0) as i64);
        let (writers, fields) = (words::list(&self.writers, 4), words::list(&self.fields, 3));
        let what = format!("{fields} of {}", self.object);
        match self.writers.as_slice() {
            [unnamed, adder] | [adder, unnamed] if unnamed == UNNAMED => {
                write!(f, "{adder} keeps adding {what} and {UNNAMED} keeps removing it")?;
            }
            _ => write!(f, "{writers} keep taking {what} from each other")?,
        }
        write!(f, ", every {period:#}")?;
        let named = self.cron_jobs.iter().map(|(id, schedule)| format!("{id} ({schedule})"));
        match self.cron_jobs.as_slice() {
            [] => Ok(()),
            _ => write!(f, ", in step with {}", words::list(named, 3)),
        }
    }
}
