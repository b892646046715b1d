//! Keeps Helm's releases current, opening only those whose records have changed.

use std::collections::{BTreeMap, BTreeSet};

use tenure_model::live::{LiveObject, Release};
use tenure_model::{BlindSpot, ObjectId};

use crate::{Cluster, RUNTIME, helm};

/// A namespace and a name.
type Key = (String, String);

#[derive(Default)]
pub(super) struct Records {
    records: BTreeMap<Key, BTreeMap<ObjectId, LiveObject>>,
    changed: BTreeSet<Key>,
    unread: BTreeMap<Key, Vec<BlindSpot>>,
}

impl Records {
    pub(super) fn put(&mut self, record: LiveObject) {
        let key = key_of(&record);
        self.changed.insert(key.clone());
        self.records.entry(key).or_default().insert(record.id.clone(), record);
    }

    pub(super) fn remove(&mut self, record: &LiveObject) {
        let key = key_of(record);
        self.records.entry(key.clone()).or_default().remove(&record.id);
        self.changed.insert(key);
    }

    pub(super) fn forget_store(&mut self, kind: &str) {
        for (key, records) in &mut self.records {
            if records.extract_if(.., |id, _| id.kind == kind).count() > 0 {
                self.changed.insert(key.clone());
            }
        }
    }

    pub(super) fn retry_unread(&mut self) {
        self.changed.extend(self.unread.keys().cloned());
    }

    pub(super) fn blind_spots(&self) -> impl Iterator<Item = BlindSpot> {
        self.unread.values().flatten().cloned()
    }

    pub(super) fn update(&mut self, cluster: &Cluster, releases: &mut Vec<Release>) {
        while let Some(key) = self.changed.first().cloned() {
            let records = self.records.get(&key).into_iter().flat_map(BTreeMap::values).cloned();
            // With the login lost, the rest waits for the next call.
            let Ok(reading) = RUNTIME.block_on(cluster.releases(records.collect(), None)) else {
                return;
            };
            let order =
                |release: &Release| (&release.namespace, &release.name).cmp(&(&key.0, &key.1));
            let start = releases.partition_point(|release| order(release).is_lt());
            let end = releases.partition_point(|release| order(release).is_le());
            if reading.releases.is_empty() {
                self.records.remove(&key);
            }
            releases.splice(start..end, reading.releases);
            self.changed.remove(&key);
            if reading.blind_spots.is_empty() {
                self.unread.remove(&key);
            } else {
                self.unread.insert(key, reading.blind_spots);
            }
        }
    }
}

fn key_of(record: &LiveObject) -> Key {
    let name = helm::release_and_revision(record).map_or("", |(name, _)| name);
    (record.id.namespace.clone(), name.to_owned())
}
