//! The write verbs. Each returns the object as the server has it, secrets included.

use http::Method;
use serde::Serialize;
use serde_json::{Value, json};
use tenure_model::live::ApiKind;
use tenure_model::{Json, ObjectId};

use crate::api::{Call, JSON, collection_path, object_path, with_parameters};
use crate::{Cause, Cluster, ClusterError, RUNTIME, Result};

/// Writes under one field manager's name. A failed write is not repeated, unless it was throttled.
#[derive(Clone, Copy)]
pub struct Writer<'a> {
    cluster: &'a Cluster,
    manager: &'a str,
    dry_run: bool,
    subresource: Option<&'a str>,
}

/// The conditions of a deletion. One that does not hold is a [`Cause::Conflict`].
#[derive(Clone, Debug, Default)]
pub struct Deletion {
    pub uid: Option<String>,
    pub resource_version: Option<String>,
    pub propagation: Propagation,
}

/// What becomes of the objects that a deleted one owns.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub enum Propagation {
    #[default]
    Background,
    Foreground,
    Orphan,
}

impl Cluster {
    pub fn writer<'a>(&'a self, manager: &'a str) -> Writer<'a> {
        Writer { cluster: self, manager, dry_run: false, subresource: None }
    }
}

impl<'a> Writer<'a> {
    /// The server checks and answers as ever, and stores nothing. It takes the same permissions.
    pub fn dry_run(self, dry_run: bool) -> Self {
        Self { dry_run, ..self }
    }

    /// Applies, patches and replaces go to this part, such as `status`.
    pub fn subresource(self, name: &'a str) -> Self {
        Self { subresource: Some(name), ..self }
    }

    /// Server-side apply. With `force`, fields that others own are taken, not a conflict.
    pub fn apply(&self, body: &Value, force: bool) -> Result<Value> {
        let (kind, id) = self.address(body)?;
        let path = self.with_options(&self.part_path(&kind, &id)?, force);
        self.send(Method::PATCH, &path, "application/apply-patch+yaml", body, &id)
    }

    pub fn merge_patch(&self, id: &ObjectId, patch: &Value) -> Result<Value> {
        self.patch(id, "application/merge-patch+json", patch)
    }

    pub fn json_patch(&self, id: &ObjectId, operations: &Value) -> Result<Value> {
        self.patch(id, "application/json-patch+json", operations)
    }

    pub fn create(&self, body: &Value) -> Result<Value> {
        let (kind, id) = self.address(body)?;
        let path = self.with_options(&collection_path(&kind, &id.namespace), false);
        self.send(Method::POST, &path, JSON, body, &id)
    }

    /// Events are not among [`Cluster::kinds`], since they hold no objects.
    pub fn create_event(&self, body: &Value) -> Result<Value> {
        let id = ObjectId::of(body, self.cluster.default_namespace());
        let (version, plural) = ("v1".to_owned(), "events".to_owned());
        let kind = ApiKind { version, plural, namespaced: true, ..ApiKind::default() };
        let path = self.with_options(&collection_path(&kind, &id.namespace), false);
        self.send(Method::POST, &path, JSON, body, &id)
    }

    /// The body's `resourceVersion`, if it has one, must still be the object's.
    pub fn replace(&self, body: &Value) -> Result<Value> {
        let (kind, id) = self.address(body)?;
        let path = self.with_options(&self.part_path(&kind, &id)?, false);
        self.send(Method::PUT, &path, JSON, body, &id)
    }

    /// Returns once the deletion is accepted; finalizers may keep the object a while.
    pub fn delete(&self, id: &ObjectId, deletion: &Deletion) -> Result<()> {
        // The server ignores a deletion's URL parameters when it has a body.
        let options = json!({
            "apiVersion": "v1",
            "kind": "DeleteOptions",
            "dryRun": self.dry_run.then_some(["All"]),
            "propagationPolicy": deletion.propagation,
            "preconditions": {"uid": deletion.uid, "resourceVersion": deletion.resource_version},
        });
        self.send(Method::DELETE, &object_path(self.kind(id)?, id)?, JSON, &options, id).map(drop)
    }

    fn patch(&self, id: &ObjectId, content_type: &str, patch: &Value) -> Result<Value> {
        let path = self.with_options(&self.part_path(self.kind(id)?, id)?, false);
        self.send(Method::PATCH, &path, content_type, patch, id)
    }

    fn kind(&self, id: &ObjectId) -> Result<&ApiKind> {
        let served = self.cluster.discovery.served(&id.group, &id.kind)?;
        served.ok_or_else(|| not_served(&id.kind, &id.group))
    }

    fn address(&self, body: &Value) -> Result<(ApiKind, ObjectId)> {
        let id = ObjectId::of(body, self.cluster.default_namespace());
        let api_version = body["apiVersion"].text();
        let kind = self.cluster.discovery.in_version(self.kind(&id)?, api_version);
        Ok((kind.ok_or_else(|| not_served(&id.kind, api_version))?, id))
    }

    fn part_path(&self, kind: &ApiKind, id: &ObjectId) -> Result<String> {
        let path = object_path(kind, id)?;
        Ok(self.subresource.map(|part| format!("{path}/{part}")).unwrap_or(path))
    }

    fn with_options(&self, path: &str, force: bool) -> String {
        let dry_run = if self.dry_run { "All" } else { "" };
        let force = if force { "true" } else { "" };
        with_parameters(
            path,
            &[("fieldManager", self.manager), ("dryRun", dry_run), ("force", force)],
        )
    }

    fn send(
        &self,
        method: Method,
        path: &str,
        content_type: &str,
        body: &Value,
        id: &ObjectId,
    ) -> Result<Value> {
        let body = Some((content_type, body.to_string().into_bytes()));
        let answer =
            RUNTIME.block_on(self.cluster.api.send(&Call { method, path, accept: JSON, body }));
        let answer = answer.map_err(|error| ClusterError {
            message: format!("{id}: {}", error.message),
            ..error
        })?;
        serde_json::from_str(&answer).map_err(|error| ClusterError::unreadable(&error))
    }
}

fn not_served(kind: &str, api: &str) -> ClusterError {
    let message = format!("the cluster has no kind {kind:?} in {api:?}");
    ClusterError::new(Cause::UnknownKind, message)
        .with_help("install its CRD, or use a version that is served")
}
