//! Evaluates Terraform expressions, with unknown values.
