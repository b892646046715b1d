//! Commands that explain drift and keep evidence of it.

mod explain;
mod snapshot;

use std::collections::BTreeSet;

use anyhow::Result;
use tenure_cluster::Cluster;
use tenure_estate::Reader;
use tenure_estate::desired::{self, Access};
use tenure_model::drift::Comparisons;
use tenure_model::estate::{Estate, OwnerId};

use crate::Outcome;
use crate::report::progress;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Drift(explain::Drift),
    Snapshot(snapshot::Snapshot),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Drift(command) => command.run(),
            Self::Snapshot(command) => command.run(),
        }
    }
}

fn compare(
    estate: &Estate,
    owners: &[OwnerId],
    clusters: &[Cluster],
    reader: &Reader,
) -> Result<Comparisons> {
    let argocd = tenure_argocd::api::Client::from_environment();
    let access = Access { clusters, argocd, reader: Some(reader) };
    progress::during("Comparing desired and live", || desired::gather(estate, owners, &access))
}

/// Puts the comparisons' blind spots in place of those of rendering the working tree, which is
/// not what is compared.
fn adopt_blind_spots(estate: &mut Estate, comparisons: &Comparisons) {
    let sources = estate.apps.iter().flat_map(|app| app.sources.iter());
    let of_renders: BTreeSet<_> =
        sources.flat_map(|source| &source.rendering.blind_spots).collect();
    estate.blind_spots.retain(|spot| !of_renders.contains(spot));
    estate.blind_spots.extend(comparisons.blind_spots.iter().cloned());
    estate.blind_spots.sort();
    estate.blind_spots.dedup();
}
