//! Starting other programs. Clippy bans any other way.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use crate::Reading;

#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    /// For each of stdout and stderr.
    pub bytes: u64,
}

/// Why a program has no result. None of these quotes what it printed.
#[derive(Debug, thiserror::Error)]
pub enum Stopped {
    #[error("is not installed")]
    NotInstalled,
    #[error("did not finish within the limit of {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("printed more than the limit of {} MiB", .0 >> 20)]
    TooLoud(u64),
    #[error("could not be run: {0}")]
    Io(#[from] io::Error),
}

pub struct Printed {
    pub status: ExitStatus,
    pub stdout: String,
    /// It may quote secrets.
    pub stderr: String,
}

#[expect(clippy::disallowed_methods, reason = "the one place")]
pub fn command(program: impl AsRef<OsStr>) -> Command {
    Command::new(program)
}

/// A relative entry of `search_path` is skipped: it would find a program that the repository supplies.
pub fn find(name: &str, search_path: &OsStr) -> Option<PathBuf> {
    let dirs = std::env::split_paths(search_path).filter(|dir| dir.is_absolute());
    let file_name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    dirs.map(|dir| dir.join(&file_name)).find(|path| path.is_file())
}

/// Runs a program that only reads, and kills it at either limit or when tenure is interrupted.
pub fn run_within(command: &mut Command, limits: Limits) -> Result<Printed, Stopped> {
    let deadline = Instant::now() + limits.time;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = Reading::spawn(command).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Stopped::NotInstalled,
        _ => error.into(),
    })?;
    let stdout = drain(child.stdout.take(), limits.bytes);
    let stderr = drain(child.stderr.take(), limits.bytes);
    let finish = |pipe: Receiver<io::Result<Vec<u8>>>| {
        let left = deadline.saturating_duration_since(Instant::now());
        let bytes = pipe.recv_timeout(left).map_err(|_| Stopped::TimedOut(limits.time))??;
        if bytes.len() as u64 > limits.bytes {
            return Err(Stopped::TooLoud(limits.bytes));
        }
        Ok(String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
    };
    let printed = finish(stdout).and_then(|stdout| Ok((stdout, finish(stderr)?)));
    if printed.is_err() {
        _ = child.kill();
    }
    let status = child.wait()?;
    printed.map(|(stdout, stderr)| Printed { status, stdout, stderr })
}

fn drain(pipe: Option<impl Read + Send + 'static>, limit: u64) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = pipe.map(|pipe| pipe.take(limit + 1).read_to_end(&mut bytes)).transpose();
        _ = sender.send(read.map(|_| bytes));
    });
    receiver
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_stopped_at_either_limit() {
        let limits = |time| Limits { time, bytes: 10 };
        let slow = run_within(command("sleep").arg("30"), limits(Duration::from_millis(20)));
        assert!(matches!(slow, Err(Stopped::TimedOut(_))));
        let loud = run_within(&mut command("yes"), limits(Duration::from_secs(60)));
        assert!(matches!(loud, Err(Stopped::TooLoud(_))));
    }
}
