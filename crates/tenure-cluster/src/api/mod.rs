//! Requests to the API server: few at once, retried where that is safe, never waiting for ever.

mod answer;
mod list;
mod page;
mod path;
mod refusal;
mod watch;

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use http::header::{ACCEPT, CONTENT_TYPE, RETRY_AFTER, USER_AGENT};
use http::{Method, Request, Response};
use kube::client::Body;
use serde::de::DeserializeOwned;
use tenure_model::ObjectId;
use tenure_model::live::ApiKind;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{sleep, timeout};

use self::answer::Answer;
use crate::connect::login_error;
use crate::error::root_cause;
use crate::{Cause, ClusterError, Result};

pub(crate) use list::{Parser, Query};
pub(crate) use path::{collection_path, object_path, with_parameters};
pub(crate) use watch::Unparsed;

pub(crate) const JSON: &str = "application/json";

const REQUESTS_AT_ONCE: usize = 12;
const SILENCE_TIMEOUT: Duration = Duration::from_secs(30);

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
enum AttemptError {
    /// Another attempt may succeed.
    Passing(ClusterError),
    /// The server did nothing, and asks for this pause.
    Throttled(ClusterError, Duration),
    Final(ClusterError),
}

impl From<AttemptError> for ClusterError {
    fn from(failure: AttemptError) -> Self {
        let (AttemptError::Passing(error)
        | AttemptError::Throttled(error, _)
        | AttemptError::Final(error)) = failure;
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

    pub(crate) async fn send(&self, call: &Call<'_>) -> Result<String> {
        self.send_and(call, Answer::text).await
    }

    /// `read` gets each successful answer. A write is repeated only after a 429, which says that it
    /// did not happen.
    async fn send_and<'a, T, F: Future<Output = Result<T, AttemptError>>>(
        &'a self,
        call: &Call<'_>,
        read: impl Fn(Answer<'a>) -> F,
    ) -> Result<T> {
        let mut pauses = RETRY_PAUSES.into_iter().filter(|_| call.method == Method::GET);
        let mut patience = self.silence;
        loop {
            let attempt = async {
                let request = request(call).map_err(AttemptError::Final)?;
                let _slot = self.slot().await?;
                read(Answer::new(self, self.open(request, call).await?)).await
            };
            let pause = match attempt.await {
                Ok(answer) => return Ok(answer),
                Err(AttemptError::Final(error)) => return Err(error),
                Err(AttemptError::Passing(error)) => pauses.next().ok_or(error)?,
                Err(AttemptError::Throttled(error, pause)) => {
                    patience = patience.checked_sub(pause).ok_or(error)?;
                    pause
                }
            };
            sleep(pause).await;
        }
    }

    async fn slot(&self) -> Result<SemaphorePermit<'_>, AttemptError> {
        let queued = Instant::now();
        let slot = self.slots.acquire().await.expect("it is never closed");
        // Without this, a hung server would cost one timeout for each turn of the queue.
        if queued.max(*self.last_heard()).elapsed() >= self.silence {
            return Err(self.silent());
        }
        Ok(slot)
    }

    /// A successful response.
    async fn open(
        &self,
        request: Request<Body>,
        call: &Call<'_>,
    ) -> Result<Response<Body>, AttemptError> {
        let sent = timeout(self.silence, self.client.send(request)).await;
        let response = sent.map_err(|_| self.silent())?.map_err(|error| self.broken(&error))?;
        if response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let text = Answer::new(self, Response::new(body)).text().await?;
        Err(failure(call, &Response::from_parts(head, text)))
    }

    fn last_heard(&self) -> std::sync::MutexGuard<'_, Instant> {
        self.last_heard.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn silent(&self) -> AttemptError {
        let message = format!("{} gave no answer in {:?}", self.server, self.silence);
        AttemptError::Final(ClusterError::new(Cause::Unreachable, message))
    }

    fn broken(&self, error: &kube::Error) -> AttemptError {
        if let kube::Error::Auth(error) = error {
            return AttemptError::Final(login_error(error, &[]));
        }
        let why = root_cause(error);
        let error =
            ClusterError::new(Cause::Unreachable, format!("cannot reach {}: {why}", self.server));
        if why.to_lowercase().contains("certificate") {
            let help = "the kubeconfig's certificates do not fit this server: fetch it anew";
            AttemptError::Final(error.with_help(help))
        } else if why.contains("deadline has elapsed") {
            AttemptError::Final(error)
        } else {
            AttemptError::Passing(error)
        }
    }
}

fn request(call: &Call<'_>) -> Result<Request<Body>> {
    let request = Request::builder()
        .method(call.method.clone())
        .uri(call.path)
        .header(ACCEPT, call.accept)
        .header(USER_AGENT, concat!("tenure/", env!("CARGO_PKG_VERSION")));
    let request = match &call.body {
        Some((content_type, body)) => {
            request.header(CONTENT_TYPE, *content_type).body(body.clone().into())
        }
        None => request.body(Body::empty()),
    };
    request.map_err(|error| ClusterError::new(Cause::Invalid, format!("bad request: {error}")))
}

fn failure(call: &Call<'_>, response: &Response<String>) -> AttemptError {
    let may_quote_secrets = call.method != Method::GET && path::is_of_secret(call.path);
    let error = refusal::error(response.status(), response.body(), may_quote_secrets);
    if error.message.contains("conversion webhook") {
        return AttemptError::Final(
            error.with_help("repair the conversion webhook that its CRD names"),
        );
    }
    if error.cause == Cause::Throttled {
        let asked = response.headers().get(RETRY_AFTER).and_then(|v| v.to_str().ok()?.parse().ok());
        let pause = Duration::from_secs(asked.unwrap_or_default()).max(THROTTLE_PAUSE);
        return AttemptError::Throttled(error, pause);
    }
    if response.status().is_server_error() {
        AttemptError::Passing(error)
    } else {
        AttemptError::Final(error)
    }
}
