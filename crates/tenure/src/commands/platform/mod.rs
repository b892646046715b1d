//! Commands that write, bring up and rescue a platform.

mod bootstrap;
mod init;
mod recover;

use std::path::PathBuf;

use anyhow::Result;
use tenure_platform::Credentials;

use crate::Outcome;
use crate::commands::writing::conclude;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Init(init::Init),
    Bootstrap(bootstrap::Bootstrap),
    Recover(recover::Recover),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {
            Self::Init(command) => conclude(|| command.run()),
            Self::Bootstrap(command) => conclude(|| command.run()),
            Self::Recover(command) => conclude(|| command.run()),
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Private repository")]
struct CredentialFlags {
    /// A file with the token or password with which Argo CD reads it over HTTPS
    #[arg(long, value_name = "FILE", conflicts_with = "repo_ssh_key")]
    repo_token_file: Option<PathBuf>,

    /// The user name that goes with the token
    #[arg(long, value_name = "NAME", default_value = "git")]
    repo_username: String,

    /// A file with the private key with which Argo CD reads it over SSH
    #[arg(long, value_name = "FILE")]
    repo_ssh_key: Option<PathBuf>,
}

impl CredentialFlags {
    fn read(&self) -> Result<Option<Credentials>> {
        let token =
            self.repo_token_file.as_ref().map(|it| Credentials::token(&self.repo_username, it));
        token.or_else(|| self.repo_ssh_key.as_deref().map(Credentials::ssh_key)).transpose()
    }
}
