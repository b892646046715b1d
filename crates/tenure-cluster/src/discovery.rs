//! Which kinds the server serves.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::{join, join_all};
use serde_json::Value;
use tenure_model::live::ApiKind;
use tenure_model::{BlindSpot, Json};

use crate::api::{Api, JSON};
use crate::{Cause, ClusterError, Result};

/// Everything in one answer, from Kubernetes 1.27 on. Older servers name only their groups.
const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

/// These are the first requests, and cheap, so a server that is not there shows early.
const TIMEOUT: Duration = Duration::from_secs(8);

/// Groups of measurements, which hold no objects: nothing is missed when they are down.
const METRICS_GROUPS: &[&str] = &[
    "metrics.k8s.io",
    "custom.metrics.k8s.io",
    "external.metrics.k8s.io",
    "metrics.eks.amazonaws.com",
];

const EVENTS: &[(&str, &str)] = &[("", "Event"), ("events.k8s.io", "Event")];

#[derive(Default)]
pub(crate) struct Discovery {
    /// In the server's order of preference, each in the best version that has it.
    pub(crate) kinds: Vec<ApiKind>,
    pub(crate) api_versions: BTreeSet<String>,
    /// The group and version of each API that is registered and does not answer.
    dead: Vec<(String, String)>,
}

struct GroupVersion {
    group: String,
    version: String,
    /// `None` when the API does not answer.
    resources: Option<Vec<Value>>,
}

impl crate::Cluster {
    /// A namespace's Events of type Warning. Discovery leaves their kind out, so it is spelled here.
    pub fn warning_events(&self, namespace: &str) -> Result<Vec<serde_json::Value>> {
        let [version, kind, plural] = ["v1", "Event", "events"].map(str::to_owned);
        let kind = ApiKind { version, kind, plural, namespaced: true, ..ApiKind::default() };
        let query = crate::api::Query::bodies(&kind).in_namespace(namespace);
        let mut events = crate::RUNTIME.block_on(self.api.list(&query, crate::metadata::raw))?;
        events.retain(|event| event["type"] == "Warning");
        Ok(events)
    }
}

impl Discovery {
    pub(crate) async fn of(api: &Api) -> Result<Self> {
        let api = api.clone().with_timeout(TIMEOUT);
        let (core, named) = join(versions(&api, "/api"), versions(&api, "/apis")).await;
        let mut discovery = Self::default();
        core?.into_iter().chain(named?).for_each(|version| discovery.add(version));
        if discovery.kinds.is_empty() {
            return Err(not_kubernetes(&api));
        }
        Ok(discovery)
    }

    fn add(&mut self, GroupVersion { group, version, resources }: GroupVersion) {
        if METRICS_GROUPS.contains(&group.as_str()) && resources.is_none() {
            return;
        }
        let Some(resources) = resources else { return self.dead.push((group, version)) };
        for resource in &resources {
            let Some(kind) = api_kind(&group, &version, resource) else { continue };
            self.api_versions.insert(format!("{}/{}", kind.api_version(), kind.kind));
            self.api_versions.insert(kind.api_version());
            if holds_objects(&kind, &resource["verbs"]) && self.kind(&group, &kind.kind).is_none() {
                self.kinds.push(kind);
            }
        }
    }

    pub(crate) fn kind(&self, group: &str, kind: &str) -> Option<&ApiKind> {
        self.kinds.iter().find(|known| known.kind == kind && known.group == group)
    }

    /// `None` only when it is certain that the server has no such kind.
    pub(crate) fn served(&self, group: &str, kind: &str) -> Result<Option<&ApiKind>> {
        match (self.kind(group, kind), self.dead.iter().find(|(dead, _)| dead == group)) {
            (None, Some((group, version))) => {
                let message = format!("the API {group}/{version} does not answer");
                Err(ClusterError::new(Cause::Server, message).with_help(dead_help(group, version)))
            }
            (found, _) => Ok(found),
        }
    }

    /// `kind` in the version that `api_version` names, if the server has that.
    pub(crate) fn in_version(&self, kind: &ApiKind, api_version: &str) -> Option<ApiKind> {
        let version = api_version.rsplit('/').next().unwrap_or_default().to_owned();
        let kind = ApiKind { version, ..kind.clone() };
        self.api_versions.contains(&format!("{}/{}", kind.api_version(), kind.kind)).then_some(kind)
    }

    pub(crate) fn dead_groups(&self) -> Vec<String> {
        let groups: BTreeSet<_> = self.dead.iter().map(|(group, _)| group.clone()).collect();
        groups.into_iter().collect()
    }

    pub(crate) fn blind_spots(&self) -> Vec<BlindSpot> {
        let spot = |(group, version): &(String, String)| {
            let why = "it is registered but does not answer";
            BlindSpot::new(format!("API {group}/{version}"), why, dead_help(group, version))
        };
        self.dead.iter().map(spot).collect()
    }
}

fn dead_help(group: &str, version: &str) -> String {
    format!("repair or delete it: kubectl describe apiservice {version}.{group}")
}

fn not_kubernetes(api: &Api) -> ClusterError {
    let message = format!("{} does not answer as a Kubernetes API server", api.server());
    ClusterError::new(Cause::Config, message)
}

async fn versions(api: &Api, root: &str) -> Result<Vec<GroupVersion>> {
    let answer: Value =
        api.get_json(root, AGGREGATED).await.map_err(|error| match error.cause {
            Cause::NotFound => not_kubernetes(api),
            // Every user who is logged in may read these paths.
            Cause::Forbidden => ClusterError::new(Cause::Login, error.message),
            _ => error,
        })?;
    if answer["kind"] == "APIGroupDiscoveryList" {
        return Ok(answer["items"].items().iter().flat_map(aggregated_versions).collect());
    }
    let core = answer["versions"].items().iter().map(|version| ("", version.text()));
    let named = answer["groups"].items().iter().flat_map(|group| {
        let mut versions: Vec<_> = group["versions"].items().iter().collect();
        versions.sort_by_key(|version| **version != group["preferredVersion"]);
        versions.into_iter().map(|version| (group["name"].text(), version["version"].text()))
    });
    let each = core.chain(named).map(|(group, version)| async move {
        let path = format!("{root}/{group}/{version}").replace("//", "/");
        let answer = api.get_json::<Value>(&path, JSON).await.ok();
        let resources = answer.map(|answer| answer["resources"].items().to_vec());
        GroupVersion { group: group.to_owned(), version: version.to_owned(), resources }
    });
    Ok(join_all(each).await)
}

fn aggregated_versions(group: &Value) -> impl Iterator<Item = GroupVersion> {
    group["versions"].items().iter().map(|version| GroupVersion {
        group: group["metadata"]["name"].text().to_owned(),
        version: version["version"].text().to_owned(),
        resources: (version["freshness"] != "Stale").then(|| version["resources"].items().to_vec()),
    })
}

/// Reads a resource in the aggregated or the older form. A subresource gives nothing.
fn api_kind(group: &str, version: &str, resource: &Value) -> Option<ApiKind> {
    let either = |new: &Value, old: &str| new.as_str().unwrap_or(resource[old].text()).to_owned();
    let (plural, kind) =
        (either(&resource["resource"], "name"), either(&resource["responseKind"]["kind"], "kind"));
    let singular = Some(either(&resource["singularResource"], "singularName"));
    (!plural.contains('/') && !kind.is_empty()).then(|| ApiKind {
        group: group.to_owned(),
        version: version.to_owned(),
        singular: singular.filter(|name| !name.is_empty()).unwrap_or_else(|| kind.to_lowercase()),
        short_names: resource["shortNames"].items().iter().map(|n| n.text().to_owned()).collect(),
        namespaced: resource["scope"] == "Namespaced" || resource["namespaced"] == true,
        kind,
        plural,
    })
}

/// What cannot be listed is a request, and what cannot be deleted is a view of something else.
fn holds_objects(kind: &ApiKind, verbs: &Value) -> bool {
    ["list", "delete"].iter().all(|verb| verbs.items().iter().any(|has| has == verb))
        && !EVENTS.contains(&(&kind.group, &kind.kind))
}
