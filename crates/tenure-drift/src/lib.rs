//! Gathers the desired and live objects that drift compares, and stores them as snapshots.
//! `tenure_rules::drift` says why they differ.

pub mod desired;
pub mod snapshot;
