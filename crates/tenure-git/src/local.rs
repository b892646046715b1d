//! A directory on this machine that holds a repository's files.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use tenure_files::read_text;
use tenure_model::repo_url;

use crate::command::{git, output};
use crate::refs::{Refs, find_commit};

/// What a default branch is called when the checkout does not say, the likeliest first.
const USUAL_DEFAULTS: &[&str] = &["main", "master", "trunk"];

/// Where CI systems name the branch that the working tree is about to become.
const TARGET_BRANCH_VARIABLES: &[&str] = &[
    "BITBUCKET_PR_DESTINATION_BRANCH",
    "CI_DEFAULT_BRANCH",
    "CI_MERGE_REQUEST_TARGET_BRANCH_NAME",
    "GITHUB_BASE_REF",
];

const MAX_POINTER_BYTES: u64 = 4096;

#[derive(Debug)]
pub(crate) struct Local {
    pub(crate) top: PathBuf,
    /// `None` for a plain directory.
    pub(crate) git_dir: Option<PathBuf>,
    /// Each remote's name and normalized URL.
    remotes: OnceLock<Vec<(String, String)>>,
    refs: OnceLock<Refs>,
}

impl Local {
    /// The checkout, bare repository or plain directory whose top is `top`.
    pub(crate) fn at(top: &Path) -> Self {
        let dot_git = top.join(".git");
        let linked = pointer(&dot_git, "gitdir:").map(|dir| top.join(dir));
        let candidates = linked.into_iter().chain([dot_git, top.to_owned()]);
        let git_dir = candidates.into_iter().find(|dir| {
            dir.join("HEAD").is_file()
                && ["objects", "commondir"].iter().any(|name| dir.join(name).exists())
        });
        Self { top: top.to_owned(), git_dir, remotes: OnceLock::new(), refs: OnceLock::new() }
    }

    /// The checkout that `path` lies in.
    pub(crate) fn around(path: &Path) -> Option<Self> {
        path.ancestors().find(|dir| dir.join(".git").exists()).map(Self::at)
    }

    /// The name of the remote that has this normalized URL.
    pub(crate) fn remote_for(&self, url: &str) -> Option<&str> {
        let remotes = self.remotes.get_or_init(|| self.read_remotes().unwrap_or_default());
        let named = remotes.iter().find(|(_, known)| known == url).map(|(name, _)| name.as_str());
        named.or((repo_url::normalize(&self.top.to_string_lossy()) == url).then_some("origin"))
    }

    fn read_remotes(&self) -> Option<Vec<(String, String)>> {
        let query = ["config", "--local", "--null", "--get-regexp", r"^remote\..*\.(push)?url$"];
        let listing = output(git(self.git_dir.as_ref()?).args(query)).ok()?;
        let remotes = listing.split('\0').filter_map(|entry| {
            let (key, url) = entry.split_once('\n')?;
            let (name, _) = key.strip_prefix("remote.")?.rsplit_once('.')?;
            Some((name.to_owned(), repo_url::normalize(url)))
        });
        Some(remotes.collect())
    }

    /// Whether the working tree stands for `revision`: it is that branch, or will be merged into it.
    pub(crate) fn is_working_tree(&self, remote: &str, revision: &str) -> bool {
        let Some(git_dir) = &self.git_dir else { return true };
        if *git_dir == self.top {
            return false;
        }
        let is_current =
            || pointer(&git_dir.join("HEAD"), "ref: refs/heads/").is_some_and(|b| b == revision);
        let is_target = |name| std::env::var(name).is_ok_and(|branch| branch == revision);
        revision == "HEAD"
            || is_current()
            || TARGET_BRANCH_VARIABLES.iter().any(is_target)
            || self.is_default_branch(git_dir, remote, revision)
    }

    fn is_default_branch(&self, git_dir: &Path, remote: &str, branch: &str) -> bool {
        let shared = git_dir.join(pointer(&git_dir.join("commondir"), "").unwrap_or_default());
        let remote_refs = format!("refs/remotes/{remote}/");
        let head = shared.join(&remote_refs).join("HEAD");
        if let Some(default) = pointer(&head, &format!("ref: {remote_refs}")) {
            return default == branch;
        }
        // A CI checkout of one commit has none of the usual names, and then any of them will do.
        let exists = |name: &&&str| self.refs(git_dir).branch(remote, name).is_some();
        USUAL_DEFAULTS.contains(&branch)
            && USUAL_DEFAULTS.iter().find(exists).is_none_or(|default| *default == branch)
    }

    pub(crate) fn commit(&self, remote: &str, revision: &str) -> Option<String> {
        let git_dir = self.git_dir.as_ref()?;
        let named = self.refs(git_dir).resolve(remote, revision);
        named.map(str::to_owned).or_else(|| find_commit(git_dir, revision))
    }

    fn refs(&self, git_dir: &Path) -> &Refs {
        self.refs.get_or_init(|| {
            // It fails when there is no ref at all.
            let listing = output(git(git_dir).args(["show-ref", "--head", "--dereference"]));
            Refs::parse(&listing.unwrap_or_default())
        })
    }
}

/// What one of Git's one-line files says after `prefix`.
fn pointer(file: &Path, prefix: &str) -> Option<String> {
    Some(read_text(file, MAX_POINTER_BYTES).ok()?.strip_prefix(prefix)?.trim().to_owned())
}
