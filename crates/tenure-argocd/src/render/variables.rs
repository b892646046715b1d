//! The build variables, such as `$ARGOCD_APP_NAME`, that Argo CD fills in.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;
use tenure_manifest::scalar_text;
use tenure_model::{Json, repo_url, unknown};

use super::Source;

/// What Go's `os.Expand` takes for a variable.
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$(?:\{([^}]*)\}|([*#$@!?0-9-]|[A-Za-z0-9_]+))").expect("a valid expression")
});

impl Source<'_> {
    /// Fills in variables. `$$` is a dollar sign, and a name that Argo CD does not set is empty.
    pub(super) fn expand(&self, text: &str) -> String {
        if !text.contains('$') {
            return text.to_owned();
        }
        let value = |found: &Captures| self.variable(found.extract::<1>().1[0]);
        VARIABLE.replace_all(text, value).into_owned()
    }

    /// Fills in variables in every string of a list or map.
    pub(super) fn expand_all(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.expand(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.expand_all(item)),
            Value::Object(map) => map.values_mut().for_each(|item| self.expand_all(item)),
            _ => {}
        }
    }

    fn variable(&self, name: &str) -> String {
        let commit = |length| match &self.commit {
            Some(commit) => commit.chars().take(length).collect(),
            None => unknown::stand_in(name),
        };
        match name {
            "$" => name.to_owned(),
            "ARGOCD_APP_NAME" => self.application.instance_name(self.context.settings),
            "ARGOCD_APP_NAMESPACE" => self.destination.namespace.clone(),
            "ARGOCD_APP_PROJECT_NAME" => self.application.project().to_owned(),
            "ARGOCD_APP_REVISION" => commit(usize::MAX),
            "ARGOCD_APP_REVISION_SHORT" => commit(7),
            "ARGOCD_APP_REVISION_SHORT_8" => commit(8),
            "ARGOCD_APP_SOURCE_REPO_URL" => {
                repo_url::without_credentials(self.spec["repoURL"].text())
            }
            "ARGOCD_APP_SOURCE_PATH" => self.spec["path"].text().to_owned(),
            "ARGOCD_APP_SOURCE_TARGET_REVISION" => scalar_text(&self.spec["targetRevision"]),
            _ => String::new(),
        }
    }
}
