//! Removes the private directories of runs that were killed.
//!
//! A run holds a lock on each of its directories, which the system lets go however the run ends.

use std::fs::File;
use std::path::Path;

pub(super) const PREFIX: &str = "tenure-run-";

/// Marks `directory` as in use. Where a directory cannot be locked, none is removed either.
pub(super) fn lock(directory: &Path) -> Option<File> {
    File::open(directory).ok().filter(|file| file.lock().is_ok())
}

/// Removes the private directories in `parent` that no run is using.
pub fn remove_abandoned(parent: &Path) {
    for entry in parent.read_dir().into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.file_type().is_ok_and(|kind| kind.is_dir());
        if is_ours
            && let Ok(directory) = File::open(entry.path())
            && directory.try_lock().is_ok()
        {
            // What cannot be removed now is tried again by the next run.
            _ = std::fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn only_an_unused_private_directory_goes() {
        let parent = tempfile::tempdir().unwrap();
        let used = crate::private_directory_in(parent.path()).unwrap();
        let [left, other, link] =
            ["tenure-run-left", "tenure-other", "tenure-run-link"].map(|it| parent.path().join(it));
        std::fs::create_dir_all(left.join("plan")).unwrap();
        std::fs::create_dir_all(other.join("file")).unwrap();
        std::os::unix::fs::symlink(&other, &link).unwrap();
        remove_abandoned(parent.path());
        assert!(!left.exists() && used.path().exists() && link.join("file").exists());
    }
}
