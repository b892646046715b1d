//! Moves ownership between Terraform, Helm and Argo CD.
