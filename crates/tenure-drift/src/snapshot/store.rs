//! From what was read to the file's types, leaving the secrets behind.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};
use tenure_model::drift::{Comparison, Desired, Pair};
use tenure_model::estate::Estate;
use tenure_model::live::{ApiKind, LiveCluster, LiveObject, Release};
use tenure_model::{BlindSpot, Json, Manifest, ObjectId};

use super::format;
use super::scrub::Scrubber;

fn id(id: &ObjectId) -> format::Id {
    [&id.group, &id.kind, &id.namespace, &id.name].map(String::clone)
}

impl Scrubber {
    pub(super) fn cluster(&mut self, live: &LiveCluster, namespace: &str) -> format::Cluster {
        let kind = |kind: &ApiKind| {
            let ApiKind { group, version, kind, plural, singular, short_names, namespaced } =
                kind.clone();
            format::Kind { group, version, kind, plural, singular, short_names, namespaced }
        };
        format::Cluster {
            context: live.context.clone(),
            server: self.text(&live.server),
            namespace: namespace.to_owned(),
            uid: live.uid.clone(),
            kinds: live.kinds.iter().map(kind).collect(),
            objects: live.objects.iter().map(|o| self.object(o, Self::listed_body)).collect(),
            releases: live.releases.iter().map(|release| self.release(release)).collect(),
            unread_kinds: live.unread_kinds.clone(),
            unread_groups: live.unread_groups.clone(),
            blind_spots: self.blind_spots(&live.blind_spots),
        }
    }

    pub(super) fn comparison(&mut self, estate: &Estate, one: &Comparison) -> format::Comparison {
        format::Comparison {
            pairs: one.pairs.iter().map(|pair| self.pair(estate, pair)).collect(),
            blind_spots: self.blind_spots(&one.blind_spots),
        }
    }

    fn blind_spots(&self, spots: &[BlindSpot]) -> Vec<format::BlindSpot> {
        spots.iter().map(|s| [&s.what, &s.why, &s.help].map(|text| self.text(text))).collect()
    }

    fn object(
        &mut self,
        object: &LiveObject,
        scrub: fn(&mut Self, &ObjectId, &Value) -> Value,
    ) -> format::Object {
        let mut texts = |pairs: &[(String, String)]| -> BTreeMap<String, String> {
            let map: Value = pairs.iter().map(|(key, value)| (key, json!(value))).collect();
            let scrubbed = self.body(&object.id, &map);
            scrubbed.entries().map(|(key, value)| (key.clone(), value.text().into())).collect()
        };
        let (labels, annotations) = (texts(&object.labels), texts(&object.annotations));
        let owners = object.owner_references.iter().cloned().map(|owner| format::OwnerReference {
            group: owner.group,
            kind: owner.kind,
            name: owner.name,
            uid: owner.uid,
            controller: owner.controller,
        });
        let managers = object.managers.iter().map(|manager| format::Manager {
            name: manager.name.clone(),
            applied: manager.applied,
            subresource: manager.subresource.clone(),
            time: manager.time,
            fields: self.text(&manager.fields).into(),
        });
        format::Object {
            id: id(&object.id),
            uid: object.uid.clone(),
            created: object.created,
            deleting: object.deleting,
            labels,
            annotations,
            finalizers: object.finalizers.clone(),
            owners: owners.collect(),
            managers: managers.collect(),
            body: object.body.as_ref().map(|body| Arc::new(scrub(self, &object.id, body))),
        }
    }

    fn release(&mut self, release: &Release) -> format::Release {
        let manifest = |m: &Manifest| (id(&m.id), Arc::new(self.body(&m.id, &m.body)));
        format::Release {
            namespace: release.namespace.clone(),
            name: release.name.clone(),
            revision: release.revision,
            status: release.status.clone(),
            deployed_revision: release.deployed_revision,
            first_deployed: release.first_deployed,
            last_deployed: release.last_deployed,
            chart: release.chart.clone(),
            chart_version: release.chart_version.clone(),
            installer: release.installer.clone(),
            server_side: release.server_side,
            has_values: release.values.entries().next().is_some(),
            manifests: release.manifests.iter().map(|it| &**it).map(manifest).collect(),
            hooks: release.hooks.iter().map(id).collect(),
            crds: release.crds.iter().map(id).collect(),
            records: release.records.iter().map(id).collect(),
            unread: release.unread,
        }
    }

    fn pair(&mut self, estate: &Estate, pair: &Pair) -> format::Pair {
        let listed = estate.live_cluster(pair.cluster).and_then(|live| live.object(&pair.id));
        let pointers = |paths: &Vec<_>| paths.iter().map(ToString::to_string).collect();
        format::Pair {
            id: id(&pair.id),
            desired: match &pair.desired {
                Desired::Body(m) => format::Desired::Body(Arc::new(self.body(&pair.id, &m.body))),
                Desired::Gone => format::Desired::Gone,
                Desired::Unread => format::Desired::Unread,
            },
            live: match &pair.live {
                None => format::Live::Absent,
                Some(live) if listed.is_some_and(|one| one.body == live.body) => {
                    format::Live::Listed
                }
                Some(live) => format::Live::Other(Box::new(self.object(live, Self::body))),
            },
            previous: pair.previous.as_ref().map(|body| Arc::new(self.body(&pair.id, body))),
            unstable: pair.unstable.as_ref().map(pointers),
        }
    }
}
