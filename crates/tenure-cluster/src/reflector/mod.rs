//! A [`LiveCluster`] that watches keep current. There is one copy of it, changed in place.

mod feed;
mod releases;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tenure_model::BlindSpot;
use tenure_model::kinds::CRD;
use tenure_model::live::{ApiKind, LiveCluster, LiveObject};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::AbortHandle;

use crate::read::{contents, kube_system, wants_bodies};
use crate::{Cause, Cluster, ClusterError, RUNTIME, helm};
use feed::{Feed, Update};
use releases::Records;

/// Past this many updates the watches wait, and the server holds the rest.
const QUEUE: usize = 1024;
const LISTS_AT_ONCE: usize = 2;
const REDISCOVERY: Duration = Duration::from_secs(30);
/// Discovery shows a new kind a moment after its definition is stored.
const AFTER_NEW_KIND: Duration = Duration::from_secs(2);
const KINDS_THAT_DEFINE: [&str; 2] = [CRD, "APIService"];

pub struct Reflector {
    cluster: Cluster,
    bodies: Vec<(String, String)>,
    trim: Trim,
    live: Arc<LiveCluster>,
    records: Records,
    followed: BTreeMap<(String, String), Followed>,
    lists: Arc<Semaphore>,
    sender: mpsc::Sender<(Arc<ApiKind>, Update)>,
    receiver: mpsc::Receiver<(Arc<ApiKind>, Update)>,
    rediscover_at: Instant,
}

struct Followed {
    kind: Arc<ApiKind>,
    task: AbortHandle,
    state: State,
}

enum State {
    Starting,
    Current,
    Lost(ClusterError),
}

impl Drop for Followed {
    fn drop(&mut self) {
        self.task.abort();
    }
}

/// Takes out of an object, as it arrives, what need not be kept.
pub type Trim = fn(&mut LiveObject);

/// Hears of each change: an object as it was, and as it is.
type Observer<'a> = dyn FnMut(Option<&LiveObject>, Option<&LiveObject>) + 'a;

impl Cluster {
    /// Starts to watch every kind, with bodies as in [`Selection::bodies`](crate::Selection).
    pub fn reflector(&self, bodies: Vec<(String, String)>, trim: Trim) -> Reflector {
        let (sender, receiver) = mpsc::channel(QUEUE);
        let (context, server) = (self.context.clone(), self.server().to_owned());
        let mut reflector = Reflector {
            cluster: self.clone(),
            bodies,
            trim,
            live: Arc::new(LiveCluster { context, server, ..LiveCluster::default() }),
            records: Records::default(),
            followed: BTreeMap::new(),
            lists: Arc::new(Semaphore::new(LISTS_AT_ONCE)),
            sender,
            receiver,
            rediscover_at: Instant::now() + REDISCOVERY,
        };
        reflector.follow_served_kinds(&mut |_, _| {});
        reflector
    }
}

impl Reflector {
    /// Takes in the changes that arrive for `period`. `observe` hears of each object as it was and
    /// as it is; after a new list, of unchanged ones too.
    pub fn follow(
        &mut self,
        period: Duration,
        mut observe: impl FnMut(Option<&LiveObject>, Option<&LiveObject>),
    ) {
        let deadline = Instant::now() + period;
        while Instant::now() < deadline {
            let next =
                async { tokio::time::timeout_at(deadline.into(), self.receiver.recv()).await };
            let Ok(Some((kind, update))) = RUNTIME.block_on(next) else { break };
            self.apply(&kind, update, &mut observe);
        }
        if Instant::now() >= self.rediscover_at {
            // On failure the kinds stay as they were, and their watches report the cause.
            if let Ok(cluster) = self.cluster.rediscover() {
                self.cluster = cluster;
                self.follow_served_kinds(&mut observe);
                self.records.retry_unread();
            }
            self.rediscover_at = Instant::now() + REDISCOVERY;
        }
    }

    /// Whether every kind has been listed, or has failed to be.
    pub fn has_started(&self) -> bool {
        !self.followed.values().any(|followed| matches!(followed.state, State::Starting))
    }

    /// How many kinds are up to date.
    pub fn current_kinds(&self) -> usize {
        self.followed.values().filter(|followed| matches!(followed.state, State::Current)).count()
    }

    /// The connection, which knows the kinds that were installed since the start.
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The cluster as it is known now. Drop it before the next [`Self::follow`], or it is copied.
    pub fn live(&mut self) -> Arc<LiveCluster> {
        let live = Arc::make_mut(&mut self.live);
        self.records.update(&self.cluster, &mut live.releases);
        live.uid = live.object(&kube_system()).map(|namespace| namespace.uid.clone());
        live.kinds = self.cluster.kinds().to_vec();
        live.unread_groups = self.cluster.discovery.dead_groups();
        live.unread_kinds.clear();
        live.blind_spots = self.cluster.discovery.blind_spots();
        live.blind_spots.extend(self.records.blind_spots());
        for (key, followed) in &self.followed {
            let (why, help) = match &followed.state {
                State::Current => continue,
                State::Starting => ("they are still being listed", "wait a moment"),
                State::Lost(error) if error.cause == Cause::Forbidden => (
                    "this user may not watch them",
                    "grant get, list and watch on them in a ClusterRole",
                ),
                State::Lost(error) => (error.message.as_str(), error.help.as_str()),
            };
            live.unread_kinds.push(key.clone());
            live.blind_spots.push(BlindSpot::new(contents(&followed.kind), why, help));
        }
        live.blind_spots.sort();
        self.live.clone()
    }

    fn follow_served_kinds(&mut self, observe: &mut Observer<'_>) {
        let discovery = self.cluster.discovery.clone();
        let is_gone = |_: &_, Followed { kind, .. }: &mut Followed| {
            discovery.served(&kind.group, &kind.kind).is_ok_and(|served| served != Some(kind))
        };
        for (_, gone) in Vec::from_iter(self.followed.extract_if(.., is_gone)) {
            self.replace_kind(&gone.kind, Vec::new(), observe);
        }
        for kind in &discovery.kinds {
            self.followed.entry((kind.group.clone(), kind.kind.clone())).or_insert_with(|| {
                let kind = Arc::new(kind.clone());
                let feed = Feed {
                    cluster: self.cluster.clone(),
                    kind: kind.clone(),
                    bodies: wants_bodies(&kind, &self.bodies),
                    trim: self.trim,
                    lists: self.lists.clone(),
                    updates: self.sender.clone(),
                };
                let task = RUNTIME.spawn(Arc::new(feed).run()).abort_handle();
                Followed { kind, task, state: State::Starting }
            });
        }
    }

    fn apply(&mut self, kind: &Arc<ApiKind>, update: Update, observe: &mut Observer<'_>) {
        let followed = self.followed.get_mut(&(kind.group.clone(), kind.kind.clone()));
        // The queue may still hold updates of a feed that has been ended.
        let Some(followed) = followed.filter(|now| Arc::ptr_eq(&now.kind, kind)) else { return };
        let is_change = matches!(update, Update::Put(_) | Update::Deleted(_));
        if is_change && KINDS_THAT_DEFINE.contains(&kind.kind.as_str()) {
            self.rediscover_at = self.rediscover_at.min(Instant::now() + AFTER_NEW_KIND);
        }
        match update {
            Update::Watching => followed.state = State::Current,
            Update::Lost(error) => followed.state = State::Lost(error),
            Update::Listed(objects, _turn) => self.replace_kind(kind, objects, observe),
            Update::Put(record) if is_record(&record) => self.records.put(*record),
            Update::Deleted(record) if is_record(&record) => self.records.remove(&record),
            Update::Put(object) => self.put(*object, observe),
            Update::Deleted(object) => {
                let objects = &mut Arc::make_mut(&mut self.live).objects;
                if let Ok(index) = objects.binary_search_by(|known| known.id.cmp(&object.id)) {
                    observe(Some(&objects.remove(index)), None);
                }
            }
        }
    }

    fn put(&mut self, mut object: LiveObject, observe: &mut Observer<'_>) {
        let objects = &mut Arc::make_mut(&mut self.live).objects;
        match objects.binary_search_by(|known| known.id.cmp(&object.id)) {
            Ok(index) => {
                share_field_sets(&mut object, &objects[index..=index]);
                observe(Some(&objects[index]), Some(&object));
                objects[index] = object;
            }
            Err(index) => {
                let neighbours = index.saturating_sub(1)..objects.len().min(index + 1);
                share_field_sets(&mut object, &objects[neighbours]);
                observe(None, Some(&object));
                objects.insert(index, object);
            }
        }
    }

    fn replace_kind(
        &mut self,
        kind: &ApiKind,
        mut new: Vec<LiveObject>,
        observe: &mut Observer<'_>,
    ) {
        if helm::is_store(kind) {
            self.records.forget_store(&kind.kind);
            new.extract_if(.., |object| is_record(object))
                .for_each(|record| self.records.put(record));
        }
        new.sort_unstable_by(|a, b| a.id.cmp(&b.id));
        let objects = &mut Arc::make_mut(&mut self.live).objects;
        let order = |o: &LiveObject| (&o.id.group, &o.id.kind).cmp(&(&kind.group, &kind.kind));
        let range = objects.partition_point(|object| order(object).is_lt())
            ..objects.partition_point(|object| order(object).is_le());
        let old = &objects[range.clone()];
        for gone in old.iter().filter(|object| namesake(&new, object).is_none()) {
            observe(Some(gone), None);
        }
        for object in &new {
            observe(namesake(old, object), Some(object));
        }
        objects.reserve_exact(new.len().saturating_sub(range.len()));
        objects.splice(range, new);
    }
}

fn namesake<'a>(sorted: &'a [LiveObject], object: &LiveObject) -> Option<&'a LiveObject> {
    Some(&sorted[sorted.binary_search_by(|other| other.id.cmp(&object.id)).ok()?])
}

fn is_record(object: &LiveObject) -> bool {
    let id = &object.id;
    (id.is("", "Secret") || id.is("", "ConfigMap")) && helm::is_record(object)
}

/// A list keeps each field set once. Without this, every change would undo some of that.
fn share_field_sets(object: &mut LiveObject, neighbours: &[LiveObject]) {
    for manager in &mut object.managers {
        let mut known = neighbours.iter().flat_map(|neighbour| &neighbour.managers);
        if let Some(same) = known.find(|known| known.fields == manager.fields) {
            manager.fields = same.fields.clone();
        }
    }
}
