//! Helm's records of a release, as the server has them.

use anyhow::Result;
use serde_json::Value;
use tenure_cluster::{Cluster, Deletion};
use tenure_model::{Json, ObjectId};

use crate::{Backup, MANAGER, progress};

/// The oldest first.
pub fn list(cluster: &Cluster, namespace: &str, release: &str) -> Result<Vec<Value>> {
    let mut records = Vec::new();
    for kind in ["Secret", "ConfigMap"] {
        let listed = cluster.list_raw("", kind, namespace, "owner=helm")?;
        records.extend(listed.into_iter().filter(|it| it["metadata"]["labels"]["name"] == release));
    }
    records
        .sort_by_key(|record| record["metadata"]["labels"]["version"].text().parse::<u64>().ok());
    Ok(records)
}

/// Backs them up and deletes them in the order given. The release's objects stay.
pub fn delete(cluster: &Cluster, subject: &str, records: &[Value]) -> Result<()> {
    let file = Backup::create(subject, Some(cluster))?.objects(records)?;
    progress(format!("The records are backed up in {}", file.display()));
    records.iter().try_for_each(|record| {
        let uid = Some(record["metadata"]["uid"].text().to_owned());
        let deletion = Deletion { uid, ..Deletion::default() };
        Ok(cluster.writer(MANAGER).delete(&ObjectId::of(record, ""), &deletion)?)
    })
}
