//! Writes a commit's files out exactly as they are stored.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use tenure_files::Reading;

use crate::command::{Failure, git, output};

const MAX_FILES: usize = 500_000;
const MAX_BYTES: u64 = 4 << 30;
const MAX_LINK_BYTES: u64 = 4096;

struct Entry<'a> {
    id: &'a str,
    path: &'a Path,
    is_link: bool,
}

/// Writes what `commit` has under `subtrees` (an empty path is everything) to the directory `to`.
pub(crate) fn export(
    git_dir: &Path,
    commit: &str,
    subtrees: &[PathBuf],
    to: &Path,
) -> Result<(), Failure> {
    let listing = output(git(git_dir).args(["ls-tree", "-r", "-z", "--full-tree", commit]))?;
    let wanted = |entry: &Entry| subtrees.iter().any(|subtree| entry.path.starts_with(subtree));
    let entries: Vec<_> = listing.split('\0').filter_map(entry).filter(wanted).collect();
    if entries.len() > MAX_FILES {
        return Err(Failure::TooLarge);
    }
    let mut child =
        Reading::spawn(git(git_dir).args(["cat-file", "--batch"]).stdin(Stdio::piped()))?;
    let (mut input, blobs) = child.stdin.take().zip(child.stdout.take()).ok_or(Failure::Refused)?;
    let ids: String = entries.iter().flat_map(|entry| [entry.id, "\n"]).collect();
    std::thread::spawn(move || input.write_all(ids.as_bytes()));
    let written = write_entries(&entries, BufReader::new(blobs), to);
    child.kill().ok();
    child.wait()?;
    written
}

/// Leaves out submodules, and paths that only a forged tree has.
fn entry(line: &str) -> Option<Entry<'_>> {
    let (header, path) = line.split_once('\t')?;
    let (mode, id) = header.split_once(" blob ")?;
    let is_plain =
        |part| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    let path = Path::new(path);
    path.components().all(is_plain).then_some(Entry { id, path, is_link: mode == "120000" })
}

fn write_entries(entries: &[Entry], mut blobs: impl BufRead, to: &Path) -> Result<(), Failure> {
    let mut room = MAX_BYTES;
    let mut links = Vec::new();
    for entry in entries {
        let mut header = String::new();
        blobs.read_line(&mut header)?;
        let size = header.trim_end().rsplit_once(" blob ").and_then(|(_, size)| size.parse().ok());
        let size: u64 = size.ok_or(Failure::Incomplete)?;
        room = room.checked_sub(size).ok_or(Failure::TooLarge)?;
        let path = to.join(entry.path);
        fs::create_dir_all(path.parent().unwrap_or(to))?;
        let mut content = blobs.by_ref().take(size);
        if entry.is_link && size <= MAX_LINK_BYTES {
            links.push((io::read_to_string(content)?, path));
        } else {
            io::copy(&mut content, &mut File::create(path)?)?;
        }
        blobs.read_exact(&mut [0])?;
    }
    // Links come last, when every directory exists, so that nothing is written through one.
    Ok(links.into_iter().try_for_each(|(target, path)| link(&target, &path))?)
}

#[cfg(unix)]
fn link(target: &str, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// As Git does where links need privileges.
#[cfg(not(unix))]
fn link(target: &str, path: &Path) -> io::Result<()> {
    fs::write(path, target)
}
