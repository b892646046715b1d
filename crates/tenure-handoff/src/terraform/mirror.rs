//! A stand-in for the working tree with some edits made, in which Terraform can plan.
//!
//! The directories on the way to an edit are real and all else in them is a link, so relative
//! paths to modules, charts and the state lead where they do in the checkout.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result};
use tenure_files::{Mirror, Overlay};
use tenure_git::WorkTree;

/// Files that are copied, since tenure's own reader follows no link out of a root.
const CODE_ENDINGS: &[&str] = &[".tf", ".tofu", ".tf.json", ".tfvars", ".tfvars.json"];

pub(super) fn of(root: &Path, edits: &Overlay) -> Result<Mirror> {
    // One level above the checkout, for charts and modules in a checkout beside it.
    let top = WorkTree::around(root).map_or(root.to_owned(), |git| git.top);
    let top = top.parent().unwrap_or(&top);
    let mirror = Mirror::new(top, tenure_files::private_directory()?)?;

    let code: Vec<_> = edits.changed().filter(|(path, _)| is_code(path)).collect();
    let deepest = code.iter().filter_map(|(path, _)| path.parent()).chain([root]);
    let real: BTreeSet<_> =
        deepest.flat_map(Path::ancestors).filter(|it| it.starts_with(top)).collect();
    for dir in &real {
        mirror.add(dir, |_| false)?;
        for path in dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
            if is_code(&path) && path.is_file() && *dir != top {
                mirror.copy_of(&path).map(|copy| std::fs::copy(&path, copy)).transpose()?;
            } else if !real.contains(path.as_path())
                && !path.ends_with(".git")
                && path != mirror.prefix
            {
                mirror.link(&path).context("cannot link a copy of the root")?;
            }
        }
    }
    code.into_iter().try_for_each(|(path, text)| mirror.write(path, text))?;
    Ok(mirror)
}

fn is_code(path: &Path) -> bool {
    CODE_ENDINGS.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}
