//! Edits to Terraform code. Text is spliced at the parser's spans, so all else stays as written.

mod address;
mod file;
mod forget;
mod references;
mod write;

#[cfg(test)]
mod mutations;
#[cfg(test)]
mod tests;

pub(crate) use address::{Address, Key, Segment};
pub(crate) use file::{add_argument, add_to_lifecycle, append, files_in, module_dir};
pub(crate) use forget::{Removal, forget, is_removed, readmit};
pub(crate) use write::{block, heredoc, import, literal, quoted, with_lifecycle};
