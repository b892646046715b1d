//! Terraform code: which directories are roots, and what each root declares.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::Value;
use tenure_git::Repositories;

/// What the user adds to the code.
#[derive(Clone)]
pub struct Options {
    pub repositories: Arc<Repositories>,
    /// `--var`, for every root that declares the variable.
    pub vars: Vec<(String, String)>,
    pub var_files: Vec<PathBuf>,
    pub environments: Vec<Environment>,
    /// Where registry modules may be downloaded to; `None` keeps off the network.
    pub fetch_into: Option<PathBuf>,
}

/// One way in which a root is applied, with a state of its own.
#[derive(Clone, Debug, Default)]
pub struct Environment {
    pub root: PathBuf,
    pub name: String,
    pub workspace: Option<String>,
    pub vars: BTreeMap<String, Value>,
    pub var_files: Vec<PathBuf>,
}

/// A root in one environment, ready to be evaluated.
#[derive(Clone, Debug)]
pub struct RootSpec {
    pub dir: PathBuf,
    /// The workspace or environment; `None` for the default workspace.
    pub environment: Option<String>,
    /// The value of `terraform.workspace`.
    pub workspace: String,
}
