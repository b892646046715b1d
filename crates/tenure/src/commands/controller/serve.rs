use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use tenure_controller::{Options, Prometheus, gate};
use tenure_estate::load_config;
use tenure_rules::policy;

use super::ClusterFlags;
use crate::commands::writing::duration;
use crate::{Outcome, report};

const SHORTEST_LEASE: Duration = Duration::from_secs(3);

/// Run in the cluster: metrics, recurring drift and rollout gates
#[derive(clap::Args)]
#[command(
    args_conflicts_with_subcommands = true,
    after_help = "\
Environment:
  ARGOCD_SERVER, ARGOCD_AUTH_TOKEN, ARGOCD_OPTS   read access to Argo CD, which a Revert gate needs
  TENURE_WEBHOOK_URL                              receives a JSON POST for each verdict of a gate

Examples:
  tenure controller crds | kubectl apply -f -
  tenure controller --prometheus http://localhost:9090"
)]
pub(crate) struct Controller {
    #[command(subcommand)]
    print: Option<Print>,

    /// The Prometheus that gates query
    #[arg(long, value_name = "URL", env = "TENURE_PROMETHEUS_URL", hide_env_values = true)]
    prometheus: Option<String>,

    /// A file with a bearer token for Prometheus
    #[arg(long, value_name = "FILE", requires = "prometheus")]
    prometheus_token_file: Option<PathBuf>,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,

    /// The Lease that elects the one process that writes
    #[arg(long, value_name = "NAME", default_value = "tenure")]
    lease: String,

    /// The Lease's namespace [default: the pod's or the context's]
    #[arg(short, long, value_name = "NAME")]
    namespace: Option<String>,

    /// How long after a leader dies another process takes over
    #[arg(long, value_name = "DURATION", default_value = "15s", value_parser = duration)]
    lease_duration: Duration,

    /// A tenure.toml with rule levels, waivers and the ownership contract
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    cluster: ClusterFlags,
}

#[derive(clap::Subcommand)]
enum Print {
    /// Print the CustomResourceDefinitions
    Crds,
}

impl Controller {
    pub(crate) fn run(self) -> Result<Outcome> {
        if let Some(Print::Crds) = self.print {
            report::print(report::Masked::fixed(gate::CRD))?;
            return Ok(Outcome::Clean);
        }
        ensure!(
            self.lease_duration >= SHORTEST_LEASE,
            "--lease-duration must be at least {SHORTEST_LEASE:?}"
        );
        let prometheus =
            self.prometheus.map(|url| Prometheus::new(&url, self.prometheus_token_file));
        let prometheus = prometheus.transpose()?;
        let config = load_config(self.config.as_deref(), &[])?;
        policy::validate(&config).map_err(|(_, why)| anyhow!("in --config: {why}"))?;
        // A process that stays should give freed memory back at once.
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        let cluster = self.cluster.connect()?;
        let namespace = self.namespace.unwrap_or_else(|| cluster.default_namespace().to_owned());
        tenure_controller::run(Options {
            cluster: cluster.with_namespace(&namespace),
            listen: self.listen,
            lease: self.lease,
            lease_duration: self.lease_duration,
            prometheus,
            webhook: std::env::var("TENURE_WEBHOOK_URL").ok().filter(|url| !url.is_empty()),
            config,
        })?;
        Ok(Outcome::Clean)
    }
}
