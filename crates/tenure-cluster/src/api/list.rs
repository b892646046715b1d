//! Lists, page by page. A page is parsed while the next one is on its way.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use tenure_model::live::ApiKind;
use tokio::task::{JoinHandle, spawn_blocking};

use super::{Api, Call, JSON, collection_path, with_parameters};
use crate::{Cause, ClusterError, Result};

/// A server that cannot leave the bodies out sends them, and they are skipped.
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const METADATA_PAGE: usize = 1000;
const BODY_PAGE: usize = 250;
const MAX_PAGES: usize = 20_000;

/// How many pages of one list may wait for their parser, or be with it.
const PAGES_HELD: usize = 2;

/// How often a list begins again after its continue token has expired.
const RESTARTS: usize = 2;

/// Turns one object's JSON into a result, or into nothing if the object is not wanted.
pub(crate) trait Parser<T>:
    Fn(&ApiKind, &str) -> serde_json::Result<Option<T>> + Clone + Send + Sync + 'static
{
}

impl<T, F> Parser<T> for F where
    F: Fn(&ApiKind, &str) -> serde_json::Result<Option<T>> + Clone + Send + Sync + 'static
{
}

#[derive(Clone, Copy)]
pub(crate) struct Query<'a> {
    pub(crate) kind: &'a ApiKind,
    namespace: &'a str,
    labels: &'a str,
    accept: &'static str,
    page: usize,
}

impl<'a> Query<'a> {
    pub(crate) fn metadata(kind: &'a ApiKind) -> Self {
        Self { kind, namespace: "", labels: "", accept: METADATA, page: METADATA_PAGE }
    }

    pub(crate) fn bodies(kind: &'a ApiKind) -> Self {
        Self { accept: JSON, page: BODY_PAGE, ..Self::metadata(kind) }
    }

    pub(crate) fn in_namespace(self, namespace: &'a str) -> Self {
        Self { namespace, ..self }
    }

    pub(crate) fn labelled(self, labels: &'a str) -> Self {
        Self { labels, ..self }
    }

    pub(crate) fn is_labelled(&self) -> bool {
        !self.labels.is_empty()
    }

    pub(crate) fn in_pages_of(self, page: usize) -> Self {
        Self { page, ..self }
    }

    /// There is no `resourceVersion=0`: with it, servers may answer from a stale cache and unpaged.
    /// "Not older than 1" lets them use the cache and still page; later pages follow the token.
    fn path(&self, token: &str, server_cache: bool) -> String {
        let limit = self.page.to_string();
        let (version, rule) =
            if server_cache && token.is_empty() { ("1", "NotOlderThan") } else { ("", "") };
        let parameters = [
            ("limit", &*limit),
            ("labelSelector", self.labels),
            ("continue", token),
            ("resourceVersion", version),
            ("resourceVersionMatch", rule),
        ];
        with_parameters(&collection_path(self.kind, self.namespace), &parameters)
    }
}

#[derive(Deserialize)]
struct Head {
    kind: String,
    metadata: Continuation,
}

#[derive(Deserialize)]
struct Continuation {
    #[serde(rename = "continue")]
    token: Option<String>,
    #[serde(default, rename = "resourceVersion")]
    version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

impl Api {
    /// All of the list or an error, never a part.
    pub(crate) async fn list<T: Send + 'static>(
        &self,
        query: &Query<'_>,
        parse: impl Parser<T>,
    ) -> Result<Vec<T>> {
        Ok(self.list_with_version(query, parse).await?.0)
    }

    /// The same, with the version from which a watch goes on.
    pub(crate) async fn list_with_version<T: Send + 'static>(
        &self,
        query: &Query<'_>,
        parse: impl Parser<T>,
    ) -> Result<(Vec<T>, String)> {
        for _ in 0..RESTARTS {
            match self.list_once(query, &parse).await {
                Err(error) if error.cause == Cause::Expired => {}
                done => return done,
            }
        }
        self.list_once(query, &parse).await
    }

    pub(crate) async fn may_list(&self, kind: &ApiKind, namespace: &str) -> bool {
        let path = Query::metadata(kind)
            .in_namespace(namespace)
            .in_pages_of(1)
            .path("", self.server_cache);
        self.send(&Call::get(&path, METADATA)).await.is_ok()
    }

    async fn list_once<T: Send + 'static>(
        &self,
        query: &Query<'_>,
        parse: &impl Parser<T>,
    ) -> Result<(Vec<T>, String)> {
        let kind = Arc::new(query.kind.clone());
        let (mut items, mut parsing, mut token) = (Vec::new(), VecDeque::new(), String::new());
        for _ in 0..MAX_PAGES {
            let page =
                self.send(&Call::get(&query.path(&token, self.server_cache), query.accept)).await?;
            let Continuation { token: next, version } = continuation(&page)?;
            let next = next.unwrap_or_default();
            let (kind, parse) = (kind.clone(), parse.clone());
            parsing.push_back(spawn_blocking(move || parse_page(&kind, &page, &parse)));
            let may_wait = if next.is_empty() { 0 } else { PAGES_HELD - 1 };
            for page in parsing.drain(..parsing.len().saturating_sub(may_wait)) {
                items.extend(parsed(page).await?);
            }
            if next.is_empty() {
                return Ok((items, version));
            }
            if next == token {
                break;
            }
            token = next;
        }
        Err(ClusterError::new(Cause::Server, "the server's list does not end"))
    }
}

fn continuation(page: &str) -> Result<Continuation> {
    let head: Head =
        serde_json::from_str(page).map_err(|error| ClusterError::unreadable(&error))?;
    if head.kind == "Status" {
        return Err(ClusterError::new(Cause::Server, "the server's answer is not a list"));
    }
    Ok(head.metadata)
}

fn parse_page<T>(kind: &ApiKind, page: &str, parse: &impl Parser<T>) -> serde_json::Result<Vec<T>> {
    let items = serde_json::from_str::<Page>(page)?.items.unwrap_or_default();
    items.into_iter().filter_map(|item| parse(kind, item.get()).transpose()).collect()
}

async fn parsed<T>(page: JoinHandle<serde_json::Result<Vec<T>>>) -> Result<Vec<T>> {
    let items = page.await.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()));
    items.map_err(|error| ClusterError::unreadable(&error))
}
