//! The bodies of chosen objects, in few requests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use tenure_model::live::{ApiKind, LiveObject};
use tenure_model::{BlindSpot, ObjectId};

use super::Reading;
use crate::api::{Parser, Query};
use crate::{Cause, Cluster, RUNTIME, Result, helm, metadata};

/// Up to this many objects of a kind are asked for one by one; for more, the kind is listed.
const FEW: usize = 12;

/// What [`Cluster::bodies`] found. An object that is in neither map does not exist.
#[derive(Debug, Default)]
pub struct Bodies {
    pub objects: BTreeMap<ObjectId, LiveObject>,
    pub unread: BTreeMap<ObjectId, BlindSpot>,
}

/// The objects that exist, each read or not.
pub(crate) type Fetched<T> = Vec<(ObjectId, Result<T>)>;

impl Cluster {
    /// Fetches objects, masked, each in the `apiVersion` given with it. Where that is empty or
    /// not served, the body comes in the preferred version.
    pub fn bodies(&self, wanted: &[(ObjectId, String)]) -> Result<Bodies> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (id, api_version) in wanted {
            groups.entry((&id.group, &id.kind, api_version)).or_default().push(id);
        }
        let fetches = groups.iter().map(async |((group, kind, api_version), ids)| {
            match self.discovery.served(group, kind) {
                Ok(Some(kind)) => {
                    let in_version = self.discovery.in_version(kind, api_version);
                    let query = Query::bodies(in_version.as_ref().unwrap_or(kind));
                    self.fetch(without_history(query), ids, metadata::with_body).await
                }
                Ok(None) => Vec::new(),
                Err(error) => ids.iter().map(|&id| (id.clone(), Err(error.clone()))).collect(),
            }
        });
        let mut bodies = Bodies::default();
        for (id, fetched) in RUNTIME.block_on(join_all(fetches)).into_iter().flatten() {
            match fetched {
                Ok(object) => drop(bodies.objects.insert(id, object)),
                Err(error) => {
                    let spot = error.into_blind_spot(format!("{} objects", id.kind))?;
                    bodies.unread.insert(id, spot);
                }
            }
        }
        Ok(bodies)
    }

    pub(super) async fn bodies_of_kind(
        &self,
        kind: &ApiKind,
        ids: &[&ObjectId],
        labels: &str,
    ) -> Result<Reading> {
        let query = Query::bodies(kind);
        let query = if labels.is_empty() { without_history(query) } else { query.labelled(labels) };
        let mut reading = Reading::default();
        for (_, fetched) in self.fetch(query, ids, metadata::with_body).await {
            reading.add_list(kind, fetched.map(|object| vec![object]))?;
        }
        Ok(reading)
    }

    /// Many objects are picked from the list `query`; those that its labels miss are asked for.
    pub(crate) async fn fetch<T: Send + 'static>(
        &self,
        query: Query<'_>,
        ids: &[&ObjectId],
        parse: impl Parser<T>,
    ) -> Fetched<T> {
        if ids.len() <= FEW {
            return self.get_each(query.kind, ids, &parse).await;
        }
        let mut namespaces = BTreeMap::<_, Vec<_>>::new();
        for &id in ids {
            namespaces.entry(id.namespace.as_str()).or_default().push(id);
        }
        let is_spread = namespaces.len() > 1;
        let narrowed = if is_spread { query } else { query.in_namespace(&ids[0].namespace) };
        match self.api.list(&narrowed, only(ids, parse.clone())).await {
            Ok(found) => {
                let listed: BTreeSet<_> = found.iter().map(|(id, _)| id).collect();
                let mut missed = ids.to_vec();
                missed.retain(|id| query.is_labelled() && !listed.contains(id));
                let missed = self.get_each(query.kind, &missed, &parse).await;
                found.into_iter().map(|(id, item)| (id, Ok(item))).chain(missed).collect()
            }
            Err(error) if error.cause != Cause::Forbidden => {
                ids.iter().map(|&id| (id.clone(), Err(error.clone()))).collect()
            }
            Err(_) if is_spread => {
                let each = namespaces.values().map(|ids| self.fetch(query, ids, parse.clone()));
                Box::pin(join_all(each)).await.into_iter().flatten().collect()
            }
            Err(_) => self.get_each(query.kind, ids, &parse).await,
        }
    }

    async fn get_each<T>(
        &self,
        kind: &ApiKind,
        ids: &[&ObjectId],
        parse: &impl Parser<T>,
    ) -> Fetched<T> {
        let each = ids
            .iter()
            .map(async |&id| Some((id.clone(), self.api.get(kind, id, parse).await.transpose()?)));
        join_all(each).await.into_iter().flatten().collect()
    }
}

fn without_history(query: Query<'_>) -> Query<'_> {
    if helm::is_store(query.kind) { query.labelled(helm::NOT_HISTORY) } else { query }
}

fn only<T, P: Parser<T>>(ids: &[&ObjectId], parse: P) -> impl Parser<(ObjectId, T)> + use<T, P> {
    let ids: Arc<BTreeSet<_>> = Arc::new(ids.iter().map(|&id| id.clone()).collect());
    move |kind: &ApiKind, json: &str| {
        let id = metadata::id(kind, json)?;
        let item = if ids.contains(&id) { parse(kind, json)? } else { None };
        Ok(item.map(|item| (id, item)))
    }
}
