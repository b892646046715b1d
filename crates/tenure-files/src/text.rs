use std::io::Write;
use std::path::Path;

use crate::FileError;

/// The largest manifest or Terraform file that is read.
pub const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// A file's text, without a byte order mark.
pub fn read_text(path: &Path, limit: u64) -> Result<String, FileError> {
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(FileError::NotAFile);
    }
    if metadata.len() > limit {
        return Err(FileError::TooLarge(limit));
    }
    let mut text = std::fs::read_to_string(path)?;
    if text.starts_with('\u{feff}') {
        text.remove(0);
    }
    Ok(text)
}

/// Replaces a file so that an interruption leaves the old content or the new, never a mix.
/// An existing file keeps its permissions; a new one is readable by its owner alone.
pub fn write_atomically(path: &Path, content: &[u8]) -> std::io::Result<()> {
    let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let mut file = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(&target))?;
    file.write_all(content)?;
    if let Ok(existing) = target.metadata() {
        file.as_file().set_permissions(existing.permissions())?;
    }
    file.persist(&target)?;
    Ok(())
}
