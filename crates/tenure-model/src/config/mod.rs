//! What `tenure.toml` may say. The doc comments are the reference that users read.

pub mod contract;
pub mod handoff;
pub mod policy;

mod sources;

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

pub use sources::{ClusterConfig, EnvironmentConfig};

pub const FILE_NAME: &str = "tenure.toml";
pub const VERSION: u32 = 1;

/// Paths are relative to the file.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "tenure.toml")]
pub struct Config {
    /// The format of this file: 1.
    pub version: Option<u32>,
    /// Globs of paths in which to look for neither Terraform roots nor Applications.
    pub exclude: Vec<String>,
    /// The checkout of each repository URL, as `--repo` gives it.
    pub repositories: BTreeMap<String, PathBuf>,
    /// Workspaces and sets of variables with which a Terraform root is applied.
    pub environment: Vec<EnvironmentConfig>,
    /// Which roots, contexts and destinations are one cluster.
    pub cluster: Vec<ClusterConfig>,
    /// Which system may own what.
    pub contract: contract::Contract,
    /// The level of each rule, where it is to differ from the rule's own.
    pub rules: BTreeMap<String, policy::Level>,
    /// Findings that are accepted, each for a reason.
    pub waiver: Vec<policy::Waiver>,
    /// Handoffs under way, which `tenure handoff` records and removes.
    pub handoff: Vec<handoff::Handoff>,
    /// The file that this was read from.
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

impl Config {
    /// The directory that its paths start from.
    pub fn dir(&self) -> &std::path::Path {
        self.file.as_deref().and_then(|file| file.parent()).unwrap_or(".".as_ref())
    }
}
