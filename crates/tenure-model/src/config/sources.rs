use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct EnvironmentConfig {
    pub name: String,
    /// The root's directory.
    pub root: PathBuf,
    /// The value of `terraform.workspace`.
    pub workspace: Option<String>,
    #[serde(default)]
    pub vars: BTreeMap<String, serde_json::Value>,
    #[serde(default)]
    pub var_files: Vec<PathBuf>,
}

/// Everything listed in one entry is one cluster, and no other entry's.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct ClusterConfig {
    pub name: String,
    /// Terraform roots, as `DIR` or `DIR@ENVIRONMENT`.
    #[serde(default)]
    pub roots: Vec<String>,
    /// Kubeconfig contexts.
    #[serde(default)]
    pub contexts: Vec<String>,
    /// Destination servers and names, as Applications spell them.
    #[serde(default)]
    pub destinations: Vec<String>,
    /// Files or directories of the Applications that are applied by hand to this cluster.
    #[serde(default)]
    pub applications: Vec<PathBuf>,
}
