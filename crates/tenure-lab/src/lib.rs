//! Starts a real Kubernetes and Argo CD for tests.
