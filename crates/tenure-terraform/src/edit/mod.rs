//! Edits to Terraform code. Text is spliced at the parser's spans, so all else stays as written.

mod file;
mod forget;
mod ignore_changes;
mod layout;
mod references;
mod write;

#[cfg(test)]
mod mutations;
#[cfg(test)]
mod tests;

use tenure_files::UnreadableFile;
use tenure_hcl::syntax::ParseError;

pub use self::file::{File, add_argument, add_to_lifecycle, append, files_in, module_dir};
pub use self::forget::{Removal, forget, is_removed, readmit};
pub use self::ignore_changes::add_ignore_changes;
pub use self::write::{block, heredoc, import, literal, quoted, with_lifecycle};

type Result<T> = std::result::Result<T, EditError>;

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("it is not in Terraform's native syntax: {0}")]
    Syntax(#[from] ParseError),
    #[error("there is no resource block at line {0}")]
    NoResource(u32),
    #[error("{0} is not a reference that ignore_changes takes")]
    Reference(String),
    #[error("its ignore_changes is not a plain list")]
    NotAList,
    #[error(transparent)]
    Unreadable(#[from] UnreadableFile),
    #[error("{0}: {1}")]
    File(String, ParseError),
    #[error("{0} is in no .tf file of {1}")]
    Undeclared(String, String),
    /// The code is sound, but not in a form that can be edited safely.
    #[error("{why}")]
    Refused { why: String, help: String },
}
