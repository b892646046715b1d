//! Requests to the API server: few at once, retried where that is safe, never waiting for ever.

mod list;
mod path;
mod refusal;
mod watch;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response};
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;
use tenure_model::ObjectId;
use tenure_model::live::ApiKind;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};

use crate::connect::login_error;
use crate::error::root_cause;
use crate::{Cause, ClusterError, Result};

pub(crate) use list::{Parser, Query};
pub(crate) use path::{collection_path, object_path, with_parameters};
pub(crate) use watch::Unparsed;

pub(crate) const JSON: &str = "application/json";

const REQUESTS_AT_ONCE: usize = 12;
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 512 << 20;

/// The pauses before a read is sent again, after a dropped connection or a server's failure.
const RETRY_PAUSES: [Duration; 3] =
    [Duration::from_millis(50), Duration::from_millis(200), Duration::from_millis(800)];

/// The pause after a 429 that names none, and the least after any.
const THROTTLE_PAUSE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub(crate) struct Api {
    server: String,
    client: kube::Client,
    silence: Duration,
    server_cache: bool,
    slots: Arc<Semaphore>,
    last_heard: Arc<Mutex<Instant>>,
}

pub(crate) struct Call<'a> {
    pub(crate) method: Method,
    pub(crate) path: &'a str,
    pub(crate) accept: &'a str,
    /// The content type and the content.
    pub(crate) body: Option<(&'a str, Vec<u8>)>,
}

impl<'a> Call<'a> {
    fn get(path: &'a str, accept: &'a str) -> Self {
        Self { method: Method::GET, path, accept, body: None }
    }
}

/// Why one attempt failed.
enum Failure {
    /// Another attempt may succeed.
    Passing(ClusterError),
    /// The server did nothing, and asks for this pause.
    Throttled(ClusterError, Duration),
    Final(ClusterError),
}

impl From<Failure> for ClusterError {
    fn from(failure: Failure) -> Self {
        let (Failure::Passing(error) | Failure::Throttled(error, _) | Failure::Final(error)) =
            failure;
        error
    }
}

impl Api {
    pub(crate) fn new(server: String, client: kube::Client) -> Self {
        let slots = Arc::new(Semaphore::new(REQUESTS_AT_ONCE));
        let last_heard = Arc::new(Mutex::new(Instant::now()));
        Self { server, client, silence: SILENCE_TIMEOUT, server_cache: false, slots, last_heard }
    }

    pub(crate) fn with_timeout(self, silence: Duration) -> Self {
        Self { silence, ..self }
    }

    pub(crate) fn with_server_cache(self) -> Self {
        Self { server_cache: true, ..self }
    }

    pub(crate) fn server(&self) -> &str {
        &self.server
    }

    pub(crate) async fn get_json<T: DeserializeOwned>(
        &self,
        path: &str,
        accept: &str,
    ) -> Result<T> {
        let answer = self.send(&Call::get(path, accept)).await?;
        serde_json::from_str(&answer).map_err(|error| ClusterError::unreadable(&error))
    }

    pub(crate) async fn get<T>(
        &self,
        kind: &ApiKind,
        id: &ObjectId,
        parse: &impl Parser<T>,
    ) -> Result<Option<T>> {
        match self.send(&Call::get(&object_path(kind, id)?, JSON)).await {
            Ok(answer) => parse(kind, &answer).map_err(|error| ClusterError::unreadable(&error)),
            Err(error) if error.cause == Cause::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// A write is repeated only after a 429, which says that it did not happen.
    pub(crate) async fn send(&self, call: &Call<'_>) -> Result<String> {
        let mut pauses = RETRY_PAUSES.into_iter().filter(|_| call.method == Method::GET);
        let mut patience = self.silence;
        loop {
            let pause = match self.attempt(call).await {
                Ok(answer) => return Ok(answer),
                Err(Failure::Final(error)) => return Err(error),
                Err(Failure::Passing(error)) => pauses.next().ok_or(error)?,
                Err(Failure::Throttled(error, pause)) => {
                    patience = patience.checked_sub(pause).ok_or(error)?;
                    pause
                }
            };
            sleep(pause).await;
        }
    }

    async fn attempt(&self, call: &Call<'_>) -> Result<String, Failure> {
        let request = request(call).map_err(Failure::Final)?;
        let queued = Instant::now();
        let _slot = self.slots.acquire().await;
        // Without this, a hung server would cost one timeout for each turn of the queue.
        if queued.max(*self.last_heard()).elapsed() >= self.silence {
            return Err(self.silent());
        }
        let sent = timeout(self.silence, self.client.send(request)).await;
        let response = sent.map_err(|_| self.silent())?.map_err(|error| self.broken(&error))?;
        let (head, body) = response.into_parts();
        let answer = self.receive(body).await?;
        if head.status.is_success() {
            return Ok(answer);
        }
        Err(failure(call, &Response::from_parts(head, answer)))
    }

    async fn receive(&self, mut body: kube::client::Body) -> Result<String, Failure> {
        let nonsense = |why: &str| Failure::Final(ClusterError::new(Cause::Server, why));
        let mut answer = Vec::new();
        loop {
            *self.last_heard() = Instant::now();
            let frame = timeout(self.silence, body.frame()).await.map_err(|_| self.silent())?;
            let Some(frame) = frame.transpose().map_err(|error| self.broken(&error))? else {
                break;
            };
            answer.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if answer.len() > MAX_ANSWER_BYTES {
                let limit = MAX_ANSWER_BYTES >> 20;
                return Err(nonsense(&format!("the server's answer is over {limit} MiB")));
            }
        }
        String::from_utf8(answer).map_err(|_| nonsense("the server's answer is not text"))
    }

    fn last_heard(&self) -> std::sync::MutexGuard<'_, Instant> {
        self.last_heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn silent(&self) -> Failure {
        let message = format!("{} gave no answer in {:?}", self.server, self.silence);
        Failure::Final(ClusterError::new(Cause::Unreachable, message))
    }

    fn broken(&self, error: &kube::Error) -> Failure {
        if let kube::Error::Auth(error) = error {
            return Failure::Final(login_error(error, &[]));
        }
        let why = root_cause(error);
        let error =
            ClusterError::new(Cause::Unreachable, format!("cannot reach {}: {why}", self.server));
        if why.to_lowercase().contains("certificate") {
            let help = "the kubeconfig's certificates do not fit this server: fetch it anew";
            Failure::Final(error.with_help(help))
        } else if why.contains("deadline has elapsed") {
            Failure::Final(error)
        } else {
            Failure::Passing(error)
        }
    }
}

fn request(call: &Call<'_>) -> Result<Request<kube::client::Body>> {
    let request = Request::builder()
        .method(call.method.clone())
        .uri(call.path)
        .header(ACCEPT, call.accept)
        .header(USER_AGENT, concat!("tenure/", env!("CARGO_PKG_VERSION")));
    let request = match &call.body {
        Some((content_type, body)) => {
            request.header(CONTENT_TYPE, *content_type).body(body.clone().into())
        }
        None => request.body(kube::client::Body::empty()),
    };
    request.map_err(|error| ClusterError::new(Cause::Invalid, format!("bad request: {error}")))
}

fn failure(call: &Call<'_>, response: &Response<String>) -> Failure {
    let may_quote_secrets = call.method != Method::GET && path::is_of_secret(call.path);
    let error = refusal::error(response.status(), response.body(), may_quote_secrets);
    if error.message.contains("conversion webhook") {
        return Failure::Final(error.with_help("repair the conversion webhook that its CRD names"));
    }
    if error.cause == Cause::Throttled {
        let asked = response.headers().get(RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
        let pause = Duration::from_secs(asked.unwrap_or_default()).max(THROTTLE_PAUSE);
        return Failure::Throttled(error, pause);
    }
    if response.status().is_server_error() {
        Failure::Passing(error)
    } else {
        Failure::Final(error)
    }
}
