//! Writes several files so that a full disk leaves all of them as they were.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;
use tenure_files::relative;

use crate::{Backup, progress};

const BOM: &str = "\u{feff}";

/// `None` removes a file. Everything that needs room is done first; what is left is a rename or a
/// removal for each file, in the order given.
pub(super) fn store(files: &[(&Path, Option<&str>)]) -> Result<()> {
    let cannot = |path| format!("cannot write {}", relative(path).display());
    let prepared =
        files.iter().map(|&(path, text)| prepare(path, text).with_context(|| cannot(path)));
    for (staged, &(path, _)) in prepared.collect::<Result<Vec<_>>>()?.into_iter().zip(files) {
        match staged {
            Some(staged) => staged.persist(path).map(drop).map_err(|error| error.error),
            None if path.exists() => std::fs::remove_file(path),
            None => Ok(()),
        }
        .with_context(|| cannot(path))?;
    }
    Ok(())
}

fn prepare(path: &Path, text: Option<&str>) -> Result<Option<NamedTempFile>> {
    let old = std::fs::read(path).ok();
    let Some(text) = text else {
        if let Some(old) = old {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let copy = Backup::create(&name, None)?.file(&format!("removed-{name}"), &old)?;
            progress(format!("A copy of {} is in {}", relative(path).display(), copy.display()));
        }
        return Ok(None);
    };
    let dir = path.parent().context("it is no file")?;
    std::fs::create_dir_all(dir)?;
    // Made as any new file is, with the user's umask.
    let create = |path: &Path| std::fs::File::create_new(path);
    let mut staged = tempfile::Builder::new().make_in(dir, create)?;
    if let Ok(existing) = path.metadata() {
        staged.as_file().set_permissions(existing.permissions())?;
    }
    let has_mark = old.is_some_and(|old| old.starts_with(BOM.as_bytes()));
    write!(staged, "{}{text}", if has_mark { BOM } else { "" })?;
    staged.as_file().sync_all()?;
    Ok(Some(staged))
}
