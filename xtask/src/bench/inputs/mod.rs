//! Generated inputs that several cases use.

pub(super) mod cluster;
mod owners;
pub(super) mod service;

use std::path::Path;
use std::process::Command;

/// `arguments` are split at spaces.
pub(super) fn in_dir(mut command: Command, dir: &Path, arguments: &str) -> Command {
    command.current_dir(dir).args(arguments.split_whitespace());
    command
}
