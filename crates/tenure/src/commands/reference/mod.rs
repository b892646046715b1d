//! Commands that describe tenure itself.

mod describe;
mod man;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Outcome;
use crate::cli::Cli;
use crate::report::{self, rule_page};

const HELP_WIDTH: usize = 100;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the rules of `check`, or explain one
    Rules {
        /// The rule to explain
        rule: Option<String>,
    },
    /// Print the completion script for a shell
    #[command(after_help = "\
Examples:
  tenure completions bash > ~/.local/share/bash-completion/completions/tenure
  tenure completions zsh > \"${fpath[1]}/_tenure\"
  tenure completions fish > ~/.config/fish/completions/tenure.fish")]
    Completions {
        /// The shell to complete in
        shell: Shell,
    },
    /// Print the man page, or write one for each command
    #[command(after_help = "\
Examples:
  tenure man | man -l -
  tenure man ~/.local/share/man/man1")]
    Man {
        /// Where to write the pages
        #[arg(value_name = "DIR")]
        destination: Option<PathBuf>,
    },
    /// Print what the reference manual is generated from
    #[command(hide = true)]
    Describe,
}

impl Command {
    pub(crate) fn run(self) -> Result<Outcome> {
        report::print(report::Masked::fixed(match self {
            Self::Rules { rule: None } => rule_page::index(),
            Self::Rules { rule: Some(name) } => {
                rule_page::text(tenure_rules::find_rule(&name).map_err(anyhow::Error::msg)?)
            }
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut command_line(), "tenure", &mut script);
                String::from_utf8(script)?
            }
            Self::Man { destination: None } => man::page(&command_line())?,
            Self::Man { destination: Some(dir) } => {
                man::write(&command_line(), &dir)
                    .with_context(|| format!("cannot write to {}", dir.display()))?;
                format!("Wrote the man pages to {}\n", dir.display())
            }
            Self::Describe => describe::everything(command_line())?,
        }))?;
        Ok(Outcome::Clean)
    }
}

/// The commands as a manual shows them, whatever the terminal and the program's name.
fn command_line() -> clap::Command {
    let command = Cli::command().bin_name("tenure").term_width(HELP_WIDTH);
    let mut command = without_environment(command.disable_help_subcommand(true));
    command.build();
    command
}

/// Help shows the present value of a flag's variable, which has no place in a manual.
fn without_environment(command: clap::Command) -> clap::Command {
    command.mut_args(|arg| arg.hide_env_values(true)).mut_subcommands(without_environment)
}
