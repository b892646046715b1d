//! Watches a cluster, publishes metrics and gates rollouts.
//!
//! One thread keeps a copy of the cluster and runs the rules on it. It wakes the gates, each of
//! which reads its Application afresh and keeps all its state in its own status. Only the holder
//! of the Lease writes.

pub mod fights;
pub mod gate;

mod burn;
mod events;
mod http;
mod log;
mod metrics;
mod prometheus;
mod runtime;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use prometheus::Prometheus;
pub use runtime::{Options, run};

/// No lock here guards anything that a panic could leave half done.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
