//! A private copy of a directory, for the programs that can read a changed checkout only from disk.

use std::fs;
use std::io::Result;
use std::path::{Component, Path, PathBuf};

use tempfile::TempDir;

/// It starts empty, and is removed when it is dropped.
pub struct Mirror {
    pub original: PathBuf,
    /// `prefix`, and then all of `original`.
    pub copy: PathBuf,
    pub prefix: PathBuf,
    _removed_on_drop: TempDir,
}

impl Mirror {
    pub fn new(original: &Path, within: TempDir) -> Result<Self> {
        let prefix = within.path().canonicalize()?;
        let names = original.components().filter(|it| matches!(it, Component::Normal(_)));
        let copy: PathBuf = prefix.components().chain(names).collect();
        fs::create_dir_all(&copy)?;
        Ok(Self { original: original.to_owned(), copy, prefix, _removed_on_drop: within })
    }

    pub fn copy_of(&self, path: &Path) -> Option<PathBuf> {
        moved(path, &self.original, &self.copy)
    }

    pub fn original_of(&self, path: &Path) -> Option<PathBuf> {
        moved(path, &self.copy, &self.original)
    }

    /// Copies a file, a link or a directory with all in it that `is_wanted`. What the copy has
    /// already stays. Gives the directories that it made.
    pub fn add(&self, path: &Path, is_wanted: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
        let (mut waiting, mut made) = (vec![path.to_owned()], Vec::new());
        while let Some(from) = waiting.pop() {
            let (Some(to), Ok(found)) = (self.place_for(&from)?, from.symlink_metadata()) else {
                continue;
            };
            let taken = to.symlink_metadata().ok();
            if found.is_dir() && taken.as_ref().is_none_or(fs::Metadata::is_dir) {
                let inside = from.read_dir().into_iter().flatten().flatten();
                waiting.extend(inside.map(|entry| entry.path()).filter(|it| is_wanted(it)));
            }
            match found.file_type() {
                _ if taken.is_some() => {}
                kind if kind.is_dir() => {
                    fs::create_dir(&to)?;
                    made.push(from);
                }
                // A file that cannot be read is a blind spot of the original already.
                kind if kind.is_file() && fs::File::open(&from).is_ok() => {
                    _ = fs::copy(&from, &to)?
                }
                #[cfg(unix)]
                kind if kind.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, &to)?,
                _ => {}
            }
        }
        Ok(made)
    }

    /// Lets the copy of a path be a link to the original.
    pub fn link(&self, path: &Path) -> Result<()> {
        self.place_for(path)?.map_or(Ok(()), |to| link(path, &to))
    }

    /// Gives the copy of a file this text, or with `None` removes it.
    pub fn write(&self, path: &Path, text: Option<&str>) -> Result<()> {
        let Some(to) = self.place_for(path)? else { return Ok(()) };
        if to.symlink_metadata().is_ok() {
            fs::remove_file(&to)?;
        }
        text.map_or(Ok(()), |text| fs::write(to, text))
    }

    /// The copy of a path, with its directory made. `None` if a link is on the way there, since
    /// that could lead back to the user's own files.
    fn place_for(&self, path: &Path) -> Result<Option<PathBuf>> {
        let Some(to) = self.copy_of(path) else { return Ok(None) };
        let mut above = to.ancestors().skip(1).take_while(|dir| dir.starts_with(&self.copy));
        if above.any(|dir| dir.symlink_metadata().is_ok_and(|found| !found.is_dir())) {
            return Ok(None);
        }
        fs::create_dir_all(to.parent().unwrap_or(&to))?;
        Ok(Some(to))
    }
}

fn moved(path: &Path, from: &Path, to: &Path) -> Option<PathBuf> {
    Some(to.components().chain(path.strip_prefix(from).ok()?.components()).collect())
}

#[cfg(unix)]
fn link(original: &Path, link: &Path) -> Result<()> {
    std::os::unix::fs::symlink(original, link)
}

#[cfg(windows)]
fn link(original: &Path, link: &Path) -> Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if original.is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_written_through_a_link_to_the_original() {
        let dir = tempfile::tempdir().unwrap();
        let top = dir.path().canonicalize().unwrap();
        fs::create_dir(top.join("real")).unwrap();
        fs::write(top.join("real/file"), "mine").unwrap();
        std::os::unix::fs::symlink(top.join("real"), top.join("dir")).unwrap();
        std::os::unix::fs::symlink(top.join("real/file"), top.join("file")).unwrap();
        let mirror = Mirror::new(&top, tempfile::tempdir().unwrap()).unwrap();
        mirror.add(&top, |_| true).unwrap();

        for name in ["real/file", "dir/file", "file"] {
            mirror.write(&top.join(name), Some("changed")).unwrap();
        }
        assert_eq!(fs::read_to_string(top.join("real/file")).unwrap(), "mine");
        for name in ["real/file", "file"] {
            assert_eq!(fs::read_to_string(mirror.copy.join(name)).unwrap(), "changed");
        }
    }
}
