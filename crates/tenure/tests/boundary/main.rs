//! The rules about what belongs to Terraform, to Argo CD and to controllers.

mod contract;
mod fields;
mod fixes;
mod ignores;
mod irsa;
mod live;
mod pieces;
mod roots;
mod unstable;
