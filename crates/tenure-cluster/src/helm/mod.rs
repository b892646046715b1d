//! Helm releases, from their records. Labels give the history; only the newest record is opened.

mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::join_all;
use tenure_model::live::{ApiKind, LiveObject, Release};
use tenure_model::{BlindSpot, ObjectId};

use crate::api::{Parser, Query};
use crate::read::Reading;
use crate::{Cluster, Result};

use record::Opened;

pub(crate) const RECORDS: &str = "owner=helm";

/// Leaves out old revisions, which are nearly all of Helm's records.
pub(crate) const NOT_HISTORY: &str = "status!=superseded";

/// A record can be 1 MiB.
const RECORDS_PER_PAGE: usize = 40;

/// Whether Helm keeps records in this kind.
pub(crate) fn is_store(kind: &ApiKind) -> bool {
    kind.group.is_empty() && matches!(kind.kind.as_str(), "Secret" | "ConfigMap")
}

pub(crate) fn is_record(object: &LiveObject) -> bool {
    object.label("owner") == Some("helm") && release_and_revision(object).is_some()
}

pub(crate) fn release_and_revision(record: &LiveObject) -> Option<(&str, u32)> {
    let (name, revision) = record.id.name.strip_prefix("sh.helm.release.v1.")?.rsplit_once(".v")?;
    Some((name, revision.parse().ok()?))
}

impl Cluster {
    /// With `naming`, only the releases that are called, or whose manifest holds, one of those names.
    pub(crate) async fn releases(
        &self,
        records: Vec<LiveObject>,
        naming: Option<Arc<[String]>>,
    ) -> Result<Reading> {
        let releases = from_labels(&records);
        let open = record::opener(self.discovery.clone(), naming);
        let stores = self.kinds().iter().filter(|kind| is_store(kind));
        let fetches = stores.map(|kind| self.open_newest(kind, &releases, open.clone()));
        let mut opened: BTreeMap<_, _> = join_all(fetches).await.into_iter().flatten().collect();

        let mut reading = Reading::default();
        for (newest, release) in releases {
            let what = format!("Helm release {}/{}", release.namespace, release.name);
            let spot = match opened.remove(&newest) {
                Some(Ok(Opened::Unwanted)) => continue,
                Some(Ok(Opened::Contents(contents))) => {
                    reading.releases.push(with_contents(release, *contents));
                    continue;
                }
                Some(Ok(Opened::Corrupt(why))) => {
                    let Release { namespace, name, .. } = &release;
                    let help =
                        format!("see whether Helm reads it: helm status -n {namespace} {name}");
                    BlindSpot::new(what, format!("its record, {newest}, {why}"), help)
                }
                Some(Err(error)) => error.into_blind_spot(what)?,
                None => {
                    BlindSpot::new(what, "it changed while it was read", "run the command again")
                }
            };
            reading.blind_spots.push(spot);
            reading.releases.push(Release { unread: true, ..release });
        }
        Ok(reading)
    }

    async fn open_newest(
        &self,
        store: &ApiKind,
        releases: &BTreeMap<ObjectId, Release>,
        open: impl Parser<Opened>,
    ) -> Vec<(ObjectId, Result<Opened>)> {
        let here = || releases.iter().filter(|(newest, _)| newest.kind == store.kind);
        let ids: Vec<_> = here().map(|(newest, _)| newest).collect();
        let revisions: BTreeSet<_> = here().map(|(_, r)| r.revision.to_string()).collect();
        let revisions = Vec::from_iter(revisions).join(",");
        let labels = format!("{RECORDS},{NOT_HISTORY},version in ({revisions})");
        let query = Query::bodies(store).labelled(&labels).in_pages_of(RECORDS_PER_PAGE);
        self.fetch(query, &ids, open).await
    }
}

/// What the records' metadata says of each release, by its newest record.
fn from_labels(records: &[LiveObject]) -> BTreeMap<ObjectId, Release> {
    let mut histories = BTreeMap::<_, BTreeMap<_, _>>::new();
    for record in records {
        let Some((name, revision)) = release_and_revision(record) else { continue };
        let release = (&record.id.kind, &record.id.namespace, name);
        histories.entry(release).or_default().insert(revision, record);
    }
    let releases = histories.into_iter().filter_map(|((_, namespace, name), history)| {
        let (&revision, newest) = history.last_key_value()?;
        let deployed = history.iter().rfind(|(_, old)| old.label("status") == Some("deployed"));
        let writer =
            newest.managers.iter().find(|manager| manager.fields.contains("\"f:release\""));
        let release = Release {
            namespace: namespace.clone(),
            name: name.to_owned(),
            revision,
            status: newest.label("status").unwrap_or("unknown").to_owned(),
            deployed_revision: deployed.map(|(&revision, _)| revision),
            installer: writer.map(|manager| manager.name.clone()).unwrap_or_default(),
            records: history.values().map(|record| record.id.clone()).collect(),
            ..Release::default()
        };
        Some((newest.id.clone(), release))
    });
    releases.collect()
}

fn with_contents(labelled: Release, contents: Release) -> Release {
    let Release {
        namespace, name, revision, status, deployed_revision, installer, records, ..
    } = labelled;
    Release { namespace, name, revision, status, deployed_revision, installer, records, ..contents }
}
