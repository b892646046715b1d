//! Helm's own dry run against a cluster, where `lookup` finds objects and a release has a history.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::Value;
use tenure_model::Json;

use crate::program::ProgramError;

#[derive(Clone, Debug)]
pub struct DryRun {
    /// What is left out, Helm finds as kubectl does.
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    /// Whether to render the upgrade that follows the install, for a release that has no record yet.
    pub is_later_upgrade: bool,
}

impl DryRun {
    pub(super) fn arguments(&self) -> Vec<String> {
        let verb: &[&str] = match self.is_later_upgrade {
            true => &["template", "--is-upgrade"],
            false => &["upgrade", "--install", "--reset-values", "--output=json"],
        };
        let words = verb.iter().chain(&["--dry-run=server", "--take-ownership"]);
        let context = self.context.iter().map(|name| format!("--kube-context={name}"));
        words.map(|word| (*word).to_owned()).chain(context).collect()
    }

    /// The user's own variables, which a credential plugin may need, less those that send Helm
    /// elsewhere. Paths are made absolute, since Helm runs in another directory.
    pub(super) fn environment(&self) -> Vec<(OsString, OsString)> {
        let is_passed = |name: &str| name == "HELM_DRIVER" || !name.starts_with("HELM_");
        let mut variables: Vec<_> =
            std::env::vars_os().filter(|(name, _)| is_passed(&name.to_string_lossy())).collect();
        let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let files: Vec<PathBuf> = match &self.kubeconfig {
            Some(file) => vec![file.clone()],
            None => std::env::split_paths(&listed).collect(),
        };
        let files = files.into_iter().filter_map(|file| std::path::absolute(file).ok());
        variables.push(("KUBECONFIG".into(), std::env::join_paths(files).unwrap_or(listed)));
        variables
    }

    /// The objects and hooks in what Helm printed, as `helm template` gives them.
    pub(super) fn documents(&self, output: String) -> Result<String, ProgramError> {
        if self.is_later_upgrade {
            return Ok(output);
        }
        let release: Value = serde_json::from_str(&output)
            .map_err(|_| ProgramError::Stopped("printed no release".into()))?;
        let hooks = release["hooks"].items().iter().map(|hook| {
            format!("\n---\n# Source: {}\n{}\n", hook["path"].text(), hook["manifest"].text())
        });
        Ok(release["manifest"].text().to_owned() + &hooks.collect::<String>())
    }
}
