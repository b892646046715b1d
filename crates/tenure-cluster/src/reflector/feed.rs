//! Follows one kind for ever, and turns what kube's watcher sees into updates of the reflector.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use kube::runtime::watcher::{DefaultBackoff, Event};
use tenure_model::live::{ApiKind, LiveObject};
use tokio::sync::mpsc::Sender;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::sleep;

use super::Trim;
use crate::api::{Parser, Unparsed};
use crate::read::configures_argo;
use crate::{Cause, Cluster, ClusterError, Result, helm, metadata};

/// Gates are blind while a watch is down. Only a forbidden kind, of which every try is a line in
/// the audit log, waits as long as kube's backoff says: in the end, up to a minute.
const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub(super) enum Update {
    /// All the objects of the kind. The next list may begin when the permit is dropped.
    Listed(Vec<LiveObject>, OwnedSemaphorePermit),
    Put(Box<LiveObject>),
    Deleted(Box<LiveObject>),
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
    /// kube's `StreamBackoff` would start over at each new list, even one that is refused.
    pub(super) async fn run(self: Arc<Self>) {
        // Apart, since a server that has just come back forbids everything for a moment.
        let (mut forbidden, mut failed) = (DefaultBackoff::default(), DefaultBackoff::default());
        loop {
            let feed = self.clone();
            let on_watch = move || {
                let feed = feed.clone();
                async move { feed.send(Update::Watching).await }
            };
            let mut events =
                pin!(self.cluster.api.watcher(&self.kind, self.streams_bodies(), on_watch));
            loop {
                // A change that the watcher has passed on and that was not taken in is lost.
                let (error, may_resume) = match self.follow(&mut events).await {
                    Ok(error) => (error, true),
                    Err(error) => (error, false),
                };
                let cause = error.cause;
                if cause != Cause::Expired {
                    self.send(Update::Lost(error)).await;
                }
                let pause = match cause {
                    Cause::Forbidden => forbidden.next(),
                    _ => failed.next().map(|pause| pause.min(LONGEST_PAUSE)),
                };
                sleep(pause.unwrap_or(LONGEST_PAUSE)).await;
                if !(may_resume && keeps_its_place(cause)) {
                    break;
                }
            }
        }
    }

    /// Gives the watcher's next error, and fails if an object cannot be taken in.
    async fn follow(
        &self,
        events: &mut (impl Stream<Item = Result<Event<Unparsed>>> + Unpin),
    ) -> Result<ClusterError> {
        let mut listing = None;
        loop {
            let event = match events.try_next().await {
                Ok(event) => event.expect("a watcher never ends"),
                Err(error) => return Ok(error),
            };
            let update = match event {
                Event::Init => {
                    let turn = self.lists.clone().acquire_owned().await;
                    let turn = turn.expect("it is never closed");
                    listing = Some((Vec::new(), metadata::without_body(), turn));
                    None
                }
                Event::InitApply(object) => {
                    if let Some((objects, parser, _)) = &mut listing {
                        objects.extend(self.whole(&object, parser).await?);
                    }
                    None
                }
                Event::InitDone => listing.take().map(|(all, _, turn)| Update::Listed(all, turn)),
                Event::Apply(object) => {
                    let object = self.whole(&object, &metadata::without_body()).await?;
                    object.map(|object| Update::Put(Box::new(object)))
                }
                Event::Delete(object) => {
                    let object = self.parse(&object, &metadata::without_body())?;
                    object.map(|object| Update::Deleted(Box::new(object)))
                }
            };
            if let Some(update) = update {
                self.send(update).await;
            }
        }
    }

    /// The objects that one `parser` reads share their field sets.
    fn parse(
        &self,
        object: &Unparsed,
        parser: &impl Parser<LiveObject>,
    ) -> Result<Option<LiveObject>> {
        let (json, unreadable) = (object.json(), |error| ClusterError::unreadable(&error));
        let Some(mut object) = parser(&self.kind, json).map_err(unreadable)? else {
            return Ok(None);
        };
        if self.streams_bodies() {
            let whole = metadata::live_object_with_body(&self.kind, json);
            object.body = whole.map_err(unreadable)?.body;
        }
        (self.trim)(&mut object);
        Ok(Some(object))
    }

    /// The same, with a body that is wanted and was not in the stream.
    async fn whole(
        &self,
        object: &Unparsed,
        parser: &impl Parser<LiveObject>,
    ) -> Result<Option<LiveObject>> {
        let Some(mut object) = self.parse(object, parser)? else { return Ok(None) };
        let wanted = self.bodies || configures_argo(&object);
        if wanted && object.body.is_none() && !helm::is_record(&object) {
            let whole = self.cluster.api.get(&self.kind, &object.id, &metadata::with_body).await?;
            object.body = whole.and_then(|whole| whole.body);
        }
        Ok(Some(object))
    }

    /// Helm's records would outweigh all else in a stream of Secrets or ConfigMaps.
    fn streams_bodies(&self) -> bool {
        self.bodies && !helm::is_store(&self.kind)
    }

    async fn send(&self, update: Update) {
        // Without a receiver, this task is about to be aborted.
        let _ = self.updates.send((self.kind.clone(), update)).await;
    }
}

/// After any other error, the watcher could skip an event or ask for ever for a version that the
/// server does not have, so a new one lists again.
fn keeps_its_place(cause: Cause) -> bool {
    matches!(cause, Cause::Forbidden | Cause::Unreachable | Cause::Throttled | Cause::Login)
}
