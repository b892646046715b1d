//! Runs the readers until nothing new turns up, and merges what they saw.
//!
//! Terraform and the live clusters are read first. Then `tree` follows Applications from parent
//! to child and `identity` decides which cluster each claim lands on. Each can change the other's
//! input (a cluster Secret feeds a generator), so they alternate until both stand still. `merge`
//! turns the result into owners and claims.

pub mod desired;
pub mod fix;
pub mod snapshot;

mod audit;
mod base;
mod code_owners;
mod config;
mod files;
mod identity;
mod installations;
mod merge;
mod reader;
mod secrets;
mod terraform;
mod tree;
mod waivers;

pub use audit::read_audit_logs;
pub use config::load_config;
pub use reader::{Reader, Sources};
