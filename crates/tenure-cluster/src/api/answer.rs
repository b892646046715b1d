//! The body of a response, as it arrives.

use std::time::Instant;

use http_body_util::BodyExt;
use kube::client::Body;
use tokio::time::timeout;

use super::{Api, Failure};
use crate::{Cause, ClusterError};

pub(super) const MAX_BYTES: usize = 512 << 20;

pub(super) struct Answer<'a> {
    api: &'a Api,
    body: Body,
    received: usize,
}

impl<'a> Answer<'a> {
    pub(super) fn new(api: &'a Api, body: Body) -> Self {
        Self { api, body, received: 0 }
    }

    pub(super) async fn more(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, Failure> {
        *self.api.last_heard() = Instant::now();
        let frame = timeout(self.api.silence, self.body.frame()).await;
        let frame = frame.map_err(|_| self.api.silent())?.transpose();
        let Some(frame) = frame.map_err(|error| self.api.broken(&error))? else { return Ok(None) };
        let bytes = frame.into_data().unwrap_or_default();
        self.received += bytes.len();
        if self.received > MAX_BYTES {
            return Err(nonsense(&format!("is over {} MiB", MAX_BYTES >> 20)));
        }
        Ok(Some(bytes))
    }

    pub(super) async fn text(mut self) -> Result<String, Failure> {
        let mut whole = Vec::new();
        while let Some(bytes) = self.more().await? {
            whole.extend_from_slice(bytes.as_ref());
        }
        String::from_utf8(whole).map_err(|_| nonsense("is not text"))
    }
}

fn nonsense(fault: &str) -> Failure {
    Failure::Final(ClusterError::new(Cause::Server, format!("the server's answer {fault}")))
}
