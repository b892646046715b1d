//! What tenure keeps on this machine: backups, saved plans and locks.

use std::fs::DirBuilder;
use std::path::PathBuf;

use anyhow::{Context, Result};
use ring::digest::{SHA256, digest};
use tenure_git::WorkTree;

use crate::refuse;

const STATE_DIR: &str = "TENURE_STATE_DIR";
const MAX_SLUG_CHARS: usize = 40;

/// A directory that only this user can enter, outside the checkout.
pub(crate) fn dir(name: &str) -> Result<PathBuf> {
    let usual = || Some(dirs::state_dir().or_else(dirs::data_local_dir)?.join("tenure"));
    let base =
        std::env::var_os(STATE_DIR).filter(|dir| !dir.is_empty()).map(PathBuf::from).or_else(usual);
    let dir = std::path::absolute(
        base.with_context(|| format!("there is no home directory; set {STATE_DIR}"))?.join(name),
    )?;
    let here = std::env::current_dir()?.canonicalize()?;
    let checkout = here.ancestors().find(|dir| dir.join(".git").exists());
    let existing = dir.ancestors().find_map(|dir| dir.canonicalize().ok());
    if checkout.zip(existing).is_some_and(|(checkout, dir)| dir.starts_with(checkout)) {
        return Err(refuse(
            format!("{} lies in the checkout, and backups and plans hold secrets", dir.display()),
            format!("set {STATE_DIR} to a directory outside it"),
        ));
    }
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(&dir)
        .with_context(|| format!("cannot create {}", dir.display()))?;
    // A killed run leaves its saved plans and scratch copies behind.
    let kinds = dir.parent().into_iter().flat_map(|base| base.read_dir()).flatten().flatten();
    kinds.for_each(|kind| tenure_files::remove_abandoned(&kind.path()));
    Ok(dir)
}

/// A new directory within [`dir`], removed when it is dropped, or else by the next run.
pub fn temporary_dir(within: &str) -> Result<tempfile::TempDir> {
    Ok(tenure_files::private_directory_in(&dir(within)?)?)
}

/// A new directory within [`dir`] that stays.
pub(crate) fn lasting_dir(within: &str, prefix: &str) -> Result<PathBuf> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    Ok(builder.prefix(prefix).tempdir_in(dir(within)?)?.keep())
}

pub(crate) fn fingerprint(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Text cut down to what both a file name and an object name allow.
pub(crate) fn slug(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase().chars().take(MAX_SLUG_CHARS).collect()
}

/// Who runs the command: Git's idea of them, else the login name.
pub fn user() -> String {
    let email = WorkTree::here().ask(&["config", "user.email"]).ok().flatten();
    let login = ["USER", "USERNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
    email.into_iter().chain(login).find(|name| !name.is_empty()).unwrap_or_else(|| "unknown".into())
}
