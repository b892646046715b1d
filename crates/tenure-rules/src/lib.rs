//! Ownership rules and field attribution, as pure functions of the estate.

pub mod attribution;

mod ownership;
mod registry;
mod rule;

pub use registry::{bodies_needed, check, rules};
pub use rule::Rule;
