//! Terraform's language, evaluated with values that may be partly unknown.
//!
//! [`syntax`] parses a file, and an [`Evaluator`] turns its expressions into [`Value`]s. What a name
//! such as `var.x` means is up to the caller's [`Scope`].

pub mod syntax;

mod error;
mod eval;
mod functions;
mod session;
mod types;
mod value;

pub use error::{Error, Result};
pub use eval::{Evaluator, NoNames, Scope};
pub use session::{Problem, STACK_BYTES, Session, UnstableCall, relative};
pub use types::Type;
pub use value::{Entries, Value};
