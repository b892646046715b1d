//! `tenure handoff` against the real Terraform, OpenTofu, Helm, Kubernetes and Argo CD.

mod between_applications;
mod from_hand;
mod from_terraform;
mod refusals;
mod secrets;
mod site;
mod stages;
mod to_terraform;
