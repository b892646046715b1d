//! What every writing command shares.
//!
//! A command reads the world, builds a [`Plan`] of [`Step`]s and hands it to [`run`]. Whatever
//! makes it refuse or stop short is a [`Stop`] inside an ordinary error. Everything here blocks.

pub mod fix;
pub mod harm;
pub mod managers;
pub mod proof;
pub mod records;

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

pub use app::{LiveApp, SyncRequest, list_argocd, other_keeper};
pub use backup::Backup;
pub use preview::{FieldChange, Preview};
pub use private::{temporary_dir, user};
pub use progress::{Indicator, indicate_with, progress};
pub use runner::{Consent, Console, Ending, Plan, STOP_AFTER_STEP, STOPPED_EXIT_CODE, Step, run};
pub use stop::{Stop, refuse, stop_short};
pub use terraform::{AbandonedLock, ApprovedPlan, SavedPlan, Terraform, initialized_backend};
pub use wait::{Poll, until_no_conflict, wait_for};
pub use worktree::{Edits, written_application};

/// The field manager of writes that no other tool needs to recognise.
pub const MANAGER: &str = "tenure";
