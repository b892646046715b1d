//! One watch request: a stream of changes to the objects of a kind, a line each.

use std::time::Duration;

use http::{Response, StatusCode};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tenure_model::live::ApiKind;
use tokio::time::{Instant, timeout, timeout_at};

use super::{Api, Call, Failure, JSON, Parser, collection_path, refusal, with_parameters};
use crate::{Cause, ClusterError, Result};

const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// The server ends a watch after this long. One that outlives it has lost its connection.
const LIFETIME: Duration = Duration::from_secs(120);
const MAX_EVENT_BYTES: usize = 32 << 20;

pub(crate) enum Event<T> {
    Put(T),
    Deleted(T),
}

pub(crate) struct Watch<'a> {
    api: &'a Api,
    kind: &'a ApiKind,
    body: Body,
    buffer: Vec<u8>,
    deadline: Instant,
    /// Where the next watch goes on.
    pub(crate) version: String,
}

#[derive(Deserialize)]
struct Line<'a> {
    #[serde(rename = "type")]
    what: &'a str,
    object: &'a RawValue,
}

#[derive(Deserialize)]
struct Versioned {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl From<Failure> for ClusterError {
    fn from(failure: Failure) -> Self {
        let (Failure::Passing(error) | Failure::Throttled(error, _) | Failure::Final(error)) =
            failure;
        error
    }
}

impl Api {
    pub(crate) async fn watch<'a>(
        &'a self,
        kind: &'a ApiKind,
        bodies: bool,
        version: &str,
    ) -> Result<Watch<'a>> {
        let lifetime = LIFETIME.as_secs().to_string();
        let parameters = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("timeoutSeconds", &lifetime),
            ("resourceVersion", version),
        ];
        let path = with_parameters(&collection_path(kind, ""), &parameters);
        let call = Call::get(&path, if bodies { JSON } else { METADATA });
        let sent = timeout(self.silence, self.client.send(super::request(&call)?)).await;
        let response = sent.map_err(|_| self.silent())?.map_err(|error| self.broken(&error))?;
        let (head, body) = response.into_parts();
        if !head.status.is_success() {
            let answer = self.receive(body).await?;
            return Err(super::failure(&call, &Response::from_parts(head, answer)).into());
        }
        let deadline = Instant::now() + LIFETIME + self.silence;
        let version = version.to_owned();
        Ok(Watch { api: self, kind, body, buffer: Vec::new(), deadline, version })
    }
}

impl Watch<'_> {
    /// The next change, or nothing when the server has ended the watch.
    pub(crate) async fn next<T>(&mut self, parse: &impl Parser<T>) -> Result<Option<Event<T>>> {
        let unreadable = |error| ClusterError::unreadable(&error);
        while let Some(line) = self.line().await? {
            let Line { what, object } = serde_json::from_slice(&line).map_err(unreadable)?;
            let object = object.get();
            if what == "ERROR" {
                return Err(refused(object));
            }
            let Versioned { metadata } = serde_json::from_str(object).map_err(unreadable)?;
            let item = match what {
                "BOOKMARK" => None,
                _ => parse(self.kind, object).map_err(unreadable)?,
            };
            self.version = metadata.resource_version;
            if let Some(item) = item {
                return Ok(Some(if what == "DELETED" {
                    Event::Deleted(item)
                } else {
                    Event::Put(item)
                }));
            }
        }
        Ok(None)
    }

    async fn line(&mut self) -> Result<Option<Vec<u8>>> {
        let mut searched = 0;
        loop {
            if let Some(end) = self.buffer[searched..].iter().position(|&byte| byte == b'\n') {
                let rest = self.buffer.split_off(searched + end + 1);
                return Ok(Some(std::mem::replace(&mut self.buffer, rest)));
            }
            searched = self.buffer.len();
            if searched > MAX_EVENT_BYTES {
                let limit = MAX_EVENT_BYTES >> 20;
                return Err(ClusterError::new(
                    Cause::Server,
                    format!("an object is over {limit} MiB"),
                ));
            }
            let frame = timeout_at(self.deadline, self.body.frame()).await;
            let frame = frame.map_err(|_| self.api.silent())?.transpose();
            let Some(frame) = frame.map_err(|error| self.api.broken(&error))? else {
                return Ok(None);
            };
            self.buffer.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
        }
    }
}

/// A refusal that comes inside the stream, such as that of a version which is too old.
fn refused(status: &str) -> ClusterError {
    let code = serde_json::from_str::<Value>(status).unwrap_or_default()["code"].as_u64();
    let code = code.and_then(|code| StatusCode::from_u16(code.try_into().ok()?).ok());
    refusal::error(code.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), status, false)
}
