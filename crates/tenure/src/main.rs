//! The command line: parses arguments, runs one command and turns its outcome into an exit code.

mod cli;
mod commands;
mod ending;
mod report;
mod sources;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches};
use tenure_model::secret;

use crate::cli::Cli;

/// The exit code of a run that could not do its job.
const COULD_NOT: u8 = 2;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// How a command that did its job came out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Clean,
    /// Something is at or above the level to fail on, or a write stopped short.
    Failed,
}

impl Outcome {
    fn failed_if(failed: bool) -> Self {
        if failed { Self::Failed } else { Self::Clean }
    }
}

fn main() -> ExitCode {
    // For every HTTPS client in the process.
    #[expect(deprecated, reason = "ring is what kube uses, and it builds without cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    ending::report_panics();
    let outcome = std::panic::catch_unwind(run);
    tenure_files::yield_to_a_signal();
    match outcome {
        Ok(Ok(Outcome::Clean)) => ExitCode::SUCCESS,
        Ok(Ok(Outcome::Failed)) => ExitCode::from(1),
        Ok(Err(error)) => {
            report::print_error(&error);
            ExitCode::from(COULD_NOT)
        }
        Err(_) => ExitCode::from(COULD_NOT),
    }
}

fn run() -> anyhow::Result<Outcome> {
    let mut command_line = Cli::command();
    if is_kubectl_plugin() {
        command_line = command_line.bin_name("kubectl tenure");
    }
    let arguments = command_line.try_get_matches().map_err(without_credentials)?;
    // The controller outlives a panic in one of its parts, and hands its Lease over on a signal.
    if arguments.subcommand_name() != Some("controller") {
        ending::end_cleanly()?;
    }
    tenure_files::remove_abandoned(&std::env::temp_dir());
    Cli::from_arg_matches(&arguments)?.run()
}

/// Clap quotes the argument that it rejects. Help and every other message are its own to print.
fn without_credentials(error: clap::Error) -> anyhow::Error {
    let message = error.to_string();
    if !error.use_stderr() || secret::hide(&message) == message {
        error.exit();
    }
    anyhow::Error::msg(message.trim_start_matches("error: ").trim_end().to_owned())
}

fn is_kubectl_plugin() -> bool {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    program.file_stem().is_some_and(|name| name == "kubectl-tenure")
}
