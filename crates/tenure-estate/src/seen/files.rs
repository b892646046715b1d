//! Lists the files under the given paths.

use std::path::PathBuf;

use anyhow::{Context, Result};
use ignore::WalkBuilder;
use ignore::gitignore::GitignoreBuilder;
use tenure_model::BlindSpot;

use crate::Sources;

/// Directories that tools fill with copies of other people's code.
const TOOL_DIRECTORIES: &[&str] =
    &[".git", ".terraform", ".terragrunt-cache", ".external_modules", ".venv", "node_modules"];

/// Files that Git ignores are listed too: state and tfvars usually are.
pub(crate) fn list(sources: &Sources) -> Result<(Vec<PathBuf>, Vec<BlindSpot>)> {
    let mut excluded = GitignoreBuilder::new(sources.config.dir());
    for pattern in &sources.config.exclude {
        excluded.add_line(None, pattern).context("bad `exclude` in tenure.toml")?;
    }
    let excluded = excluded.build()?;

    let (mut files, mut blind_spots) = (Vec::new(), Vec::new());
    for path in &sources.paths {
        let excluded = excluded.clone();
        let mut walk = WalkBuilder::new(path);
        walk.standard_filters(false).filter_entry(move |entry| {
            let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
            let tools = is_dir && TOOL_DIRECTORIES.iter().any(|name| entry.file_name() == *name);
            !tools && !excluded.matched(entry.path(), is_dir).is_ignore()
        });
        for entry in walk.build() {
            match entry {
                Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_dir()) => {}
                Ok(entry) => files.push(entry.into_path()),
                Err(error) => blind_spots.push(BlindSpot::new(
                    format!("part of {}", tenure_files::relative(path).display()),
                    error.to_string(),
                    "make it readable, or add it to `exclude` in tenure.toml",
                )),
            }
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    files.dedup_by(|a, b| a.as_os_str() == b.as_os_str());
    Ok((files, blind_spots))
}
