//! Generated inputs that several cases use.

pub(super) mod cluster;
mod owners;
pub(super) mod service;
