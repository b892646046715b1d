use std::path::PathBuf;

/// One thing known about which cluster a provider or a destination means.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ClusterHint {
    /// The API server's URL.
    Server(String),
    /// A kubeconfig context.
    Context(String),
    /// A kubeconfig file, as written.
    Kubeconfig(String),
    /// The name that a cloud knows the cluster by.
    CloudName(String),
    /// The resource or module that creates the cluster, in the same Terraform root.
    Created(String),
    /// The cluster comes from the outputs of the Terraform root in this directory.
    OutputOf(PathBuf),
    /// The provider's settings, when they say nothing more: equal within a root means one cluster.
    Opaque(String),
}
