//! Running `git`. Errors are our own words, because Git's quote URLs with their credentials.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use tenure_files::Reading;

const MAX_OUTPUT_BYTES: u64 = 128 << 20;
const TIMEOUT: Duration = Duration::from_secs(300);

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
pub(crate) enum Failure {
    #[error("git is not installed")]
    NoGit,
    #[error("git failed")]
    Refused,
    #[error("git did not finish within {} seconds", TIMEOUT.as_secs())]
    TimedOut,
    #[error("it passes the limit of {0} {1}")]
    TooLarge(u64, &'static str),
    #[error("some of its files are missing, as in a partial clone")]
    Incomplete,
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

/// Git with no transport. Naming the directory outright also works when another user owns it.
pub(crate) fn git(git_dir: &Path) -> Command {
    let mut command = Command::new("git");
    for name in INHERITED {
        command.env_remove(name);
    }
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
pub(crate) fn output(command: &mut Command) -> Result<String, Failure> {
    let mut child = Reading::spawn(command).map_err(|error| match error.kind() {
        std::io::ErrorKind::NotFound => Failure::NoGit,
        _ => error.into(),
    })?;
    let stdout = child.stdout.take().ok_or(Failure::Refused)?;
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = stdout.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes);
        sender.send(read.map(|_| bytes)).ok();
    });
    let bytes = match receiver.recv_timeout(TIMEOUT) {
        Ok(Ok(bytes)) if bytes.len() as u64 == MAX_OUTPUT_BYTES => {
            Err(Failure::TooLarge(MAX_OUTPUT_BYTES >> 20, "MiB in one listing"))
        }
        Ok(read) => read.map_err(Failure::Io),
        Err(_) => Err(Failure::TimedOut),
    };
    if bytes.is_err() {
        child.kill().ok();
    }
    let status = child.wait()?;
    let text = String::from_utf8_lossy(&bytes?).into_owned();
    status.success().then_some(text).ok_or(Failure::Refused)
}
