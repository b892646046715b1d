//! Commands that act on one Application.

use anyhow::Result;

use crate::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        match self {}
    }
}
