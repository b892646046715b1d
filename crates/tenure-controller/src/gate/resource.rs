//! The RolloutGate. Its status is all that the controller remembers.

use std::collections::BTreeMap;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tenure_actions::harm::Outline;
use tenure_model::{Json, ObjectId, secret};

use super::version::Version;

pub const GROUP: &str = "tenure.dev";
pub const KIND: &str = "RolloutGate";
/// The file is a link to the chart's, which `cargo package` follows.
pub const CRD: &str = tenure_charts::GATE_CRD;

const ARMED: &str = "Armed";
const STALLED: &str = "Stalled";

#[derive(Clone, Debug)]
pub struct Gate {
    pub id: ObjectId,
    pub uid: String,
    pub generation: i64,
    pub spec: Spec,
    pub status: Status,
}

/// The API server fills in the defaults and checks the types.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    pub application: String,
    pub objective: f64,
    pub errors: String,
    pub total: String,
    pub action: Action,
    pub burn_rate: f64,
    watch_for: String,
    interval: String,
    sustain_for: Option<String>,
    scrape_interval: Option<String>,
    #[serde(default)]
    pub allow_data_loss: bool,
    #[serde(default)]
    pub allow_hooks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Action {
    Observe,
    Revert,
}

#[derive(Clone, Copy)]
pub(super) struct Timing {
    pub(super) watch_for: Duration,
    pub(super) interval: Duration,
    pub(super) sustain: Option<Duration>,
    pub(super) scrape: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    pub phase: Phase,
    pub reason: String,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub burn_rate: Option<String>,
    pub observed_generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_good: Option<Version>,
    /// What a revert to `last_good` would bring.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) last_good_contents: Option<Contents>,
    /// Since when the Application has been Degraded without a break.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) degraded_since: Option<Timestamp>,
    /// When it first was, since it last was Healthy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) unwell_since: Option<Timestamp>,
    /// News that has not yet reached both the Events and the webhook.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) untold: Vec<Notice>,
    conditions: Vec<Condition>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// No rollout has been seen yet.
    #[default]
    Idle,
    Watching,
    Passed,
    Inconclusive,
    /// The rollout is bad, and the gate only observes or has nothing to go back to.
    Failed,
    /// The rollout is bad, and a revert would be unsafe or would not hold.
    Blocked,
    Reverting,
    Reverted,
    Releasing,
    /// The pin is gone, and the next rollout has not begun.
    Released,
    /// A person removed the pin.
    Overruled,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rollout {
    pub version: Version,
    pub started: Timestamp,
    /// When its sync succeeded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub synced: Option<Timestamp>,
    /// What was wrong before this time is not the rollout's.
    pub(super) baseline: Timestamp,
    /// When its watch ended.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided: Option<Timestamp>,
    /// Why it is bad, as a clause.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) fault: String,
    /// When the gate pinned the Application because of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) pinned: Option<Timestamp>,
    /// The sources that the Application's parent asked for at that time; none without a parent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) declared: Option<Vec<Value>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Contents {
    /// Its objects that hold data.
    pub(super) data: Vec<String>,
    /// How it declares them.
    pub(super) outlines: BTreeMap<String, Outline>,
    /// The hooks that each sync of it runs.
    pub(super) hooks: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Notice {
    pub(super) time: Timestamp,
    /// A phase, or `NotArmed`.
    pub(super) event: String,
    pub(super) reason: String,
    pub(super) message: String,
    pub(super) warning: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    #[serde(rename = "type")]
    name: String,
    status: String,
    pub reason: String,
    pub message: String,
    last_transition_time: Timestamp,
}

/// A word for programs and a sentence for people.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Why {
    pub(super) reason: &'static str,
    pub(super) message: String,
}

pub(super) fn why(reason: &'static str, message: impl Into<String>) -> Why {
    Why { reason, message: secret::hide(&message.into()) }
}

impl Gate {
    pub fn from_body(body: &Value) -> Result<Self> {
        let id = ObjectId::of(body, "");
        // Serde's message could quote a Helm value.
        let unreadable = || format!("{id} does not fit this version of tenure; apply its CRD");
        let status = body.get("status").map_or(Ok(Status::default()), Status::deserialize);
        Ok(Self {
            uid: body["metadata"]["uid"].text().to_owned(),
            generation: body["metadata"]["generation"].as_i64().unwrap_or_default(),
            spec: Spec::deserialize(&body["spec"]).ok().with_context(unreadable)?,
            status: status.ok().with_context(unreadable)?,
            id,
        })
    }
}

impl Spec {
    /// Also checks what the CRD cannot.
    pub(super) fn timing(&self) -> Result<Timing> {
        ensure!(
            self.burn_rate * (100.0 - self.objective) < 100.0,
            "at objective {} not even a total outage burns at over {}x; lower burnRate",
            self.objective,
            self.burn_rate,
        );
        for (name, query) in [("errors", &self.errors), ("total", &self.total)] {
            let is_rate = query.contains("rate(") && !query.contains("increase(");
            ensure!(!is_rate, "{name} must count requests: use increase(), not rate()");
        }
        let optional = |name, text: &Option<String>, most| {
            text.as_ref().map(|text| duration(name, text, most)).transpose()
        };
        Ok(Timing {
            watch_for: duration("watchFor", &self.watch_for, SignedDuration::from_hours(3))?,
            interval: duration("interval", &self.interval, SignedDuration::from_mins(5))?,
            sustain: optional("sustainFor", &self.sustain_for, SignedDuration::from_mins(30))?,
            scrape: optional(
                "scrapeInterval",
                &self.scrape_interval,
                SignedDuration::from_mins(5),
            )?,
        })
    }
}

fn duration(name: &str, text: &str, most: SignedDuration) -> Result<Duration> {
    let given =
        text.parse().ok().filter(|given| (SignedDuration::from_secs(1)..=most).contains(given));
    Ok(given.with_context(|| format!("{name} must be from 1s to {most:#}"))?.unsigned_abs())
}

impl Status {
    /// `None` until a controller has looked at the gate.
    pub fn armed(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.name == ARMED)
    }

    /// Whether the newest rollout is still being watched.
    pub fn is_watching(&self) -> bool {
        self.rollout.as_ref().is_some_and(|rollout| rollout.decided.is_none())
    }

    pub(super) fn set_armed(&mut self, armed: &Result<String, Why>, now: Timestamp) {
        let was_armed = self.armed().is_some_and(Condition::holds);
        let Why { reason, message } = match armed {
            Ok(message) => why(ARMED, message),
            Err(why) => why.clone(),
        };
        if was_armed && armed.is_err() {
            let (event, reason, message) = ("NotArmed".into(), reason.into(), message.clone());
            self.untold.push(Notice { time: now, event, reason, message, warning: true });
        }
        self.set_condition(ARMED, Some(armed.is_ok()), reason, &message, now);
    }

    /// What keeps the gate from its next step, if anything does.
    pub fn stalled(&self) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.name == STALLED)
    }

    pub(super) fn set_stalled(&mut self, error: Option<&anyhow::Error>, now: Timestamp) {
        match error {
            Some(error) => {
                self.set_condition(STALLED, Some(true), "Error", &format!("{error:#}"), now)
            }
            None => self.conditions.retain(|condition| condition.name != STALLED),
        }
    }

    /// Conditions for `kubectl wait`, which restate the phase.
    pub(super) fn restate_phase(&mut self, now: Timestamp) {
        let passed = match self.phase {
            Phase::Passed => Some(true),
            Phase::Idle | Phase::Watching | Phase::Inconclusive | Phase::Released => None,
            _ => Some(false),
        };
        let (phase, pinned) = (self.phase.to_string(), self.phase == Phase::Reverted);
        self.set_condition("Passed", passed, &phase, "", now);
        self.set_condition("Reverted", Some(pinned), &phase, "", now);
    }

    fn set_condition(
        &mut self,
        name: &str,
        holds: Option<bool>,
        reason: &str,
        message: &str,
        now: Timestamp,
    ) {
        let status = holds.map_or("Unknown", |holds| if holds { "True" } else { "False" });
        let old = self.conditions.extract_if(.., |condition| condition.name == name).last();
        let since = old.filter(|old| old.status == status).map(|old| old.last_transition_time);
        let [name, status, reason] = [name, status, reason].map(str::to_owned);
        let message = secret::hide(message);
        let last_transition_time =
            since.or(Timestamp::from_second(now.as_second()).ok()).unwrap_or(now);
        self.conditions.push(Condition { name, status, reason, message, last_transition_time });
        self.conditions.sort_by(|a, b| a.name.cmp(&b.name));
    }
}

impl Condition {
    pub fn holds(&self) -> bool {
        self.status == "True"
    }
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
