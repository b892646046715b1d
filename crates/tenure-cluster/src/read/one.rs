//! What it takes to say who owns one object, without listing every kind.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures::future::{join_all, try_join4};
use tenure_model::live::{ApiKind, LiveObject};
use tenure_model::{ObjectId, System};

use super::{ARGO_GROUP, ARGO_KINDS, ARGO_SETTINGS, Reading, kube_system};
use crate::api::{Parser, Query};
use crate::metadata::{self, CLUSTER_SECRET_LABEL};
use crate::{Cluster, Result, helm};

const MAX_OWNERS: usize = 16;

const AUTOSCALERS: &[(&str, &str)] = &[
    ("autoscaling", "HorizontalPodAutoscaler"),
    ("autoscaling.k8s.io", "VerticalPodAutoscaler"),
    ("keda.sh", "ScaledObject"),
];

const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";
const RELEASE_NAMESPACE: &str = "meta.helm.sh/release-namespace";
const RELEASE_NAME: &str = "meta.helm.sh/release-name";

impl Cluster {
    pub(super) async fn read_one(&self, id: &ObjectId) -> Result<Reading> {
        let mut reading = self.owner_chain(id).await?;
        let chain = &reading.objects;
        let ids = || chain.iter().map(|object| &object.id).chain([id]);
        let namespaces = ids().map(|id| id.namespace.as_str()).filter(|name| !name.is_empty());
        let names: Vec<_> = ids().map(|id| id.name.clone()).collect();
        let autoscalers = AUTOSCALERS.iter().filter_map(|(g, kind)| self.discovery.kind(g, kind));
        let namespaces: BTreeSet<_> = namespaces.collect();
        let parts = try_join4(
            self.argo_around(chain, &names),
            self.releases_around(chain, &names, namespaces.clone()),
            self.list_in(autoscalers.map(Query::bodies), &namespaces),
            // It only lends the cluster its identity, so it may be missing.
            async { Ok(self.object(&kube_system()).await.ok().flatten()) },
        );
        let (argo, releases, autoscalers, identity) = parts.await?;
        [argo, releases, autoscalers].into_iter().for_each(|part| reading.add(part));
        reading.objects.extend(identity);
        Ok(reading)
    }

    /// The object, then its owner, and so on. Only the first must be readable.
    async fn owner_chain(&self, id: &ObjectId) -> Result<Reading> {
        let mut reading = Reading::default();
        let mut next = self.object(id).await?;
        while let Some(object) = next.take().filter(|_| reading.objects.len() <= MAX_OWNERS) {
            if let Some(owner) = object.owner_references.iter().min_by_key(|o| !o.controller) {
                let kind = self.discovery.kind(&owner.group, &owner.kind);
                let namespaced = kind.is_none_or(|kind| kind.namespaced);
                let namespace = if namespaced { object.id.namespace.as_str() } else { "" };
                let id = ObjectId::new(&owner.group, &owner.kind, namespace, &owner.name);
                match self.object(&id).await {
                    Ok(found) => next = found,
                    Err(error) => reading.blind_spots.push(error.into_blind_spot(id.to_string())?),
                }
            }
            reading.objects.push(object);
        }
        Ok(reading)
    }

    /// A mark names one Application at most, and a second claimant shows only in its own status.
    /// So all are listed, and those that cannot matter are dropped before they are parsed.
    async fn argo_around(&self, chain: &[LiveObject], names: &[String]) -> Result<Reading> {
        let marks = chain.iter().flat_map(|object| {
            let tracked = object.annotation(TRACKING_ID).and_then(|id| id.split(':').next());
            tracked.into_iter().chain(object.labels.iter().map(|(_, value)| value.as_str()))
        });
        // An Application outside the control plane's namespace is marked `namespace_name`.
        let marked = marks.filter_map(|mark| mark.rsplit('_').next());
        let names = names.iter().map(String::as_str).chain(marked);
        let parse = applications_naming(names.collect());
        let kinds = ARGO_KINDS.iter().filter_map(|kind| self.discovery.kind(ARGO_GROUP, kind));
        let lists: Vec<_> = kinds.map(Query::bodies).collect();
        let mut reading = self.list_everywhere(&lists, parse).await?;

        let namespaces_of = |kind: &str| -> BTreeSet<_> {
            let objects = reading.objects.iter().filter(|object| object.id.kind == kind);
            objects.map(|object| object.id.namespace.as_str()).collect()
        };
        let homes = Some(namespaces_of("AppProject")).filter(|found| !found.is_empty());
        let homes = homes.unwrap_or_else(|| namespaces_of("Application"));
        let settings = self.argo_settings(&homes).await?;
        reading.add(settings);
        Ok(reading)
    }

    async fn argo_settings(&self, homes: &BTreeSet<&str>) -> Result<Reading> {
        let labels = format!("{}={}", CLUSTER_SECRET_LABEL.0, CLUSTER_SECRET_LABEL.1);
        let secrets = self.discovery.kind("", "Secret").map(|k| Query::bodies(k).labelled(&labels));
        let mut reading = self.list_in(secrets, homes).await?;
        for home in homes {
            let id = ObjectId::new("", "ConfigMap", home, ARGO_SETTINGS);
            match self.object(&id).await {
                Ok(found) => reading.objects.extend(found),
                Err(error) => reading.blind_spots.push(error.into_blind_spot(id.to_string())?),
            }
        }
        Ok(reading)
    }

    /// Looks beside the objects and where their marks point, since marks can be stale or removed.
    async fn releases_around<'a>(
        &self,
        chain: &'a [LiveObject],
        names: &[String],
        mut namespaces: BTreeSet<&'a str>,
    ) -> Result<Reading> {
        namespaces.extend(chain.iter().filter_map(|object| object.annotation(RELEASE_NAMESPACE)));
        let mut managers = chain.iter().flat_map(|object| &object.managers);
        let helm_wrote = managers.any(|m| m.system() == System::Helm || m.name.contains("helm"));
        if namespaces.is_empty() && helm_wrote {
            namespaces.insert("");
        }
        let stores = self.kinds().iter().filter(|kind| helm::is_store(kind));
        let queries = stores.map(|kind| Query::metadata(kind).labelled(helm::RECORDS));
        let mut reading = self.list_in(queries, &namespaces).await?;
        let mut records = std::mem::take(&mut reading.objects);
        records.retain(helm::is_record);
        let marked = chain.iter().filter_map(|object| {
            object.annotation(RELEASE_NAME).or_else(|| Some(helm::release_and_revision(object)?.0))
        });
        let names = names.iter().cloned().chain(marked.map(str::to_owned));
        reading.add(self.releases(records, Some(names.collect())).await?);
        Ok(reading)
    }

    async fn list_in<'a>(
        &self,
        queries: impl IntoIterator<Item = Query<'a>>,
        namespaces: &BTreeSet<&'a str>,
    ) -> Result<Reading> {
        let queries: Vec<_> = (queries.into_iter())
            .flat_map(|query| namespaces.iter().map(move |name| query.in_namespace(name)))
            .collect();
        let answers =
            join_all(queries.iter().map(|query| self.api.objects(query, metadata::with_body)));
        let mut reading = Reading::default();
        for (query, answer) in queries.iter().zip(answers.await) {
            reading.add_list(query.kind, answer)?;
        }
        Ok(reading)
    }
}

/// Keeps the Applications that hold one of `names`, and those that deploy Argo CD's own kinds.
fn applications_naming(names: BTreeSet<&str>) -> impl Parser<LiveObject> + use<> {
    let quoted: Arc<[_]> = names.iter().map(|name| format!(r#""name":"{name}""#)).collect();
    move |kind: &ApiKind, json: &str| {
        let matters = kind.kind != "Application"
            || json.contains(r#""group":"argoproj.io""#)
            || quoted.iter().any(|name| json.contains(name));
        if matters { metadata::with_body(kind, json) } else { Ok(None) }
    }
}
