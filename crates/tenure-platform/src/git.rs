//! Questions to the checkout in the working directory.

use std::process::{Command, Stdio};

use anyhow::{Context, Result};

/// The hash of the commit that a revision names.
pub(crate) fn commit(revision: &str) -> Result<Option<String>> {
    ask(&["rev-parse", "--verify", "--end-of-options", &format!("{revision}^{{commit}}")])
}

/// The files under `paths` that are not as in a commit, untracked ones included.
pub(crate) fn differing_from(commit: &str, paths: &[&str]) -> Result<Vec<String>> {
    let changed = ask(&[&["diff", "--name-only", commit, "--"], paths].concat())?;
    let new = ask(&[&["ls-files", "--others", "--exclude-standard", "--"], paths].concat())?;
    let (changed, new) = changed.zip(new).context("git cannot compare the working tree")?;
    Ok(changed.lines().chain(new.lines()).map(str::to_owned).collect())
}

/// A branch as it was last fetched or pushed, on whichever remote has it.
pub(crate) fn published(branch: &str) -> Result<Option<String>> {
    let remotes = ask(&["remote"])?.unwrap_or_default();
    let remotes = ["origin"].into_iter().chain(remotes.lines());
    let mut commits = remotes.map(|remote| commit(&format!("refs/remotes/{remote}/{branch}")));
    commits.find_map(Result::transpose).transpose()
}

fn ask(arguments: &[&str]) -> Result<Option<String>> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).output();
    let output = output.context("cannot run git; is it installed?")?;
    Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned()))
}
