//! Commands that describe tenure itself.

mod describe;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::Shell;

use crate::Outcome;
use crate::cli::Cli;
use crate::report::{self, rule_page};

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
        let mut output = Vec::new();
        match self {
            Self::Rules { rule: None } => output = rule_page::index().into(),
            Self::Rules { rule: Some(name) } => {
                let rule = tenure_rules::find_rule(&name).map_err(anyhow::Error::msg)?;
                output = rule_page::text(rule).into();
            }
            Self::Completions { shell } => {
                clap_complete::generate(shell, &mut command_line(), "tenure", &mut output);
            }
            Self::Man { destination: None } => {
                clap_mangen::Man::new(command_line()).render(&mut output)?;
            }
            Self::Man { destination: Some(dir) } => std::fs::create_dir_all(&dir)
                .and_then(|()| clap_mangen::generate_to(command_line(), &dir))
                .with_context(|| format!("cannot write to {}", dir.display()))?,
            Self::Describe => output = describe::everything(command_line())?.into(),
        }
        report::print(&String::from_utf8_lossy(&output))?;
        Ok(Outcome::Clean)
    }
}

fn command_line() -> clap::Command {
    without_environment(Cli::command().bin_name("tenure"))
}

/// Help shows the present value of a flag's variable, which has no place in a manual.
fn without_environment(command: clap::Command) -> clap::Command {
    command.mut_args(|arg| arg.hide_env_values(true)).mut_subcommands(without_environment)
}
