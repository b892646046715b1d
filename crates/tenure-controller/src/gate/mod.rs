//! The RolloutGate: watches each rollout of an Application, reverts a bad one and lets a fix in.
//!
//! `machine` and `watch` decide, `world`, `release` and `generated` reach outside for them,
//! `reconcile` is one pass over one gate, and `scheduler` says when.

mod arming;
mod generated;
mod machine;
mod outcome;
mod reconcile;
mod release;
mod resource;
mod scheduler;
#[cfg(test)]
mod tests;
mod version;
mod watch;
mod world;

pub use outcome::Outcome;
pub use resource::{Action, CRD, Condition, GROUP, Gate, KIND, Phase, Rollout, Spec, Status};
pub use version::Version;

pub(crate) use scheduler::Scheduler;
pub(crate) use world::Services;
