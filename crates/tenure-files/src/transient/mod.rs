//! The directories and programs that must not outlive a run, even one that is interrupted.

mod abandoned;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "other.rs")]
mod system;

use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

pub use self::abandoned::remove_abandoned;
pub use self::system::{clean_up_on_signals, yield_to_a_signal};

/// Another thread may still be writing into a directory while it is removed.
const REMOVAL_ATTEMPTS: usize = 5;

static OPEN: Mutex<Transients> =
    Mutex::new(Transients { directories: Vec::new(), readers: Vec::new() });

struct Transients {
    /// Each with the lock that tells other runs that it is in use.
    directories: Vec<(PathBuf, Option<File>)>,
    /// The process ids of [`Reading`] programs.
    readers: Vec<u32>,
}

fn transients() -> MutexGuard<'static, Transients> {
    OPEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Ends the children, removes the private directories and calls `end`. Meanwhile a thread that
/// starts or finishes one of them waits, so it never takes a killed program's output for a result.
pub fn clean_up_and(on_waiting: fn(), end: impl FnOnce()) {
    let open = transients();
    system::end_children(&open.readers, on_waiting);
    for (directory, _) in &open.directories {
        for _ in (0..REMOVAL_ATTEMPTS).take_while(|_| directory.exists()) {
            _ = std::fs::remove_dir_all(directory);
        }
    }
    end();
}

/// A temporary directory that only this user can enter. [`clean_up_and`] removes it, even if kept.
pub fn private_directory() -> io::Result<TempDir> {
    private_directory_in(&std::env::temp_dir())
}

pub fn private_directory_in(parent: &Path) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let mut open = transients();
    open.directories.retain(|(path, _)| path.exists());
    loop {
        let directory = builder.prefix(abandoned::PREFIX).tempdir_in(parent)?;
        let lock = abandoned::lock(directory.path());
        // Until it was locked, another run could take it for abandoned.
        if directory.path().exists() {
            open.directories.push((directory.path().to_owned(), lock));
            return Ok(directory);
        }
    }
}

/// A running program that only reads, so that killing it loses nothing.
pub struct Reading(Child);

impl Reading {
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let mut open = transients();
        let child = command.spawn()?;
        open.readers.push(child.id());
        Ok(Self(child))
    }
}

impl Deref for Reading {
    type Target = Child;

    fn deref(&self) -> &Child {
        &self.0
    }
}

impl DerefMut for Reading {
    fn deref_mut(&mut self) -> &mut Child {
        &mut self.0
    }
}

impl Drop for Reading {
    fn drop(&mut self) {
        transients().readers.retain(|id| *id != self.0.id());
    }
}
