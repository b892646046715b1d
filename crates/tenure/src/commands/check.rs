use std::path::PathBuf;

use anyhow::Result;
use tenure_cluster::Selection;
use tenure_model::Severity;

use crate::Outcome;
use crate::report::{self, Format};
use crate::sources::SourceFlags;

/// Find ownership faults in Git, Terraform's state and the cluster
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  tenure check                          the repository that you are in; no cluster, no credentials
  tenure check . --live                 the same, and the current cluster
  tenure check --state infra --live     Terraform's state against the cluster")]
pub(crate) struct Check {
    /// Terraform code and Argo CD manifests [default: . when no other source is named]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The output format
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,

    /// Report only what is new since the commit where this change left REF
    #[arg(long, value_name = "REF")]
    base: Option<String>,

    /// Exit 1 on a finding at this level or above
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: Level,

    /// Exit 1 on blind spots too
    #[arg(long)]
    strict: bool,

    /// Show notes, which are otherwise only counted
    #[arg(long)]
    notes: bool,

    #[command(flatten)]
    sources: SourceFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Error,
    Warning,
    Note,
    Never,
}

impl Check {
    pub(crate) fn run(self) -> Result<Outcome> {
        let selection = Selection { bodies: tenure_rules::bodies_needed(), only: None };
        let reader = self.sources.reader(self.sources.paths_or_default(&self.paths))?;
        let base = self.base.as_ref().map(|revision| reader.merge_base(revision)).transpose()?;
        let mut estate = reader.read(|| self.sources.read_clusters(&selection))?;
        if let Some(base) = &base {
            reader.read_base(base, &mut estate)?;
        }
        let findings = tenure_rules::check(&estate);
        let threshold = match self.fail_on {
            Level::Error => Some(Severity::Error),
            Level::Warning => Some(Severity::Warning),
            Level::Note => Some(Severity::Note),
            Level::Never => None,
        };
        let notes = self.notes || threshold == Some(Severity::Note);
        report::print(&match self.output {
            Format::Text => report::text::check(&estate, &findings, notes),
            Format::Json => report::json::check(&estate, &findings)?,
        })?;
        let fails = findings.iter().any(|f| threshold.is_some_and(|level| f.severity >= level));
        Ok(Outcome::failed_if(fails || (self.strict && !estate.blind_spots.is_empty())))
    }
}
