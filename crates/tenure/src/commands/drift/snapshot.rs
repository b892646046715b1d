use std::path::PathBuf;

use anyhow::Result;
use tenure_cluster::Selection;
use tenure_drift::{desired, snapshot};
use tenure_model::words;

use crate::sources::{SourceFlags, read_all, working_directory};
use crate::{Outcome, report};

/// Save the cluster and what its owners want of it, without secrets, for use with --snapshot
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tenure snapshot prod.json --context prod
  tenure drift --snapshot prod.json
  tenure check . --snapshot prod.json")]
pub(crate) struct Snapshot {
    /// The file to write; only an earlier snapshot is replaced
    #[arg(value_name = "FILE")]
    file: PathBuf,

    /// Exit 1 on blind spots
    #[arg(long)]
    strict: bool,

    #[command(flatten)]
    sources: SourceFlags,
}

impl Snapshot {
    pub(crate) fn run(self) -> Result<Outcome> {
        snapshot::require_replaceable(&self.file)?;
        let reader = self.sources.reader(working_directory())?;
        let clusters = self.sources.connect()?;
        let kinds = clusters.iter().flat_map(|cluster| cluster.kinds());
        let bodies = kinds.map(|kind| (kind.group.clone(), kind.kind.clone())).collect();
        let read = || reader.read(|| read_all(&clusters, &Selection { bodies, only: None }));
        let estate = crate::report::progress::during("Reading the cluster", read)?;
        let comparisons = super::compare(&estate, &desired::owners(&estate), &clusters, &reader)?;
        snapshot::write(&self.file, &estate, &clusters, &comparisons)?;

        report::print(format!(
            "{}Wrote {} of {} to {}\n",
            report::text::blind_spots(&comparisons.blind_spots),
            words::count(estate.live.iter().map(|live| live.objects.len()).sum(), "object"),
            words::list(clusters.iter().map(|cluster| cluster.context()), 3),
            self.file.display(),
        ))?;
        Ok(Outcome::failed_if(self.strict && !comparisons.blind_spots.is_empty()))
    }
}
