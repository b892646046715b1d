//! The body of a response, as it arrives.

use std::time::Instant;

use http::Response;
use http::header::CONTENT_TYPE;
use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::timeout;

use super::{Api, AttemptError};
use crate::{Cause, ClusterError};

pub(super) const MAX_BYTES: usize = 512 << 20;

pub(super) struct Answer<'a> {
    api: &'a Api,
    response: Response<Body>,
    received: usize,
}

impl<'a> Answer<'a> {
    pub(super) fn new(api: &'a Api, response: Response<Body>) -> Self {
        Self { api, response, received: 0 }
    }

    pub(super) fn is_protobuf(&self) -> bool {
        let named = self.response.headers().get(CONTENT_TYPE);
        named.is_some_and(|named| {
            named.as_bytes().starts_with(b"application/vnd.kubernetes.protobuf")
        })
    }

    pub(super) async fn more(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, AttemptError> {
        *self.api.last_heard() = Instant::now();
        let frame = timeout(self.api.silence, self.response.body_mut().frame()).await;
        let frame = frame.map_err(|_| self.api.silent())?.transpose();
        let Some(frame) = frame.map_err(|error| self.api.broken(&error))? else { return Ok(None) };
        let bytes = frame.into_data().unwrap_or_default();
        self.received += bytes.len();
        if self.received > MAX_BYTES {
            return Err(nonsense(&format!("is over {} MiB", MAX_BYTES >> 20)));
        }
        Ok(Some(bytes))
    }

    pub(super) async fn bytes(mut self) -> Result<Vec<u8>, AttemptError> {
        let mut whole = Vec::new();
        while let Some(bytes) = self.more().await? {
            whole.extend_from_slice(bytes.as_ref());
        }
        Ok(whole)
    }

    pub(super) async fn text(self) -> Result<String, AttemptError> {
        String::from_utf8(self.bytes().await?).map_err(|_| nonsense("is not text"))
    }
}

fn nonsense(fault: &str) -> AttemptError {
    AttemptError::Final(ClusterError::new(Cause::Server, format!("the server's answer {fault}")))
}
