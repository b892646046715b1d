//! A stand-in for the working tree with some edits made, in which Terraform can plan.
//!
//! The directories on the way to an edit are real and all else in them is a link, so relative
//! paths to modules, charts and the state lead where they do in the checkout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::TempDir;
use tenure_actions::Edits;
use tenure_git::WorkTree;

/// Files that are copied, since tenure's own reader follows no link out of a root.
const CODE_ENDINGS: &[&str] = &[".tf", ".tofu", ".tf.json", ".tfvars", ".tfvars.json"];

pub(super) struct Copy {
    pub(super) root: PathBuf,
    /// What has been put in front of every absolute path.
    prefix: PathBuf,
    _removed_on_drop: TempDir,
}

impl Copy {
    pub(super) fn of(root: &Path, edits: &Edits) -> Result<Self> {
        let dir = tenure_files::private_directory()?;
        let prefix = dir.path().canonicalize()?;
        let copy = |path: &Path| {
            prefix.join(
                path.components()
                    .filter(|it| matches!(it, std::path::Component::Normal(_)))
                    .collect::<PathBuf>(),
            )
        };

        // One level above the checkout, for charts and modules in a checkout beside it.
        let top = WorkTree::around(root).map_or(root.to_owned(), |git| git.top);
        let top = top.parent().unwrap_or(&top);
        let code: Vec<_> = edits.changed().filter(|(path, _)| is_code(path)).collect();
        let deepest = code.iter().filter_map(|(path, _)| path.parent()).chain([root]);
        let real: BTreeSet<_> =
            deepest.flat_map(Path::ancestors).filter(|it| it.starts_with(top)).collect();
        for dir in &real {
            std::fs::create_dir_all(copy(dir))?;
            for path in dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
                if is_code(&path) && path.is_file() && *dir != top {
                    std::fs::copy(&path, copy(&path))?;
                } else if !real.contains(path.as_path())
                    && !path.ends_with(".git")
                    && path != prefix
                {
                    link(&path, &copy(&path)).context("cannot link a copy of the root")?;
                }
            }
        }
        for (path, text) in code {
            // Writing through a link would change the checkout.
            let target = copy(path);
            if target.symlink_metadata().is_ok() {
                std::fs::remove_file(&target)?;
            }
            text.map(|text| std::fs::write(&target, text)).transpose()?;
        }
        Ok(Self { root: copy(root), prefix, _removed_on_drop: dir })
    }

    pub(super) fn prefix(&self) -> Option<&str> {
        self.prefix.to_str()
    }
}

fn is_code(path: &Path) -> bool {
    CODE_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

#[cfg(unix)]
fn link(original: &Path, link: &Path) -> std::io::Result<()> {
    std::os::unix::fs::symlink(original, link)
}

#[cfg(windows)]
fn link(original: &Path, link: &Path) -> std::io::Result<()> {
    use std::os::windows::fs::{symlink_dir, symlink_file};
    if original.is_dir() { symlink_dir(original, link) } else { symlink_file(original, link) }
}
