//! What Argo CD lets a sync do: ignore rules, projects, sync windows, and whether a pin holds
//! under a parent. No I/O.

pub mod pin;

mod failure;
mod ignore;
mod jq;
mod project;
mod windows;

pub use failure::SyncFailure;
pub use ignore::{IgnoreRule, IgnoreSource, JqExpression, Selector};
pub use jq::JqError;
pub use project::Project;
pub use windows::SyncWindow;

#[cfg(test)]
fn application(name: &str, spec: serde_json::Value) -> tenure_model::argocd::Application {
    let body = serde_json::json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "Application",
        "metadata": {"name": name}, "spec": spec,
    });
    let manifest = tenure_model::Manifest::new(body, "argocd", None);
    tenure_model::argocd::Application::from_manifest(manifest).unwrap()
}
