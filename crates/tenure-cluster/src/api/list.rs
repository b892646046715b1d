//! Lists, page by page. Items are parsed while the rest is on its way.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::value::RawValue;
use tenure_model::live::{ApiKind, LiveObject};
use tokio::task::{JoinHandle, spawn_blocking};

use super::page::{Format, Json, Page, Protobuf};
use super::{Answer, Api, AttemptError, Call, JSON, collection_path, with_parameters};
use crate::metadata::{self, FieldSets, protobuf};
use crate::{Cause, ClusterError, Result};

/// A server that cannot leave the bodies out sends them, and they are skipped.
const METADATA: &str = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,\
     application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

const METADATA_PAGE: usize = 1000;
const BODY_PAGE: usize = 250;
pub(super) const MAX_PAGES: usize = 20_000;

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
    /// All of a list of bodies or an error, never a part.
    pub(crate) async fn list<T: Send + 'static>(
        &self,
        query: &Query<'_>,
        parse: impl Parser<T>,
    ) -> Result<Vec<T>> {
        let parse = of_json(query.kind, parse);
        self.pages(query, |answer| read_page::<Json, _>(answer, &parse)).await
    }

    /// The same for either sort of query. `parse` is for one of bodies.
    pub(crate) async fn objects(
        &self,
        query: &Query<'_>,
        parse: impl Parser<LiveObject>,
    ) -> Result<Vec<LiveObject>> {
        if query.accept == JSON {
            self.list(query, parse).await
        } else {
            self.metadata(query).await
        }
    }

    pub(crate) async fn metadata(&self, query: &Query<'_>) -> Result<Vec<LiveObject>> {
        let (kind, field_sets) = (Arc::new(query.kind.clone()), FieldSets::default());
        let json = &of_json(query.kind, metadata::without_body());
        let binary = &move |item: Vec<u8>| protobuf::read(&kind, &item, &field_sets).map(Some);
        self.pages(query, |answer| async move {
            match answer.is_protobuf() {
                true => read_page::<Protobuf, _>(answer, binary).await,
                false => read_page::<Json, _>(answer, json).await,
            }
        })
        .await
    }

    pub(crate) async fn may_list(&self, kind: &ApiKind, namespace: &str) -> bool {
        let query = Query::metadata(kind).in_namespace(namespace).in_pages_of(1);
        let path = query.path("", self.server_cache);
        self.send_and(&Call::get(&path, METADATA), Answer::bytes).await.is_ok()
    }

    async fn pages<'a, T, F: Future<Output = Result<(Vec<Vec<T>>, String), AttemptError>>>(
        &'a self,
        query: &Query<'_>,
        read: impl Fn(Answer<'a>) -> F,
    ) -> Result<Vec<T>> {
        let (mut items, mut token, mut restarts) = (Vec::new(), String::new(), 0..RESTARTS);
        for _ in 0..MAX_PAGES {
            // The cache of a kind that nobody writes can be older than all that etcd remembers, so
            // a token from it would expire every time.
            let path = query.path(&token, self.server_cache && restarts.len() == RESTARTS);
            let (batches, next) = match self.send_and(&Call::get(&path, query.accept), &read).await
            {
                Err(error) if error.cause == Cause::Expired && restarts.next().is_some() => {
                    (items, token) = Default::default();
                    continue;
                }
                page => page?,
            };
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
        Err(endless())
    }
}

pub(super) fn endless() -> ClusterError {
    ClusterError::new(Cause::Server, "the server's list does not end")
}

fn of_json<T, P: Parser<T>>(
    kind: &ApiKind,
    parse: P,
) -> impl Fn(Box<RawValue>) -> Result<Option<T>> + Clone + use<T, P> {
    let kind = Arc::new(kind.clone());
    move |item| parse(&kind, item.get()).map_err(|error| ClusterError::unreadable(&error))
}

/// Gives the page's items in batches, and the next page's token.
async fn read_page<F: Format, T: Send + 'static>(
    mut answer: Answer<'_>,
    parse: &(impl Fn(F::Item) -> Result<Option<T>> + Clone + Send + 'static),
) -> Result<(Vec<Vec<T>>, String), AttemptError> {
    let start = |items: Vec<F::Item>| {
        let (parse, is_due) = (parse.clone(), !items.is_empty());
        let work = move || items.into_iter().filter_map(|item| parse(item).transpose()).collect();
        is_due.then(|| spawn_blocking(work))
    };
    let (mut page, mut parsing, mut batches) = (Page::<F>::default(), VecDeque::new(), Vec::new());
    while let Some(bytes) = answer.more().await? {
        parsing.extend(start(page.push(bytes.as_ref()).map_err(AttemptError::Final)?));
        for batch in parsing.drain(..parsing.len().saturating_sub(BATCHES_HELD)) {
            batches.push(parsed(batch).await?);
        }
    }
    let (last, token) = page.finish().map_err(AttemptError::Final)?;
    for batch in parsing.into_iter().chain(start(last)) {
        batches.push(parsed(batch).await?);
    }
    Ok((batches, token))
}

async fn parsed<T>(batch: JoinHandle<Result<Vec<T>>>) -> Result<Vec<T>, AttemptError> {
    let items = batch.await.unwrap_or_else(|failed| std::panic::resume_unwind(failed.into_panic()));
    items.map_err(AttemptError::Final)
}
