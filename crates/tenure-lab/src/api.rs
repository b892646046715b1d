//! The Kubernetes API as the lab's administrator: far cheaper than starting kubectl.

use std::fs;
use std::io::Read;
use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;
use ureq::http::{Method, Request};
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};
use ureq::{Agent, Body};

use crate::wait::PATIENCE;

const JSON: &str = "application/json";
const IDLE_CONNECTIONS: usize = 32;

/// A client that takes API paths, such as `/api/v1/namespaces/default`. It writes as the field manager `lab`,
/// unless the path has `?fieldManager=`.
#[derive(Clone)]
pub struct Api {
    agent: Agent,
    server: String,
    token: String,
}

impl Api {
    pub(crate) fn new(server: &str, certificates: &Path, token: &str) -> Result<Self> {
        #[expect(deprecated, reason = "the one that tenure uses")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut roots = Vec::new();
        for item in parse_pem(&fs::read(certificates)?) {
            if let PemItem::Certificate(certificate) = item? {
                roots.push(certificate);
            }
        }
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::new_with_certs(&roots)).build())
            .proxy(None)
            .user_agent("lab")
            .http_status_as_error(false)
            .timeout_global(Some(PATIENCE))
            .max_idle_connections(IDLE_CONNECTIONS)
            .max_idle_connections_per_host(IDLE_CONNECTIONS);
        Ok(Self {
            agent: config.build().into(),
            server: server.to_owned(),
            token: token.to_owned(),
        })
    }

    pub fn get(&self, path: &str) -> Result<Value> {
        Ok(serde_json::from_slice(
            &self.send(Method::GET, path, ("Accept", JSON), Vec::new())?.read_all()?,
        )?)
    }

    /// The response as it arrives, in the media type asked for.
    pub fn stream(&self, path: &str, accept: &str) -> Result<impl Read + use<>> {
        Ok(self.send(Method::GET, path, ("Accept", accept), Vec::new())?.0.into_reader())
    }

    /// `path` is that of the collection.
    pub fn create(&self, path: &str, object: &Value) -> Result<Value> {
        self.write(Method::POST, path, JSON, object)
    }

    pub fn merge_patch(&self, path: &str, patch: &Value) -> Result<Value> {
        self.write(Method::PATCH, path, "application/merge-patch+json", patch)
    }

    pub fn delete(&self, path: &str) -> Result<()> {
        self.send(Method::DELETE, path, ("Accept", JSON), Vec::new())?.read_all().map(drop)
    }

    fn write(&self, method: Method, path: &str, media_type: &str, body: &Value) -> Result<Value> {
        let reply =
            self.send(method, path, ("Content-Type", media_type), serde_json::to_vec(body)?)?;
        Ok(serde_json::from_slice(&reply.read_all()?)?)
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        (header, value): (&str, &str),
        body: Vec<u8>,
    ) -> Result<Reply> {
        let request = Request::builder()
            .method(&method)
            .uri(format!("{}{path}", self.server))
            .header("Authorization", format!("Bearer {}", self.token))
            .header(header, value);
        let mut response = match body.is_empty() {
            true => self.agent.run(request.body(())?)?,
            false => self.agent.run(request.body(body)?)?,
        };
        if !response.status().is_success() {
            bail!(
                "{method} {path}: {}: {}",
                response.status(),
                response.body_mut().read_to_string()?
            );
        }
        Ok(Reply(response.into_body()))
    }
}

/// The body of a successful answer from a server that a test has started.
pub fn http_get(url: &str) -> Result<String> {
    let request = ureq::get(url).config().proxy(None).timeout_global(Some(PATIENCE)).build();
    Ok(request.call()?.body_mut().read_to_string()?)
}

struct Reply(Body);

impl Reply {
    fn read_all(self) -> Result<Vec<u8>> {
        Ok(self.0.into_with_config().read_to_vec()?)
    }
}
