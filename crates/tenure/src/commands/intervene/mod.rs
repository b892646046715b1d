//! Commands that act on one Application.

mod pause;
mod pin;
mod resolve;
mod situation;

use anyhow::Result;
use tenure_model::estate::without_app_prefix;

use super::writing::conclude;
use crate::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    Resolve(resolve::Resolve),
    Pause(pause::Pause),
    Resume(pause::Resume),
    Pin(pin::Pin),
    Unpin(pin::Unpin),
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        conclude(|| match self {
            Self::Resolve(command) => command.run(),
            Self::Pause(command) => command.run(),
            Self::Resume(command) => command.run(),
            Self::Pin(command) => command.run(),
            Self::Unpin(command) => command.run(),
        })
    }
}

#[derive(clap::Args)]
struct AppArgument {
    /// The Application, as NAME, app/NAME or NAMESPACE/NAME
    #[arg(value_name = "APP")]
    name: String,

    /// The Application's namespace
    #[arg(short, long)]
    namespace: Option<String>,
}

impl AppArgument {
    fn qualified(&self) -> String {
        let name = without_app_prefix(&self.name).unwrap_or(&self.name);
        match &self.namespace {
            Some(namespace) if !name.contains('/') => format!("{namespace}/{name}"),
            _ => self.name.clone(),
        }
    }
}
