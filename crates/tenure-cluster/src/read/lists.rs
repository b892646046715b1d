//! Lists across all namespaces, or across those that a restricted user may read.

use std::collections::BTreeSet;

use futures::future::join_all;
use tenure_model::BlindSpot;
use tenure_model::live::{ApiKind, LiveObject};

use super::Reading;
use crate::api::{Parser, Query};
use crate::{Cause, Cluster, ClusterError, Result};

/// Asking for every forbidden kind in every namespace would flood the server. So each namespace is
/// tried with a few kinds, these by preference, and is read only if it grants one.
const TELLING_KINDS: [&str; 3] = ["Secret", "Deployment", "Application"];
const MAX_NAMESPACES_TRIED: usize = 500;

/// How many namespaces a blind spot names.
const NAMESPACES_SHOWN: usize = 5;

/// Where Argo CD usually is: worth a try when namespaces cannot be listed.
const ARGO_NAMESPACE: &str = "argocd";

impl Cluster {
    /// `parse` reads those of the lists that have bodies.
    pub(super) async fn list_everywhere(
        &self,
        lists: &[Query<'_>],
        parse: impl Parser<LiveObject>,
    ) -> Result<Reading> {
        let answers = lists.iter().map(|query| self.api.objects(query, parse.clone()));
        let (mut reading, mut forbidden) = (Reading::default(), Vec::new());
        for (list, answer) in lists.iter().zip(join_all(answers).await) {
            match answer {
                Err(error) if error.cause == Cause::Forbidden && list.kind.namespaced => {
                    forbidden.push((list, error));
                }
                answer => reading.add_list(list.kind, answer)?,
            }
        }
        if forbidden.is_empty() {
            return Ok(reading);
        }
        let kinds = forbidden.iter().map(|(query, _)| query.kind).collect();
        let namespaces = self.open_namespaces(kinds).await;
        let parts = forbidden
            .into_iter()
            .map(|(query, refusal)| self.list_in_namespaces(query, &parse, &namespaces, refusal));
        for part in join_all(parts).await {
            reading.add(part?);
        }
        Ok(reading)
    }

    async fn open_namespaces(&self, mut forbidden: Vec<&ApiKind>) -> BTreeSet<String> {
        let listed = match self.discovery.kind("", "Namespace") {
            Some(kind) => self.api.metadata(&Query::metadata(kind)).await.ok(),
            None => None,
        };
        let candidates = match listed {
            Some(listed) => listed.into_iter().map(|namespace| namespace.id.name).collect(),
            None => vec![ARGO_NAMESPACE.to_owned()],
        };
        forbidden.sort_by_key(|kind| !TELLING_KINDS.contains(&kind.kind.as_str()));
        forbidden.truncate(TELLING_KINDS.len());
        let tries = candidates.into_iter().take(MAX_NAMESPACES_TRIED).map(async |namespace| {
            for kind in &forbidden {
                if self.api.may_list(kind, &namespace).await {
                    return Some(namespace);
                }
            }
            None
        });
        let open = join_all(tries).await.into_iter().flatten();
        open.chain([self.default_namespace.clone()]).collect()
    }

    async fn list_in_namespaces(
        &self,
        query: &Query<'_>,
        parse: &impl Parser<LiveObject>,
        namespaces: &BTreeSet<String>,
        refusal: ClusterError,
    ) -> Result<Reading> {
        let answers = namespaces.iter().map(async |namespace| {
            self.api.objects(&query.in_namespace(namespace), parse.clone()).await
        });
        let (mut reading, mut read) = (Reading::default(), Vec::new());
        for (namespace, answer) in namespaces.iter().zip(join_all(answers).await) {
            match answer {
                Ok(objects) => {
                    reading.objects.extend(objects);
                    read.push(namespace.as_str());
                }
                Err(error) if error.cause == Cause::Forbidden => {}
                Err(error) => reading.add_list(query.kind, Err(error))?,
            }
        }
        let spot = refusal.into_blind_spot(contents(query.kind))?;
        let why = match read.len() {
            0 => spot.why,
            1..=NAMESPACES_SHOWN => {
                format!("this user could read them only in {}", read.join(", "))
            }
            count => format!("this user could read them only in {count} namespaces"),
        };
        reading.add_gap(query.kind, BlindSpot { why, ..spot });
        Ok(reading)
    }
}

impl Reading {
    pub(super) fn add_list(&mut self, kind: &ApiKind, list: Result<Vec<LiveObject>>) -> Result<()> {
        match list {
            Ok(objects) => self.objects.extend(objects),
            Err(error) => self.add_gap(kind, error.into_blind_spot(contents(kind))?),
        }
        Ok(())
    }

    fn add_gap(&mut self, kind: &ApiKind, spot: BlindSpot) {
        self.unread_kinds.push((kind.group.clone(), kind.kind.clone()));
        self.blind_spots.push(spot);
    }
}

/// What is not seen without a kind.
pub(crate) fn contents(kind: &ApiKind) -> String {
    match kind.resource() {
        resource if resource == "secrets" => "secrets, and so Helm releases".to_owned(),
        resource => resource,
    }
}
