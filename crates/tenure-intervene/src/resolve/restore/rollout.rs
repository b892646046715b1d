//! Waiting for restored workloads, and what Kubernetes warned of meanwhile.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tenure_actions::{Poll, Step, progress, stop_short, wait_for};
use tenure_model::{Json, ObjectId, secret};

use super::Work;

const MOST_EVENTS_SHOWN: usize = 10;

/// Where each kind's status counts its pods: those wanted, updated and available.
const COUNTS: &[(&str, [&str; 3])] = &[
    ("Deployment", ["/spec/replicas", "/status/updatedReplicas", "/status/availableReplicas"]),
    ("StatefulSet", ["/spec/replicas", "/status/updatedReplicas", "/status/readyReplicas"]),
    (
        "DaemonSet",
        [
            "/status/desiredNumberScheduled",
            "/status/updatedNumberScheduled",
            "/status/numberAvailable",
        ],
    ),
];

pub(super) fn step<'a>(work: &Rc<Work<'a>>, timeout: Duration) -> Step<'a> {
    let work = work.clone();
    Step::check("Wait for rollouts, and show warning events", move || {
        let mut ids = work.targets.iter().map(|target| &target.pair.id);
        let waited = ids.try_for_each(|id| {
            wait_for(&format!("the rollout of {id}"), timeout, || look(&work, id))
        });
        show_warnings(&work);
        waited
    })
}

fn look(work: &Work<'_>, id: &ObjectId) -> Result<Poll<()>> {
    let live = work.cluster.get_raw(id)?.unwrap_or_default();
    let Some(state) = unfinished(id, &live) else { return Ok(Poll::Ready(())) };
    let status = &live["status"];
    let gave_up = status["conditions"].items().iter().any(|condition| {
        condition["reason"] == "ProgressDeadlineExceeded"
            && is_since(work, &condition["lastUpdateTime"])
    });
    if gave_up && status["observedGeneration"] == live["metadata"]["generation"] {
        return Err(stop_short(
            format!("the rollout of {id} has passed its progress deadline: {state}"),
            "mend the source, or go back with the command above",
        ));
    }
    Ok(Poll::Pending(state))
}

/// Whether a time lies within this run.
fn is_since(work: &Work<'_>, time: &Value) -> bool {
    time.text()
        .parse::<jiff::Timestamp>()
        .is_ok_and(|time| time.as_second() >= work.situation.estate.time.as_second())
}

fn unfinished(id: &ObjectId, live: &Value) -> Option<String> {
    let (_, pointers) = COUNTS.iter().find(|(kind, _)| id.is("apps", kind))?;
    let [wanted, updated, available] =
        pointers.map(|pointer| live.pointer(pointer).and_then(Value::as_u64).unwrap_or(0));
    let (spec, status) = (&live["spec"], &live["status"]);
    // These never update every pod by themselves.
    let is_held = spec["paused"] == true
        || spec["updateStrategy"]["type"] == "OnDelete"
        || spec["updateStrategy"]["rollingUpdate"]["partition"].as_u64() > Some(0);
    let is_done = status["observedGeneration"].as_u64() >= live["metadata"]["generation"].as_u64()
        && updated >= wanted
        && available >= wanted
        && status["replicas"].as_u64().unwrap_or(0) <= updated;
    (!is_held && !is_done)
        .then(|| format!("of {wanted} pods, {updated} are updated and {available} available"))
}

fn show_warnings(work: &Work<'_>) {
    let namespaces: BTreeSet<&str> =
        work.targets.iter().map(|target| target.pair.id.namespace.as_str()).collect();
    let mut lines = BTreeSet::new();
    for namespace in namespaces.into_iter().filter(|namespace| !namespace.is_empty()) {
        let events = work.cluster.warning_events(namespace).unwrap_or_else(|error| {
            progress(format!(
                "The events of namespace {namespace} cannot be read: {}",
                error.message
            ));
            Vec::new()
        });
        for event in events {
            let (kind, name) =
                (event["involvedObject"]["kind"].text(), event["involvedObject"]["name"].text());
            let times = [
                &event["lastTimestamp"],
                &event["series"]["lastObservedTime"],
                &event["eventTime"],
            ];
            let is_new = times.iter().any(|time| is_since(work, time));
            // Pods and ReplicaSets are named after their workload.
            let is_ours = work.targets.iter().any(|target| {
                name == target.pair.id.name
                    || name.starts_with(&format!("{}-", target.pair.id.name))
            });
            if is_new && is_ours {
                lines.insert(format!(
                    "warning event: {kind} {name}: {}: {}",
                    event["reason"].text(),
                    event["message"].text()
                ));
            }
        }
    }
    lines.iter().take(MOST_EVENTS_SHOWN).for_each(|line| progress(secret::hide_quoted(line)));
}
