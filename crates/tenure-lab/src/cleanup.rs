//! Cleaning up after a process that may be killed outright, when no destructor runs.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};

/// A shell that runs a script when this value is dropped or this process dies, however it dies.
///
/// It waits for the end of a pipe that only we hold, and leads a process group of its own so that
/// Ctrl-C does not reach it.
pub(crate) struct Watchdog(Child);

impl Watchdog {
    pub(crate) fn spawn(script: &str, arguments: &[&Path]) -> io::Result<Self> {
        // An orphaned group with a stopped member is sent SIGHUP.
        tenure_files::program::command("sh")
            .args(["-c", &format!("trap '' HUP INT TERM; read -r _; {script}"), "lab-watchdog"])
            .args(arguments)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    /// The id of the process group that the shell leads.
    pub(crate) fn group(&self) -> i32 {
        self.0.id().cast_signed()
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the pipe first.
        let _ = self.0.wait();
    }
}

/// A temporary directory that goes away with this value or with this process.
pub(crate) struct ScratchDir {
    path: PathBuf,
    _watchdog: Watchdog,
}

impl ScratchDir {
    pub(crate) fn new() -> io::Result<Self> {
        let private = Permissions::from_mode(0o700);
        let dir = tempfile::Builder::new().prefix("tenure-lab-").permissions(private).tempdir()?;
        let path = dir.keep().canonicalize()?;
        // Twice, because a program that is being killed at the same moment may still write.
        let watchdog = Watchdog::spawn(r#"rm -rf "$1"; sleep 1; rm -rf "$1""#, &[&path])?;
        Ok(Self { path, _watchdog: watchdog })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}
