//! Says who owns every Kubernetes object and field across Terraform, Helm and Argo CD.
fn main() {}
