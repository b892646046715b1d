//! Stores evidence, and reads it back: the clusters, and what each owner wanted of them.

mod format;
mod restore;
mod scrub;
mod store;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use tenure_cluster::Cluster;
use tenure_model::BlindSpot;
use tenure_model::drift::{Comparison, Comparisons};
use tenure_model::estate::{ClusterId, Estate, OwnerId};
use tenure_model::live::LiveCluster;

use crate::desired;
use format::VERSION;
use scrub::Scrubber;

const MAX_SNAPSHOT_BYTES: u64 = 4 << 30;

pub struct Snapshot {
    pub time: Timestamp,
    pub clusters: Vec<Arc<LiveCluster>>,
    /// That of the first cluster's context.
    pub default_namespace: String,
    comparisons: BTreeMap<String, format::Comparison>,
}

/// Fails if writing a snapshot there would destroy anything but an earlier one.
pub fn require_replaceable(file: &Path) -> Result<()> {
    let shown = file.display();
    ensure!(file != Path::new("-"), "a snapshot goes to a file, and not to standard output");
    let Ok(found) = file.metadata() else { return Ok(()) };
    let is_snapshot = || {
        let text = tenure_files::read_text(file, MAX_SNAPSHOT_BYTES);
        text.is_ok_and(|text| serde_json::from_str::<format::Header>(&text).is_ok())
    };
    ensure!(
        found.is_file() && (found.len() == 0 || is_snapshot()),
        "{shown} exists and is not a snapshot; remove it, or name another file"
    );
    Ok(())
}

/// Writes an estate that was read from `clusters` with every body. A new file gets mode 0600.
pub fn write(
    file: &Path,
    estate: &Estate,
    clusters: &[Cluster],
    comparisons: &Comparisons,
) -> Result<()> {
    let mut scrubber = Scrubber::new(estate);
    let cluster = |(live, connection): (&Arc<LiveCluster>, &Cluster)| {
        scrubber.cluster(live, connection.default_namespace())
    };
    let clusters = estate.live.iter().zip(clusters).map(cluster).collect();
    let comparisons = comparisons.owners.iter().filter_map(|comparison| {
        let (key, _) = describe(estate, comparison.owner)?;
        Some((key, scrubber.comparison(estate, comparison)))
    });
    let comparisons = comparisons.collect();
    let content =
        format::File { tenure_snapshot: VERSION, time: estate.time, clusters, comparisons };
    tenure_files::write_atomically(file, &serde_json::to_vec(&content)?)
        .with_context(|| format!("cannot write {}", file.display()))
}

impl Snapshot {
    pub fn open(file: &Path) -> Result<Self> {
        let shown = file.display();
        let text = tenure_files::read_text(file, MAX_SNAPSHOT_BYTES)
            .with_context(|| format!("cannot read {shown}"))?;
        // The parser's own words could quote a file that is something else, such as a state.
        let broken = |error: serde_json::Error| match error.is_eof() {
            true => anyhow!("{shown} is empty or cut short"),
            false => anyhow!(
                "{shown} is not a snapshot that `tenure snapshot` wrote (line {}, column {})",
                error.line(),
                error.column()
            ),
        };
        let version =
            serde_json::from_str::<format::Header>(&text).map_err(broken)?.tenure_snapshot;
        ensure!(
            version == VERSION,
            "{shown} is a version {version} snapshot, and this tenure reads version {VERSION}"
        );
        let content: format::File = serde_json::from_str(&text).map_err(broken)?;
        let first =
            content.clusters.first().with_context(|| format!("{shown} holds no cluster"))?;
        Ok(Self {
            time: content.time,
            default_namespace: first.namespace.clone(),
            clusters: content.clusters.into_iter().map(restore::cluster).map(Arc::new).collect(),
            comparisons: content.comparisons,
        })
    }

    /// What [`desired::gather`] gave when the snapshot was taken.
    pub fn comparisons(&self, estate: &Estate, owners: &[OwnerId], are_all: bool) -> Comparisons {
        let stored = |owner| {
            let (key, cluster) = describe(estate, owner)?;
            Some(restore::comparison(estate, owner, cluster, self.comparisons.get(&key)?))
        };
        let one = |now: Comparison| match stored(now.owner) {
            Some(comparison) => comparison,
            None if now.pairs.is_empty() && estate.app(now.owner).is_none() => now,
            None => {
                let spot = BlindSpot::new(
                    estate.owner(now.owner).to_string(),
                    "the snapshot was taken without it",
                    "take the snapshot with the same --state or --plan",
                );
                Comparison { owner: now.owner, pairs: Vec::new(), blind_spots: vec![spot] }
            }
        };
        let all: Vec<_> = desired::recorded(estate, owners).into_iter().map(one).collect();
        tenure_estate::note_rendered_from_git(estate, &all);
        Comparisons::new(estate, all, self.unclaimed(estate).filter(|_| are_all))
    }

    /// The Terraform resources that were compared then, and that this estate lacks.
    fn unclaimed(&self, estate: &Estate) -> Option<BlindSpot> {
        let known = desired::owners(estate).into_iter().filter_map(|owner| describe(estate, owner));
        let known: BTreeMap<String, ClusterId> = known.collect();
        let missing = self.comparisons.keys().filter(|key| !known.contains_key(*key));
        let missing = missing.filter(|key| key.starts_with(RESOURCE)).count();
        (missing > 0).then(|| {
            BlindSpot::new(
                format!(
                    "{} in the snapshot",
                    tenure_model::words::count(missing, "Terraform resource")
                ),
                "the state that it was taken with is not among the sources",
                "pass the same --state or --plan, or run tenure in the same checkout",
            )
        })
    }
}

const RESOURCE: &str = "resource";

/// An owner in words that are the same whichever sources name it, with the cluster of its objects.
fn describe(estate: &Estate, owner: OwnerId) -> Option<(String, ClusterId)> {
    let context = |cluster| estate.live_cluster(cluster).map(|live| &live.context);
    if let Some(app) = estate.app(owner) {
        let name = app.spec.manifest.id.qualified_name();
        return Some((format!("application {name} on {}", context(app.host)?), app.cluster));
    }
    let (object, claim) = estate.claims_of(owner).find(|(_, claim)| claim.recorded.is_some())?;
    let name = match claim.release {
        Some(release) => format!("release {}", estate.releases[release].qualified_name()),
        None => format!("{RESOURCE} {} for {}", estate.owner(owner).name, object.id),
    };
    Some((format!("{name} on {}", context(object.cluster)?), object.cluster))
}
