//! What every writing command shares, and the steps that resolve, pause and pin.
//!
//! A command reads the world, builds a [`Plan`] of [`Step`]s and hands it to [`run`]. Whatever
//! makes it refuse or stop short is a [`Stop`] inside an ordinary error. Everything here blocks.

pub mod harm;
pub mod managers;
pub mod pause;
pub mod pin;
pub mod proof;
pub mod records;
pub mod resolve;

mod app;
mod backup;
mod preview;
mod private;
mod progress;
mod runner;
mod stop;
mod terraform;
mod wait;
mod worktree;

pub use app::{LiveApp, SyncRequest};
pub use backup::Backup;
pub use preview::{FieldChange, Preview};
pub use private::user;
pub use progress::{Indicator, indicate_with, progress};
pub use runner::{Consent, Console, Ending, Plan, STOP_AFTER_STEP, STOPPED_EXIT_CODE, Step, run};
pub use stop::{Stop, refuse, stop_short};
pub use terraform::{AbandonedLock, ApprovedPlan, SavedPlan, Terraform, initialized_backend};
pub use wait::{Poll, until_no_conflict, wait_for};
pub use worktree::Edits;

/// The field manager of writes that no other tool needs to recognise.
pub const MANAGER: &str = "tenure";
