//! Reads Terraform and OpenTofu code, state and plans.
