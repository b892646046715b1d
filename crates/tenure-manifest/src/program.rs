//! Running helm or kustomize apart from the machine's settings, within limits.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use tenure_files::Reading;

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MAX_OUTPUT_BYTES: u64 = 128 << 20;

/// Version managers put scripts on the `PATH` that need these to find the real program.
const INHERITED: &[&str] = &["PATH", "HOME", "SYSTEMROOT"];
/// Pointed at nothing, so that no cluster, plugin or repository of the user's takes part.
const EMPTIED: &[&str] = &[
    "HELM_CACHE_HOME",
    "HELM_CONFIG_HOME",
    "HELM_DATA_HOME",
    "KUBECONFIG",
    "KUSTOMIZE_PLUGIN_HOME",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Failure {
    NotInstalled,
    /// It could not start or was stopped; the reason is safe to show.
    Stopped(String),
    /// It refused its input. Its message may quote secrets.
    Refused(String),
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Stopped(format!("could not be run: {error}"))
    }
}

pub(crate) struct Program {
    path: Option<PathBuf>,
    /// Changes whenever the program does.
    pub(crate) identity: String,
}

impl Program {
    pub(crate) fn find(name: &str, search_path: &OsStr) -> Self {
        // A relative entry would find a program that the repository supplies.
        let dirs = std::env::split_paths(search_path).filter(|dir| dir.is_absolute());
        let file_name = format!("{name}{}", std::env::consts::EXE_SUFFIX);
        let path = dirs.map(|dir| dir.join(&file_name)).find(|path| path.is_file());
        let identity = path.as_ref().and_then(|path| {
            let metadata = path.metadata().ok()?;
            Some((path.canonicalize().ok()?, metadata.len(), metadata.modified().ok()?))
        });
        Self { path, identity: format!("{name} {identity:?}") }
    }

    pub(crate) fn command(&self, scratch: &Path) -> Result<Command, Failure> {
        let mut command = Command::new(self.path.as_ref().ok_or(Failure::NotInstalled)?);
        command.current_dir(scratch).env_clear();
        inherit(&mut command, INHERITED);
        command.envs(EMPTIED.iter().map(|name| (name, scratch.join("home").join(name))));
        command.env("TMPDIR", scratch).env("GIT_ALLOW_PROTOCOL", "none");
        Ok(command)
    }
}

pub(crate) fn inherit(command: &mut Command, names: &[&str]) {
    command.envs(names.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
}

/// What the command prints, if it succeeds.
pub(crate) fn run(command: &mut Command) -> Result<String, Failure> {
    run_within(command, TIME_LIMIT, MAX_OUTPUT_BYTES)
}

fn run_within(command: &mut Command, time: Duration, bytes: u64) -> Result<String, Failure> {
    let deadline = Instant::now() + time;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = Reading::spawn(command)?;
    let (stdout, stderr) = (drain(child.stdout.take(), bytes), drain(child.stderr.take(), bytes));
    let finish = |pipe: Receiver<Vec<u8>>| match pipe
        .recv_timeout(deadline.saturating_duration_since(Instant::now()))
    {
        Ok(read) if read.len() as u64 <= bytes => Ok(String::from_utf8_lossy(&read).into_owned()),
        Ok(_) => Err(format!("printed more than the limit of {} MiB", bytes >> 20)),
        Err(_) => Err(format!("ran past the limit of {} seconds", time.as_secs())),
    };
    let printed = finish(stdout).and_then(|stdout| Ok((stdout, finish(stderr)?)));
    if printed.is_err() {
        _ = child.kill();
    }
    let status = child.wait()?;
    let (stdout, stderr) = printed.map_err(Failure::Stopped)?;
    match status.code() {
        Some(0) => Ok(stdout),
        Some(1) => Err(Failure::Refused(stderr)),
        _ => Err(Failure::Stopped(format!("ended with {status}"))),
    }
}

fn drain(pipe: Option<impl Read + Send + 'static>, limit: u64) -> Receiver<Vec<u8>> {
    let (sender, receiver) = channel();
    std::thread::spawn(move || {
        let mut bytes = Vec::new();
        if pipe.is_some_and(|pipe| pipe.take(limit + 1).read_to_end(&mut bytes).is_ok()) {
            _ = sender.send(bytes);
        }
    });
    receiver
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_program_is_stopped_at_either_limit() {
        let slow = run_within(Command::new("sleep").arg("30"), Duration::from_millis(20), 10);
        assert!(matches!(slow, Err(Failure::Stopped(why)) if why.starts_with("ran past")));
        let loud = run_within(&mut Command::new("yes"), TIME_LIMIT, 10);
        assert!(matches!(loud, Err(Failure::Stopped(why)) if why.starts_with("printed more")));
    }
}
