//! The controller and its gates.

mod fights;
mod gate;
mod serve;

use anyhow::Result;

pub(crate) use fights::watch_fights;

use crate::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Controller(serve::Controller),
    /// See what the rollout gates say
    #[command(subcommand)]
    Gate(gate::Command),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Controller(command) => command.run(),
            Self::Gate(command) => command.run(),
        }
    }
}

/// The one cluster that these commands talk to.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
struct ClusterFlags {
    /// The kubeconfig context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,

    /// The kubeconfig to use, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<std::path::PathBuf>,
}

impl ClusterFlags {
    fn connect(self) -> Result<tenure_cluster::Cluster> {
        let Self { context, kubeconfig } = self;
        Ok(tenure_cluster::Cluster::connect(&tenure_cluster::Target { kubeconfig, context })?)
    }
}
