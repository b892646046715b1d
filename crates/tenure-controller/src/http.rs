//! Requests to Prometheus and to the webhook. Their URLs may hold credentials, so no error has one.

use std::time::Duration;

use anyhow::{Result, anyhow};
use ureq::http::{Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::WithBody;
use ureq::{Agent, Body, Error, RequestBuilder};

const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: u64 = 8 << 20;

pub(crate) struct Endpoint {
    name: &'static str,
    url: Uri,
    agent: Agent,
}

impl Endpoint {
    pub(crate) fn new(name: &'static str, url: &str) -> Result<Self> {
        let is_web = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https"));
        let url = url.trim().parse().ok().filter(is_web);
        let url =
            url.ok_or_else(|| anyhow!("the address of {name} is not an http or https URL"))?;
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .user_agent(concat!("tenure/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_global(Some(TIMEOUT));
        Ok(Self { name, url, agent: config.build().into() })
    }

    pub(crate) fn post(&self) -> RequestBuilder<WithBody> {
        self.agent.post(&self.url)
    }

    pub(crate) fn answer(
        &self,
        sent: Result<Response<Body>, Error>,
    ) -> Result<(StatusCode, String)> {
        let read = |mut response: Response<Body>| {
            let body =
                response.body_mut().with_config().limit(MAX_ANSWER_BYTES).read_to_string()?;
            Ok((response.status(), body))
        };
        sent.and_then(read).map_err(|error| {
            let why = match error {
                Error::Io(error) => error.to_string(),
                Error::Rustls(error) => error.to_string(),
                Error::Timeout(_) => format!("no answer in {TIMEOUT:?}"),
                Error::HostNotFound => "its host name is unknown".to_owned(),
                Error::BodyExceedsLimit(_) => {
                    format!("its answer is over {} MiB", MAX_ANSWER_BYTES >> 20)
                }
                _ => "the request failed".to_owned(),
            };
            anyhow!("cannot reach {}: {why}", self.name)
        })
    }
}
