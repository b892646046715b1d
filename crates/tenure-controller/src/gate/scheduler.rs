//! Says when each gate has its next pass, and gives each pass a thread.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use tenure_model::argocd::Application;
use tenure_model::live::LiveObject;
use tenure_model::{Json, ObjectId, argocd};

use super::reconcile::{self, Pass};
use super::resource::{GROUP, KIND};
use super::world::{Memory, Services};
use crate::metrics::Samples;
use crate::runtime::Shared;
use crate::{lock, log};

const TICK: Duration = Duration::from_millis(100);
/// However often an Application changes, passes are this far apart.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const AFTER_FAILURE: Duration = Duration::from_secs(3);
/// Quiet gates that wait for a slow Argo CD must leave threads for those that watch a rollout.
const MAX_QUIET_PASSES: usize = 8;
const MAX_PASSES: usize = 64;

pub(crate) struct Scheduler {
    services: Services,
    gates: Mutex<BTreeMap<ObjectId, Entry>>,
    /// The Applications that deploy Applications. They share their bodies with the reflector.
    parents: Mutex<BTreeMap<ObjectId, Application>>,
}

struct Entry {
    application: String,
    /// When it was created, if it reverts: of two such gates on one Application, the older acts.
    seniority: Option<Timestamp>,
    due: Instant,
    is_quiet: bool,
    is_deleted: bool,
    /// `None` during a pass, which has it.
    memory: Option<(Memory, log::Repeating)>,
}

impl Scheduler {
    pub(crate) fn new(services: Services) -> Self {
        Self { services, gates: Mutex::default(), parents: Mutex::default() }
    }

    pub(crate) fn observe(&self, old: Option<&LiveObject>, new: Option<&LiveObject>) {
        let Some(LiveObject { id, created, body, .. }) = new.or(old) else { return };
        let soon = Instant::now() + LEAST_PAUSE;
        if id.is(argocd::GROUP, "Application") {
            let is_parent = |app: &Application| app.status().has_kind(&id.kind);
            match new.and_then(|new| Application::from_manifest(new.manifest()?)).filter(is_parent)
            {
                Some(parent) => lock(&self.parents).insert(id.clone(), parent),
                None => lock(&self.parents).remove(id),
            };
            let is_its = |gate: &ObjectId, entry: &Entry| {
                gate.namespace == id.namespace && entry.application == id.name
            };
            for (_, entry) in
                lock(&self.gates).iter_mut().filter(|(gate, entry)| is_its(gate, entry))
            {
                (entry.due, entry.is_quiet) = (entry.due.min(soon), false);
            }
        } else if let Some(body) = body.as_ref().filter(|_| id.is(GROUP, KIND)) {
            let mut gates = lock(&self.gates);
            let entry = gates.entry(id.clone()).or_insert_with(|| Entry {
                application: String::new(),
                seniority: None,
                due: Instant::now(),
                is_quiet: false,
                is_deleted: false,
                memory: Some(Default::default()),
            });
            entry.application = body["spec"]["application"].text().to_owned();
            entry.seniority = created.filter(|_| body["spec"]["action"] == "Revert");
            entry.is_deleted = new.is_none();
            if body["status"]["observedGeneration"] != body["metadata"]["generation"] {
                entry.due = entry.due.min(soon);
            }
        }
    }

    pub(crate) fn run(&self, shared: &Shared) {
        thread::scope(|scope| {
            while !shared.stop.wait(TICK) {
                for (id, senior, memory) in self.take_due(shared) {
                    scope.spawn(move || self.pass(shared, &id, senior, memory));
                }
            }
        });
    }

    fn take_due(
        &self,
        shared: &Shared,
    ) -> Vec<(ObjectId, Option<String>, (Memory, log::Repeating))> {
        // Before the first reading is whole, a parent may be missing from it.
        let leads = shared.leads() && shared.is_ready();
        let (mut gates, now) = (lock(&self.gates), Instant::now());
        for (id, entry) in gates.iter_mut().filter(|(_, entry)| !leads || entry.is_deleted) {
            shared.metrics.replace(&id.to_string(), Samples::default());
            entry.due = now;
        }
        gates.retain(|_, entry| !entry.is_deleted || entry.memory.is_none());
        let mut running = gates.values().filter(|entry| entry.memory.is_none()).count();
        let due =
            gates.iter().filter(|(_, entry)| leads && entry.due <= now && entry.memory.is_some());
        let mut due: Vec<_> =
            due.map(|(id, entry)| (entry.is_quiet, entry.due, id.clone())).collect();
        due.sort();
        let mut taken = Vec::new();
        for (is_quiet, _, id) in due {
            if running >= if is_quiet { MAX_QUIET_PASSES } else { MAX_PASSES } {
                break;
            }
            let senior = senior_of(&gates, &id);
            if let Some(entry) = gates.get_mut(&id) {
                entry.due = now + reconcile::QUIET_PAUSE;
                taken.extend(entry.memory.take().map(|memory| (id, senior, memory)));
                running += 1;
            }
        }
        taken
    }

    fn pass(
        &self,
        shared: &Shared,
        id: &ObjectId,
        senior: Option<String>,
        memory: (Memory, log::Repeating),
    ) {
        let (memory, mut failures) = memory;
        let parents = lock(&self.parents).values().cloned().collect();
        let pass = Pass { shared, services: &self.services, memory: &memory, senior, parents };
        let outcome = shared.attempt("gate", || pass.run(id));
        failures.report(&id.to_string(), &outcome);
        let pause = outcome.unwrap_or(AFTER_FAILURE);
        if let Some(entry) = lock(&self.gates).get_mut(id) {
            entry.due = entry.due.min(Instant::now() + pause);
            entry.is_quiet = pause >= reconcile::QUIET_PAUSE;
            entry.memory = Some((memory, failures));
        }
    }
}

fn senior_of(gates: &BTreeMap<ObjectId, Entry>, id: &ObjectId) -> Option<String> {
    let application = &gates.get(id)?.application;
    let peers = gates.iter().filter(|(peer, entry)| {
        peer.namespace == id.namespace && entry.application == *application
    });
    let (_, first) = peers.filter_map(|(peer, entry)| Some((entry.seniority?, peer))).min()?;
    (first != id).then(|| first.name.clone())
}
