//! Commands that explain drift and keep evidence of it.

mod explain;
mod snapshot;

use anyhow::Result;
use tenure_cluster::Cluster;
use tenure_drift::desired::{self, Access};
use tenure_estate::Reader;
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
