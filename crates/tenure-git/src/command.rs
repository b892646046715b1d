//! Running `git`. Errors are our own words, because Git's quote URLs with their credentials.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tenure_files::program::{self, Limits, Stopped};

const LIMITS: Limits = Limits { time: Duration::from_secs(300), bytes: 128 << 20 };

/// Set when tenure runs from a hook; they would redirect Git to the hook's repository.
const INHERITED: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_WORK_TREE",
];

#[derive(Debug, thiserror::Error)]
pub(crate) enum CommandError {
    #[error("git {0}")]
    Stopped(#[from] Stopped),
    #[error("git failed")]
    Refused,
    #[error("it passes the limit of {0} {1}")]
    TooLarge(u64, &'static str),
    #[error("some of its files are missing, as in a partial clone")]
    Incomplete,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Git as the user has set it up.
pub(crate) fn users_git() -> Command {
    let mut command = program::command("git");
    for name in INHERITED {
        command.env_remove(name);
    }
    command
}

/// Git with no transport. Naming the directory outright also works when another user owns it.
pub(crate) fn git(git_dir: &Path) -> Command {
    let mut command = users_git();
    command
        .env("GIT_DIR", git_dir)
        .envs([("GIT_ALLOW_PROTOCOL", "none"), ("GIT_NO_LAZY_FETCH", "1")])
        .env("GIT_TERMINAL_PROMPT", "0")
        .args(["--no-pager", "--no-replace-objects", "--literal-pathspecs"])
        .args(["-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    command
}

/// What a successful command prints.
pub(crate) fn output(command: &mut Command) -> Result<String, CommandError> {
    let printed = program::run_within(command, LIMITS)?;
    printed.status.success().then_some(printed.stdout).ok_or(CommandError::Refused)
}
