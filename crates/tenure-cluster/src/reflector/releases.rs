//! Keeps Helm's releases current, opening only those whose records have changed.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use tenure_model::live::{LiveObject, Release};
use tenure_model::{BlindSpot, ObjectId};

use crate::read::Reading;
use crate::{Cluster, RUNTIME, helm};

const OPENED_AT_ONCE: usize = 4;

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
        let changed = Vec::from_iter(self.changed.iter().cloned());
        for keys in changed.chunks(OPENED_AT_ONCE) {
            let open = |key| {
                let records = self.records.get(key).into_iter().flat_map(BTreeMap::values);
                cluster.releases(records.cloned().collect(), None)
            };
            // With the login lost, the rest waits for the next call.
            let Ok(readings) = RUNTIME.block_on(try_join_all(keys.iter().map(open))) else {
                return;
            };
            for (key, reading) in keys.iter().zip(readings) {
                self.replace(key, reading, releases);
            }
        }
    }

    fn replace(&mut self, key: &Key, reading: Reading, releases: &mut Vec<Release>) {
        let order = |release: &Release| (&release.namespace, &release.name).cmp(&(&key.0, &key.1));
        let start = releases.partition_point(|release| order(release).is_lt());
        let end = releases.partition_point(|release| order(release).is_le());
        if reading.releases.is_empty() {
            self.records.remove(key);
        }
        releases.splice(start..end, reading.releases);
        self.changed.remove(key);
        if reading.blind_spots.is_empty() {
            self.unread.remove(key);
        } else {
            self.unread.insert(key.clone(), reading.blind_spots);
        }
    }
}

fn key_of(record: &LiveObject) -> Key {
    let name = helm::release_and_revision(record).map_or("", |(name, _)| name);
    (record.id.namespace.clone(), name.to_owned())
}
