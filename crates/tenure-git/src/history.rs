//! The commit that a change starts from.

use std::path::{Path, PathBuf};

use tenure_files::relative;

use crate::command::{CommandError, git, output};
use crate::export::export;
use crate::local::Local;

/// Where the history of a checkout's `HEAD` meets that of another revision.
#[derive(Debug)]
pub struct MergeBase {
    /// The top of the checkout.
    pub top: PathBuf,
    pub commit: String,
    git_dir: PathBuf,
}

/// What a working tree holds that no commit of it does, relative to its top.
#[derive(Debug, Default)]
pub struct Untracked {
    /// Files that could be added, and checkouts within this one.
    pub new: Vec<PathBuf>,
    pub ignored: Vec<PathBuf>,
    pub submodules: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum HistoryError {
    #[error("{} is not in a Git checkout", relative(.0).display())]
    NoCheckout(PathBuf),
    #[error("the checkout has no revision {0}; correct the name, or run `git fetch`")]
    NoRevision(String),
    #[error(
        "the clone is shallow and lacks the commit where this change left {0}; run `git fetch \
         --unshallow` (on GitHub, check out with `fetch-depth: 0`; on GitLab, set `GIT_DEPTH: 0`)"
    )]
    Shallow(String),
    #[error("HEAD and {0} have no commit in common")]
    Unrelated(String),
    #[error("the checkout's history is unreadable: {0}")]
    Unreadable(String),
}

impl From<CommandError> for HistoryError {
    fn from(failure: CommandError) -> Self {
        Self::Unreadable(failure.to_string())
    }
}

impl MergeBase {
    /// For the checkout around the canonical `path`. A branch that is only `origin`'s will do.
    pub fn find(path: &Path, revision: &str) -> Result<Self, HistoryError> {
        let checkout = Local::around(path).and_then(|local| Some((local.git_dir?, local.top)));
        let (git_dir, top) = checkout.ok_or_else(|| HistoryError::NoCheckout(path.into()))?;
        let ask = |arguments: &[&str]| {
            output(git(&git_dir).args(arguments)).map(|answer| answer.trim().to_owned())
        };
        let is_shallow = ask(&["rev-parse", "--is-shallow-repository"])? == "true";
        let missing = |otherwise: fn(String) -> HistoryError| {
            (if is_shallow { HistoryError::Shallow } else { otherwise })(revision.to_owned())
        };
        let target = ["", "origin/"].into_iter().find_map(|remote| {
            let name = format!("{remote}{revision}^{{commit}}");
            ask(&["rev-parse", "--verify", "--end-of-options", &name]).ok()
        });
        let target = target.ok_or_else(|| missing(HistoryError::NoRevision))?;
        let commit =
            ask(&["merge-base", "HEAD", &target]).map_err(|_| missing(HistoryError::Unrelated))?;
        Ok(Self { top, commit, git_dir })
    }

    /// Makes the directory `to` a checkout of the commit that holds only `subtrees`.
    pub fn export(&self, subtrees: &[PathBuf], to: &Path) -> Result<(), HistoryError> {
        export(&self.git_dir, &self.commit, subtrees, to)?;
        Ok(share_history(&self.top, to).map_err(CommandError::Io)?)
    }

    pub fn untracked(&self, subtrees: &[PathBuf]) -> Result<Untracked, HistoryError> {
        let list = |options: &[&str]| {
            let mut command = git(&self.git_dir);
            command.current_dir(&self.top).env("GIT_WORK_TREE", &self.top);
            command.args(["ls-files", "-z"]).args(options).arg("--");
            output(command.args(subtrees.iter().map(|subtree| Path::new(".").join(subtree))))
        };
        let paths = |listing: String| listing.split_terminator('\0').map(PathBuf::from).collect();
        let submodule = |line: &str| Some(line.strip_prefix("160000 ")?.split_once('\t')?.1.into());
        Ok(Untracked {
            new: paths(list(&["--others", "--exclude-standard"])?),
            ignored: paths(list(&["--others", "--exclude-standard", "--ignored"])?),
            submodules: list(&["--stage"])?.split('\0').filter_map(submodule).collect(),
        })
    }
}

/// Gives a copy of a checkout the remotes and revisions of the original.
pub fn share_history(checkout: &Path, copy: &Path) -> std::io::Result<()> {
    let Some(git_dir) = Local::at(checkout).git_dir else { return Ok(()) };
    std::fs::write(copy.join(".git"), format!("gitdir: {}\n", git_dir.display()))
}
