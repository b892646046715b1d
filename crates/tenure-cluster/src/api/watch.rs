//! kube's watcher for one kind. Its requests go through [`Api`], so they have the same time limits,
//! and its errors come back as [`ClusterError`]s, which quote no object.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::{Stream, TryStreamExt};
use http::header::{ACCEPT, ACCEPT_ENCODING};
use http::{HeaderValue, Request, Response, StatusCode};
use http_body_util::Limited;
use kube::client::Body;
use kube::core::{DynamicResourceScope, ObjectMeta, Status};
use kube::runtime::watcher::{self, Event};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;
use tenure_model::live::ApiKind;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::list::{MAX_PAGES, endless};
use super::{Api, Call, JSON, answer, refusal};
use crate::{Cause, ClusterError, Result};

/// Small pages, since a process that stays is judged by its peak.
const PAGE: u32 = 100;
/// The server ends a watch after this long. One that is silent for longer has lost its connection.
const LIFETIME_SECONDS: u32 = 120;
/// kube renews a watch that has ended at once, even one that a proxy ends as it begins.
const BETWEEN_WATCHES: Duration = Duration::from_secs(1);

/// An object on its way to a parser. It is not `Debug` in full, since it may be a Secret.
#[derive(Clone)]
pub(crate) struct Unparsed {
    json: Box<RawValue>,
    /// Only the version, which is all that the watcher reads.
    metadata: ObjectMeta,
}

impl Api {
    /// It never ends, and sends nothing while it is not polled. kube has no event for a watch that
    /// the server has accepted, so `on_watch` is awaited then.
    pub(crate) fn watcher<F: Future<Output = ()> + Send + 'static>(
        &self,
        kind: &ApiKind,
        bodies: bool,
        on_watch: impl Fn() -> F + Send + Sync + 'static,
    ) -> impl Stream<Item = Result<Event<Unparsed>>> + Send {
        let relay = Arc::new(Relay { api: self.clone(), bodies, on_watch, sent: Mutex::default() });
        let service = tower::service_fn(move |request| relay.clone().send(request));
        let objects = kube::Api::all_with(kube::Client::new(service, ""), kind);
        let config = watcher::Config::default().page_size(PAGE).timeout(LIFETIME_SECONDS);
        watcher::watcher(objects, config).map_err(|error| self.explain(error))
    }

    async fn open_watch(&self, call: &Call<'_>) -> Result<Body> {
        let mut request = super::request(call)?;
        // Newer servers would compress each event by itself, of which only the first is decoded.
        request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok(self.open(request, call).await?.into_body())
    }

    fn explain(&self, error: watcher::Error) -> ClusterError {
        use watcher::Error::*;
        let error = match error {
            InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => error,
            WatchError(status) => return refused(&status),
            NoResourceVersion => {
                return ClusterError::new(
                    Cause::Server,
                    "the server's answer has no resourceVersion",
                );
            }
        };
        match error {
            kube::Error::Service(error) => match error.downcast() {
                Ok(ours) => *ours,
                Err(other) => self.broken(&kube::Error::Service(other)).into(),
            },
            kube::Error::ReadEvents(_) => self.broken(&error).into(),
            // kube's text for these quotes what it could not read.
            _ => ClusterError::unexpected(),
        }
    }
}

/// Stands between one watcher and the connection.
struct Relay<W> {
    api: Api,
    bodies: bool,
    on_watch: W,
    sent: Mutex<Sent>,
}

#[derive(Default)]
struct Sent {
    watch: Option<Instant>,
    page: String,
    pages: usize,
}

impl<W: Fn() -> F, F: Future<Output = ()>> Relay<W> {
    async fn send(self: Arc<Self>, request: Request<Body>) -> Result<Response<Limited<Body>>> {
        let (path, accept) = (request.uri().to_string(), self.accept(&request));
        let (call, mut sent) = (Call::get(&path, &accept), self.sent.lock().await);
        let body = if request.extensions().get::<&str>() == Some(&"watch") {
            sleep_until(sent.watch.map_or_else(Instant::now, |last| last + BETWEEN_WATCHES)).await;
            sent.watch = Some(Instant::now());
            let body = self.api.open_watch(&call).await?;
            (self.on_watch)().await;
            body
        } else {
            sent.count_page(&path)?;
            self.api.send(&call).await?.into_bytes().into()
        };
        Ok(Response::new(Limited::new(body, answer::MAX_BYTES)))
    }

    /// kube asks for metadata alone. A server that cannot leave the bodies out may send them.
    fn accept(&self, request: &Request<Body>) -> String {
        let metadata = request.headers().get(ACCEPT).and_then(|accept| accept.to_str().ok());
        metadata.filter(|_| !self.bodies).map_or(JSON.into(), |first| format!("{first},{JSON}"))
    }
}

impl Sent {
    fn count_page(&mut self, path: &str) -> Result<()> {
        self.pages = if path.contains("continue=") { self.pages + 1 } else { 0 };
        if self.pages > MAX_PAGES || (self.pages > 0 && self.page == path) {
            return Err(endless());
        }
        path.clone_into(&mut self.page);
        Ok(())
    }
}

/// A refusal that comes inside the stream, such as that of a version which is too old.
fn refused(status: &Status) -> ClusterError {
    let code = StatusCode::from_u16(status.code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    refusal::error(code, &serde_json::to_string(status).unwrap_or_default(), false)
}

impl Unparsed {
    pub(crate) fn json(&self) -> &str {
        self.json.get()
    }
}

impl std::fmt::Debug for Unparsed {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Unparsed").finish_non_exhaustive()
    }
}

impl<'de> Deserialize<'de> for Unparsed {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Object {
            metadata: Version,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Version {
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Object { metadata: Version { resource_version } } =
            serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self { json, metadata: ObjectMeta { resource_version, ..ObjectMeta::default() } })
    }
}

impl kube::Resource for Unparsed {
    type DynamicType = ApiKind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &ApiKind) -> Cow<'_, str> {
        Cow::from(&kind.kind)
    }

    fn group(kind: &ApiKind) -> Cow<'_, str> {
        Cow::from(&kind.group)
    }

    fn version(kind: &ApiKind) -> Cow<'_, str> {
        Cow::from(&kind.version)
    }

    fn plural(kind: &ApiKind) -> Cow<'_, str> {
        Cow::from(&kind.plural)
    }

    fn metadata_api() -> bool {
        true
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
