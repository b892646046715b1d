//! Follows one kind for ever: a list, then watches, then a list again when those have lost track.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tenure_model::live::{ApiKind, LiveObject};
use tokio::sync::mpsc::Sender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::Trim;
use crate::api::{Event, Parser, Query};
use crate::read::configures_argo;
use crate::{Cause, Cluster, ClusterError, Result, helm, metadata};

/// Small pages, since a process that stays is judged by its peak.
const PAGE: usize = 100;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(4);
/// Every try is a line in the audit log. The first are quick, since a server that has just started
/// forbids everything for a moment.
const LONGEST_WHEN_FORBIDDEN: Duration = Duration::from_secs(60);
/// A watch that lasted this long was sound, however it ended.
const SOUND_AFTER: Duration = Duration::from_secs(10);

pub(super) enum Update {
    /// All the objects of the kind. The next list may begin when the permit is dropped.
    Listed(Vec<LiveObject>, OwnedSemaphorePermit),
    Changed(Box<Event<LiveObject>>),
    /// What is known of the kind is growing old.
    Lost(ClusterError),
    Watching,
}

pub(super) struct Feed {
    pub(super) cluster: Cluster,
    pub(super) kind: Arc<ApiKind>,
    pub(super) bodies: bool,
    pub(super) trim: Trim,
    pub(super) lists: Arc<Semaphore>,
    pub(super) updates: Sender<(Arc<ApiKind>, Update)>,
}

impl Feed {
    pub(super) async fn run(self) {
        let (mut version, mut pause) = (None, FIRST_PAUSE);
        loop {
            let started = Instant::now();
            let outcome = self.follow(&mut version).await;
            if started.elapsed() >= SOUND_AFTER {
                pause = FIRST_PAUSE;
            }
            let mut longest = LONGEST_PAUSE;
            if let Err(error) = outcome {
                match error.cause {
                    Cause::Forbidden => longest = LONGEST_WHEN_FORBIDDEN,
                    Cause::Unreachable | Cause::Throttled | Cause::Login => {}
                    _ => version = None,
                }
                if error.cause != Cause::Expired {
                    self.send(Update::Lost(error)).await;
                }
            }
            sleep(pause).await;
            pause = longest.min(pause * 2);
        }
    }

    async fn follow(&self, version: &mut Option<String>) -> Result<()> {
        let from = match version {
            Some(known) => known,
            None => version.insert(self.list().await?),
        };
        let mut watch = self.cluster.api.watch(&self.kind, self.streams_bodies(), from).await?;
        self.send(Update::Watching).await;
        let parse = self.parser();
        while let Some(mut event) = watch.next(&parse).await? {
            if let Event::Put(object) = &mut event {
                self.add_body(object).await?;
            }
            self.send(Update::Changed(Box::new(event))).await;
            from.clone_from(&watch.version);
        }
        *from = watch.version;
        Ok(())
    }

    async fn list(&self) -> Result<String> {
        let turn = self.lists.clone().acquire_owned().await.expect("it is never closed");
        let query = if self.streams_bodies() { Query::bodies } else { Query::metadata };
        let query = query(&self.kind).in_pages_of(PAGE);
        let (mut objects, version) =
            self.cluster.api.list_with_version(&query, self.parser()).await?;
        for object in &mut objects {
            self.add_body(object).await?;
        }
        self.send(Update::Listed(objects, turn)).await;
        Ok(version)
    }

    fn parser(&self) -> impl Parser<LiveObject> + use<> {
        let (bodies, trim, without_body) =
            (self.streams_bodies(), self.trim, metadata::without_body());
        move |kind: &ApiKind, json: &str| {
            // Parsed twice, so that objects with bodies share their field sets too.
            let Some(mut object) = without_body(kind, json)? else { return Ok(None) };
            if bodies {
                object.body = metadata::live_object_with_body(kind, json)?.body;
            }
            trim(&mut object);
            Ok(Some(object))
        }
    }

    /// Helm's records would outweigh all else in a stream of Secrets or ConfigMaps.
    fn streams_bodies(&self) -> bool {
        self.bodies && !helm::is_store(&self.kind)
    }

    async fn add_body(&self, object: &mut LiveObject) -> Result<()> {
        let wanted = self.bodies || configures_argo(object);
        if wanted && object.body.is_none() && !helm::is_record(object) {
            let whole = self.cluster.api.get(&self.kind, &object.id, &metadata::with_body).await?;
            object.body = whole.and_then(|whole| whole.body);
        }
        Ok(())
    }

    async fn send(&self, update: Update) {
        // Without a receiver, this task is about to be aborted.
        let _ = self.updates.send((self.kind.clone(), update)).await;
    }
}
