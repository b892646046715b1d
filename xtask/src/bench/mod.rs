//! `cargo xtask bench`: whole processes, timed beside what a user would run in their place.
//!
//! To add a case, write one file in `cases/` and list it there.

mod cases;
mod churn;
mod comparison;
mod inputs;
pub(crate) mod measure;

use std::cell::OnceCell;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;

use self::cases::CASES;
use self::inputs::cluster::Cluster;
use crate::cargo;
use crate::toolset::Toolset;

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The cases to run [default: all but `churn`].
    #[arg(value_parser = PossibleValuesParser::new(CASES.iter().map(|case| case.name).chain([churn::NAME])))]
    cases: Vec<String>,
    /// Time this program instead of a fresh release build.
    #[arg(long)]
    binary: Option<PathBuf>,
    /// Multiplies the size of every input.
    #[arg(long, default_value_t = 1.0)]
    scale: f64,
    /// Timed runs of each command, after one that warms it up.
    #[arg(long, default_value = "5")]
    runs: NonZeroUsize,
}

/// What the cases share.
struct Bench {
    tenure: PathBuf,
    scale: f64,
    cluster: OnceCell<Cluster>,
}

impl Bench {
    fn scaled(&self, size: usize) -> usize {
        ((size as f64 * self.scale).round() as usize).max(1)
    }

    /// The large cluster, filled when it is first needed.
    fn cluster(&self) -> Result<&Cluster> {
        if let Some(cluster) = self.cluster.get() {
            return Ok(cluster);
        }
        let cluster = Cluster::start(self.scaled(inputs::cluster::SERVICES))?;
        Ok(self.cluster.get_or_init(|| cluster))
    }
}

/// Hands each case's Markdown table to `show` as soon as it is ready.
pub(crate) fn run(arguments: &Arguments, show: impl Fn(&str)) -> Result<()> {
    Toolset::default().install()?;
    let tenure = match &arguments.binary {
        Some(binary) => {
            binary.canonicalize().with_context(|| format!("cannot find {}", binary.display()))?
        }
        None => {
            cargo::run_visibly(cargo::command().args([
                "build",
                "--release",
                "--package",
                "tenure",
            ]))?;
            cargo::target_dir().join("release/tenure")
        }
    };
    let bench = Bench { tenure, scale: arguments.scale, cluster: OnceCell::new() };
    for case in CASES {
        if arguments.cases.is_empty() || arguments.cases.iter().any(|name| name == case.name) {
            let table =
                (case.prepare)(&bench).and_then(|comparison| comparison.run(arguments.runs));
            show(&table.with_context(|| format!("case {}", case.name))?);
        }
    }
    if arguments.cases.iter().any(|name| name == churn::NAME) {
        show(&churn::run(&bench)?);
    }
    Ok(())
}
