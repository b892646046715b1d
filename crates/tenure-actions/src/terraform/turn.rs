//! One run of Terraform at a time in a root, and a memory of the runs that were killed.
//!
//! Terraform inherits a file lock as its standard input, so the lock is free only when both it and
//! tenure have ended. It writes to nameless files and not to pipes, so that it can finish, save its
//! state and release the state's lock when tenure alone is killed.

use std::fs::{File, TryLockError};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use jiff::Timestamp;
use tenure_files::{relative, write_atomically};

use crate::{Poll, Stop, private, stop_short, wait_for};

const LONGEST_WAIT: Duration = Duration::from_secs(15 * 60);
const BEAT: Duration = Duration::from_millis(20);

/// When a run began, and when it was last seen alive.
pub(super) type Span = (Timestamp, Timestamp);

pub(super) struct Turn {
    /// Its modification time is the run's heartbeat.
    lock: File,
    /// JSON: the start of the run under way, and `killed`.
    record: PathBuf,
    pub(super) killed: Vec<Span>,
}

impl Turn {
    pub(super) fn take(root: &Path) -> Result<Self> {
        let digest = private::fingerprint(root.as_os_str().as_encoded_bytes());
        let path = private::dir("locks")?.join(format!("terraform-{}", &digest[..16]));
        let lock =
            File::options().read(true).write(true).create(true).truncate(false).open(&path)?;
        let what = format!("an earlier run of Terraform in {} to end", relative(root).display());
        let taken = wait_for(&what, LONGEST_WAIT, || match lock.try_lock() {
            Err(TryLockError::WouldBlock) => Ok(Poll::Pending("it still runs".into())),
            result => Ok(Poll::Ready(result?)),
        });
        taken.map_err(|error| match error.downcast::<Stop>() {
            Ok(stop) => stop_short(stop.why, "let it finish, or end it and its providers"),
            Err(error) => error,
        })?;
        let record = path.with_extension("json");
        let (started, mut killed): (Option<Timestamp>, Vec<Span>) =
            serde_json::from_slice(&std::fs::read(&record).unwrap_or_default()).unwrap_or_default();
        let last_seen = Timestamp::try_from(lock.metadata()?.modified()?)?;
        killed.extend(started.map(|started| (started, last_seen)));
        Ok(Self { lock, record, killed })
    }

    pub(super) fn run(&mut self, command: &mut Command) -> Result<Output> {
        let nameless = || anyhow::Ok(tempfile::tempfile_in(private::dir("locks")?)?);
        let (stdout, stderr, started) = (nameless()?, nameless()?, Timestamp::now());
        self.save(Some(started))?;
        command
            .stdin(self.lock.try_clone()?)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let mut child = command.spawn()?;
        let status = loop {
            // Without a heartbeat, a lock that it leaves is only not known for its own.
            let _ = self.lock.set_modified(SystemTime::now());
            match child.try_wait()? {
                Some(status) => break status,
                None => std::thread::sleep(BEAT),
            }
        };
        self.killed.extend(status.code().is_none().then(|| (started, Timestamp::now())));
        self.save(None)?;
        Ok(Output { status, stdout: contents(stdout)?, stderr: contents(stderr)? })
    }

    /// Once a run has had the state's lock, no killed one holds it.
    pub(super) fn forget_killed(&mut self) -> Result<()> {
        self.killed.clear();
        self.save(None)
    }

    fn save(&self, started: Option<Timestamp>) -> Result<()> {
        Ok(write_atomically(&self.record, &serde_json::to_vec(&(started, &self.killed))?)?)
    }
}

impl Drop for Turn {
    /// A provider that outlives its Terraform has the file open too.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

fn contents(mut file: File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}
