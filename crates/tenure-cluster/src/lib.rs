//! Reads live objects, field managers and Helm records, and writes objects.
//!
//! Every entry point blocks. Call them from any thread that may block, such as a rayon worker or
//! `spawn_blocking`, and not from async code.

mod api;
mod connect;
mod discovery;
mod error;
mod helm;
mod metadata;
mod read;
mod reflector;
mod resolve;
mod selector;
mod write;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::Value;
use tenure_model::helm::Capabilities;
use tenure_model::live::{ApiKind, LiveObject};
use tenure_model::{Json, ObjectId};
use tokio::runtime::{Builder, Runtime};

use crate::api::{Api, Query};
use crate::discovery::Discovery;

pub use connect::Target;
pub use error::{Cause, ClusterError};
pub use metadata::{live_object, live_object_with_body};
pub use read::{Bodies, Selection};
pub use reflector::{Reflector, Trim};
pub use selector::selects;
pub use write::{Deletion, Propagation, Writer};

type Result<T, E = ClusterError> = std::result::Result<T, E>;

/// Its workers only move bytes; parsing happens on blocking threads.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // Each parser thread keeps a heap of its own, so more than can run only cost memory.
    let parsers = std::thread::available_parallelism().map_or(1, usize::from) + 1;
    let runtime = Builder::new_multi_thread()
        .worker_threads(2)
        .max_blocking_threads(parsers)
        .enable_all()
        .build();
    runtime.expect("the operating system lets a runtime start")
});

/// A connection to one API server, and the kinds that it served when it was made.
#[derive(Clone)]
pub struct Cluster {
    target: Target,
    context: String,
    default_namespace: String,
    api: Api,
    discovery: Arc<Discovery>,
}

impl Cluster {
    pub fn connect(target: &Target) -> Result<Self> {
        RUNTIME.block_on(async {
            let (context, config) = connect::configuration(target).await?;
            let default_namespace = config.default_namespace.clone();
            let api = Api::new(connect::server_of(&config), connect::client(config).await?);
            let discovery =
                Discovery::of(&api).await.map_err(|error| error.in_context(&context))?;
            let (target, discovery) = (target.clone(), Arc::new(discovery));
            Ok(Self { target, context, default_namespace, api, discovery })
        })
    }

    /// The same connection, knowing the kinds that were installed since.
    pub fn rediscover(&self) -> Result<Self> {
        let discovery = Arc::new(RUNTIME.block_on(Discovery::of(&self.api))?);
        Ok(Self { discovery, ..self.clone() })
    }

    /// As kubectl's `-n`. A user who may not list namespaces is read in this one.
    pub fn with_namespace(self, namespace: &str) -> Self {
        Self { default_namespace: namespace.to_owned(), ..self }
    }

    /// How long the server may stay silent before a request fails.
    pub fn with_timeout(self, silence: Duration) -> Self {
        Self { api: self.api.with_timeout(silence), ..self }
    }

    /// Lists come from the server's watch cache: far cheaper for it, and possibly a moment old.
    pub fn with_server_cache(self) -> Self {
        Self { api: self.api.with_server_cache(), ..self }
    }

    pub fn context(&self) -> &str {
        &self.context
    }

    /// What another program needs in order to reach it.
    pub fn target(&self) -> &Target {
        &self.target
    }

    pub fn server(&self) -> &str {
        self.api.server()
    }

    pub fn default_namespace(&self) -> &str {
        &self.default_namespace
    }

    /// The kinds that hold objects: no Events, metrics or reviews.
    pub fn kinds(&self) -> &[ApiKind] {
        &self.discovery.kinds
    }

    /// Every `group/version` and `group/version/Kind` served, as Helm's `--api-versions` takes them.
    pub fn api_versions(&self) -> impl Iterator<Item = &str> {
        self.discovery.api_versions.iter().map(String::as_str)
    }

    /// Finds a kind as kubectl does: `deploy`, `Deployment`, `deployments.apps`, `deployment.v1.apps`.
    pub fn resolve_kind(&self, name: &str) -> Result<&ApiKind> {
        resolve::kind(&self.discovery, name)
    }

    /// Such as `v1.34.3`.
    pub fn server_version(&self) -> Result<String> {
        let version: Value = RUNTIME.block_on(self.api.get_json("/version", api::JSON))?;
        Ok(version["gitVersion"].text().to_owned())
    }

    pub fn capabilities(&self) -> Result<Capabilities> {
        let api_versions = self.api_versions().map(str::to_owned).collect();
        Ok(Capabilities { server_version: self.server_version()?, api_versions })
    }

    /// One object with its body, masked.
    pub fn get(&self, id: &ObjectId) -> Result<Option<LiveObject>> {
        RUNTIME.block_on(self.object(id))
    }

    /// One object as the server has it, secrets included: for backups and writers.
    pub fn get_raw(&self, id: &ObjectId) -> Result<Option<Value>> {
        let Some(kind) = self.discovery.served(&id.group, &id.kind)? else { return Ok(None) };
        RUNTIME.block_on(self.api.get(kind, id, &metadata::raw))
    }

    /// Objects as the server has them, secrets included. An empty namespace or selector means all.
    pub fn list_raw(
        &self,
        group: &str,
        kind: &str,
        namespace: &str,
        label_selector: &str,
    ) -> Result<Vec<Value>> {
        let Some(kind) = self.discovery.served(group, kind)? else { return Ok(Vec::new()) };
        let query = Query::bodies(kind).in_namespace(namespace).labelled(label_selector);
        RUNTIME.block_on(self.api.list(&query, metadata::raw))
    }

    /// Makes the credentials in these namespaces' Secrets known, as far as this user may list them,
    /// so that a copy of one in another object is not taken for an ordinary value.
    pub fn learn_secrets<'n>(&self, namespaces: impl Iterator<Item = &'n str>) -> Result<()> {
        let namespaces: BTreeSet<_> = namespaces.filter(|it| !it.is_empty()).collect();
        for namespace in namespaces {
            match self.list_raw("", "Secret", namespace, "owner!=helm") {
                Err(error) if error.cause == Cause::Forbidden => {}
                listed => listed?.iter().for_each(tenure_model::secret::remember_credentials_of),
            }
        }
        Ok(())
    }

    async fn object(&self, id: &ObjectId) -> Result<Option<LiveObject>> {
        let Some(kind) = self.discovery.served(&id.group, &id.kind)? else { return Ok(None) };
        self.api.get(kind, id, &metadata::with_body).await
    }
}
