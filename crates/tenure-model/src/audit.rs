//! Writes that a Kubernetes audit log records.
