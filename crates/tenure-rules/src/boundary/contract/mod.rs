//! The ownership contract in `tenure.toml`, and the advice that stands in for one.

pub(super) mod boundary_violation;
pub(super) mod terraform_budget;

mod convention;
