use anyhow::{Result, ensure};
use tenure_actions::Ending;
use tenure_cluster::Target;
use tenure_platform::bootstrap;

use super::CredentialFlags;
use crate::commands::writing::WriteFlags;
use crate::sources::{SourceFlags, working_directory};

/// Bring up a cluster of a repository that `tenure init` wrote, and hand it to Argo CD
#[derive(clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.default_value("15m")), after_help = "\
Examples:
  tenure bootstrap                  tests access and shows the steps
  tenure bootstrap prod --apply --repo-token-file ~/token")]
pub(crate) struct Bootstrap {
    /// A directory under clusters/ [default: the only one]
    #[arg(value_name = "CLUSTER")]
    cluster: Option<String>,

    #[command(flatten)]
    credentials: CredentialFlags,

    #[command(flatten)]
    write: WriteFlags,

    #[command(flatten)]
    sources: SourceFlags,
}

impl Bootstrap {
    pub(super) fn run(self) -> Result<Ending> {
        let SourceFlags { contexts, kubeconfig, .. } = &self.sources;
        ensure!(contexts.len() <= 1, "this command takes one --context");
        let target = Target { kubeconfig: kubeconfig.clone(), context: contexts.first().cloned() };
        let credentials = self.credentials.read()?;
        let sources = self.sources.sources(working_directory())?;
        let bootstrap = bootstrap::Bootstrap::open(self.cluster.as_deref(), sources, &target)?;
        self.write.run(&bootstrap.plan(credentials.as_ref(), self.write.timeout)?)
    }
}
