//! A server that never outlives the test process.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};

use crate::cleanup::Watchdog;
use crate::run::Run;

const LOG_LINES_SHOWN: usize = 20;

/// It is killed when this is dropped.
pub struct Process {
    child: Child,
    log: PathBuf,
    /// Leads the server's process group, so the server's own children end too.
    _watchdog: Watchdog,
}

impl Process {
    pub fn spawn(mut command: Command, log: &Path) -> Result<Self> {
        let watchdog = Watchdog::spawn("kill -s KILL 0", &[])?;
        let output = File::options().create(true).append(true).open(log)?;
        let child = command
            .process_group(watchdog.group())
            .stdin(Stdio::null())
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .with_context(|| format!("cannot start {}", command.get_program().display()))?;
        Ok(Self { child, log: log.to_owned(), _watchdog: watchdog })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn has_exited(&mut self) -> bool {
        !matches!(self.child.try_wait(), Ok(None))
    }

    pub fn signal(&self, name: &str) {
        tenure_files::program::command("sh")
            .args(["-c", &format!("kill -s {name} {}", self.child.id())])
            .run();
    }

    pub(crate) fn log_tail(&self) -> String {
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..].join("\n")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
