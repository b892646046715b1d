//! Lists, page by page. Items are parsed while the rest is on its way.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::value::RawValue;
use tenure_model::live::ApiKind;
use tokio::task::{JoinHandle, spawn_blocking};

use super::page::{Items, Page};
use super::{Answer, Api, Call, Failure, JSON, collection_path, with_parameters};
use crate::{Cause, ClusterError, Result};

/// A server that cannot leave the bodies out sends them, and they are skipped.
const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const METADATA_PAGE: usize = 1000;
const BODY_PAGE: usize = 250;
const MAX_PAGES: usize = 20_000;

/// How many batches of one list may wait for their parser, or be with it.
const BATCHES_HELD: usize = 3;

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

impl Api {
    /// All of the list or an error, never a part.
    pub(crate) async fn list<T: Send + 'static>(
        &self,
        query: &Query<'_>,
        parse: impl Parser<T>,
    ) -> Result<Vec<T>> {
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
    ) -> Result<Vec<T>> {
        let kind = Arc::new(query.kind.clone());
        let (mut items, mut token) = (Vec::new(), String::new());
        for _ in 0..MAX_PAGES {
            let path = query.path(&token, self.server_cache);
            let read = |answer| read_page(answer, &kind, parse);
            let (batches, next) = self.send_and(&Call::get(&path, query.accept), read).await?;
            items.reserve(batches.iter().map(Vec::len).sum());
            items.extend(batches.into_iter().flatten());
            if next.is_empty() {
                return Ok(items);
            }
            if next == token {
                break;
            }
            token = next;
        }
        Err(ClusterError::new(Cause::Server, "the server's list does not end"))
    }
}

/// Gives the page's items in batches, and the next page's token.
async fn read_page<T: Send + 'static>(
    mut answer: Answer<'_>,
    kind: &Arc<ApiKind>,
    parse: &impl Parser<T>,
) -> Result<(Vec<Vec<T>>, String), Failure> {
    let start = |items: Items| {
        let (kind, parse) = (kind.clone(), parse.clone());
        let parse = move |item: Box<RawValue>| parse(&kind, item.get()).transpose();
        (!items.is_empty())
            .then(|| spawn_blocking(|| items.into_iter().filter_map(parse).collect()))
    };
    let (mut page, mut parsing, mut batches) = (Page::default(), VecDeque::new(), Vec::new());
    while let Some(bytes) = answer.more().await? {
        parsing.extend(start(page.push(bytes.as_ref()).map_err(Failure::Final)?));
        for batch in parsing.drain(..parsing.len().saturating_sub(BATCHES_HELD)) {
            batches.push(parsed(batch).await?);
        }
    }
    let (last, token) = page.finish().map_err(Failure::Final)?;
    for batch in parsing.into_iter().chain(start(last)) {
        batches.push(parsed(batch).await?);
    }
    Ok((batches, token))
}

async fn parsed<T>(batch: JoinHandle<serde_json::Result<Vec<T>>>) -> Result<Vec<T>, Failure> {
    let items = batch.await.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()));
    items.map_err(|error| Failure::Final(ClusterError::unreadable(&error)))
}
