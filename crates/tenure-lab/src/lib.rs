//! Starts a real Kubernetes and Argo CD for tests.

mod cleanup;
pub mod tools;
