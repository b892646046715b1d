//! Reads and edits YAML, and runs helm and kustomize safely.

pub mod yaml;
