//! Fields that an owner declares and a controller writes.

pub(super) mod autoscaled_replicas;
pub(super) mod contest;
pub(super) mod controller_owned_field;
pub(super) mod controllers;
pub(super) mod declared;
pub(super) mod delegate;
mod foreseen;
pub(super) mod treatment;
