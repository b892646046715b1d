//! Copies the files that no commit has, and that apply at the base as they do now.

use std::io::Result;
use std::path::Path;

use tenure_files::Mirror;
use tenure_git::{Untracked, share_history};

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
            || mirror.original.join(path).is_dir()
    };
    let new = untracked.new.iter().filter(|path| is_local(path));
    let ignored = untracked.ignored.iter().filter(|path| is_local(path) || ends_in(path, READABLE));
    let is_read = |path: &&_| !NEVER_READ.iter().any(|name| Path::iter(path).any(|n| n == *name));
    let paths = new.chain(ignored).chain(&untracked.submodules).map(|path| path.as_path());
    for path in paths.filter(is_read) {
        let is_wanted = |path: &Path| !NEVER_READ.iter().any(|name| path.ends_with(name));
        for dir in mirror.add(&mirror.original.join(path), is_wanted)? {
            mirror.copy_of(&dir).map(|copy| share_history(&dir, &copy)).transpose()?;
        }
    }
    Ok(())
}

fn ends_in(path: &Path, endings: &[&str]) -> bool {
    endings.iter().any(|ending| path.to_string_lossy().ends_with(ending))
}
