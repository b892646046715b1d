//! Writes, bootstraps and recovers a two-layer platform.

pub mod bootstrap;
pub mod init;
pub mod recover;

mod credentials;
mod objects;

pub use credentials::Credentials;
