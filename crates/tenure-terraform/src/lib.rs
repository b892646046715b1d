//! Reads Terraform and OpenTofu code, state and plans.

pub mod code;
