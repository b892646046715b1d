//! Copies the files that no commit has, and that apply at the base as they do now.

use std::fs;
use std::io::Result;
use std::path::Path;

use ignore::WalkBuilder;
use tenure_git::{Untracked, share_history};

use super::Mirror;

/// Endings of the files that belong to the machine, whether or not Git ignores them.
const LOCAL: &[&str] = &[".tfvars", ".tfvars.json", ".tfstate"];
/// Endings of the ignored files that a reader may open.
const READABLE: &[&str] =
    &[".tf", ".tofu", ".hcl", ".json", ".yaml", ".yml", ".tpl", ".tgz", ".toml"];
const NEVER_READ: &[&str] = &[".git", ".terragrunt-cache", ".venv", "node_modules"];
const MODULES: &str = ".terraform/modules";

pub(super) fn copy(untracked: &Untracked, mirror: &Mirror) -> Result<()> {
    let is_local = |path: &Path| {
        ends_in(path, LOCAL)
            || path.ancestors().any(|dir| dir.ends_with(MODULES))
            || mirror.checkout.join(path).is_dir()
    };
    let new = untracked.new.iter().filter(|path| is_local(path));
    let ignored = untracked.ignored.iter().filter(|path| is_local(path) || ends_in(path, READABLE));
    let is_read = |path: &&_| !NEVER_READ.iter().any(|name| Path::iter(path).any(|n| n == *name));
    let paths = new.chain(ignored).chain(&untracked.submodules).map(|path| path.as_path());
    for path in paths.filter(is_read) {
        let path = mirror.checkout.join(path);
        if path.is_symlink() {
            copy_entry(&path, mirror)?;
            continue;
        }
        let mut walk = WalkBuilder::new(path);
        walk.standard_filters(false)
            .filter_entry(|entry| !NEVER_READ.iter().any(|name| entry.file_name() == *name));
        for entry in walk.build().flatten() {
            copy_entry(entry.path(), mirror)?;
        }
    }
    Ok(())
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}

fn copy_entry(from: &Path, mirror: &Mirror) -> Result<()> {
    let to = mirror.copy_of(from);
    // The commit's own files stay, and nothing is written through one of its links.
    let mut above = to.ancestors().take_while(|dir| *dir != mirror.copy);
    if to.exists() || above.any(|path| path.is_symlink() || path.is_file()) {
        return Ok(());
    }
    fs::create_dir_all(to.parent().unwrap_or(&to))?;
    match from.symlink_metadata()?.file_type() {
        kind if kind.is_dir() => fs::create_dir(&to).and_then(|()| share_history(from, &to)),
        // A file that cannot be read is a blind spot of the working tree already.
        kind if kind.is_file() => fs::copy(from, &to).map(drop).or(Ok(())),
        #[cfg(unix)]
        kind if kind.is_symlink() => std::os::unix::fs::symlink(from.read_link()?, &to),
        _ => Ok(()),
    }
}
