//! Commits and pushes one command's edits with the user's own Git: their hooks, keys and identity.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tenure_files::{relative, text_on_disk, write_atomically};
use tenure_git::WorkTree;
use tenure_model::words;

use crate::{private, refuse, stop_short};

/// The edits that are made and not yet committed.
#[derive(Default, Deserialize, Serialize)]
struct Journal {
    /// The commit on which they were made.
    base: String,
    /// For each file, the fingerprint of what was written. `None` when the file held somebody
    /// else's uncommitted work too.
    files: BTreeMap<PathBuf, Option<String>>,
}

pub(super) struct Checkout {
    pub(super) tree: WorkTree,
    message: String,
    /// In Git's own directory, so that an interrupted run's edits are not taken for the user's.
    journal: PathBuf,
}

impl Checkout {
    pub(super) fn open(tree: &WorkTree, message: &str) -> Result<Self> {
        let git_dir = tree.run_on(&["rev-parse", "--absolute-git-dir"], &[])?;
        let name = format!("tenure-edits-{}.json", &private::fingerprint(message.as_bytes())[..16]);
        let journal = Path::new(&git_dir).join(name);
        Ok(Self { tree: tree.clone(), message: message.to_owned(), journal })
    }

    /// Notes the edits that are about to be made.
    pub(super) fn record<'e>(
        &self,
        edits: impl Iterator<Item = (&'e Path, Option<&'e str>)>,
    ) -> Result<()> {
        let mut journal = self.read_journal();
        for (path, text) in edits {
            let only_ours = !self.has_foreign_edits(path, &journal)?;
            journal.files.insert(path.to_owned(), only_ours.then(|| fingerprint(text)));
        }
        self.write_journal(journal)
    }

    pub(super) fn take_over(&self, other: &Self) -> Result<()> {
        // Under a commit of the user's it has to stay, and the caller commits its reverse.
        while other.unpushed().first() == Some(&other.message) {
            self.tree.run_on(&["reset", "--quiet", "--soft", "HEAD~"], &[])?;
        }
        let files = other.read_journal().files;
        if files.is_empty() {
            return Ok(());
        }
        self.tree.run_on(
            &["reset", "--quiet", "--"],
            &files.keys().map(PathBuf::as_path).collect::<Vec<_>>(),
        )?;
        let mut journal = self.read_journal();
        journal.files.extend(files);
        self.write_journal(journal)?;
        Ok(std::fs::remove_file(&other.journal)?)
    }

    pub(super) fn has_unpublished(&self) -> Result<bool> {
        Ok(!self.uncommitted()?.is_empty() || self.unpushed().contains(&self.message))
    }

    pub(super) fn require_pushable(&self, files: &[&Path]) -> Result<()> {
        let journal = self.read_journal();
        for path in files.iter().copied().chain(journal.files.keys().map(PathBuf::as_path)) {
            if self.has_foreign_edits(path, &journal)? {
                return Err(refuse(
                    format!(
                        "{} is already modified, and --push commits only tenure's own edits",
                        relative(path).display()
                    ),
                    "commit or stash your changes, or leave out --push",
                ));
            }
        }
        self.upstream()?;
        let others: Vec<String> =
            self.unpushed().into_iter().filter(|subject| *subject != self.message).collect();
        match others.len() {
            0 => Ok(()),
            count => Err(refuse(
                format!("a push would also publish {} of yours", words::count(count, "commit")),
                "push or move those first, or leave out --push",
            )),
        }
    }

    pub(super) fn publish(&self) -> Result<()> {
        if !self.has_unpublished()? {
            return Ok(());
        }
        self.require_pushable(&[])?;
        let files = self.uncommitted()?;
        let files: Vec<&Path> = files.iter().map(PathBuf::as_path).collect();
        let present: Vec<&Path> = files.iter().copied().filter(|file| file.exists()).collect();
        if !present.is_empty() {
            self.tree.run_on(&["add", "--"], &present)?;
        }
        if !files.is_empty() {
            self.tree.run_on(
                &["commit", "--quiet", "--only", "--message", &self.message, "--"],
                &files,
            )?;
        }
        let (remote, branch) = self.upstream()?;
        self.tree.run_on(&["push", "--quiet", "--no-follow-tags", "--", &remote, &format!("HEAD:{branch}")], &[]).map_err(|error| {
            stop_short(
                format!("the edits are committed, but {error}"),
                "run `git pull --rebase` if the branch has moved, or open a pull request; then run the same command again",
            )
        })?;
        // A journal that stays behind lists only files that are committed.
        let _ = std::fs::remove_file(&self.journal);
        Ok(())
    }

    /// Without the files that somebody has committed and then changed again: a journal outlives
    /// edits that are merged by pull request, and must not claim later ones.
    fn read_journal(&self) -> Journal {
        let text = std::fs::read(&self.journal).unwrap_or_default();
        let mut journal: Journal = serde_json::from_slice(&text).unwrap_or_default();
        let since = format!("{}..HEAD", journal.base);
        journal.files.retain(|path, written| {
            text_on_disk(path).is_ok_and(|now| *written == Some(fingerprint(now.as_deref())))
                || self
                    .tree
                    .run_on(&["rev-list", "-1", &since, "--"], &[path])
                    .is_ok_and(|it| it.is_empty())
        });
        journal
    }

    fn write_journal(&self, journal: Journal) -> Result<()> {
        if journal.files.is_empty() {
            return Ok(());
        }
        let base = self
            .tree
            .run_on(&["rev-parse", "--verify", "--quiet", "HEAD"], &[])
            .unwrap_or_default();
        let text = serde_json::to_vec(&Journal { base, ..journal })?;
        write_atomically(&self.journal, &text)
            .with_context(|| format!("cannot write {}", relative(&self.journal).display()))
    }

    fn is_modified(&self, path: &Path) -> Result<bool> {
        Ok(!self
            .tree
            .run_on(&["status", "--porcelain", "--untracked-files=all", "--"], &[path])?
            .is_empty())
    }

    fn has_foreign_edits(&self, path: &Path, journal: &Journal) -> Result<bool> {
        let ours = Some(fingerprint(text_on_disk(path)?.as_deref()));
        Ok(journal.files.get(path) != Some(&ours) && self.is_modified(path)?)
    }

    fn uncommitted(&self) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for path in self.read_journal().files.into_keys() {
            if self.is_modified(&path)? {
                files.push(path);
            }
        }
        Ok(files)
    }

    /// The subjects of the commits that the upstream branch lacks; none if there is no such branch.
    fn unpushed(&self) -> Vec<String> {
        let log = self
            .tree
            .run_on(&["log", "--no-show-signature", "--format=%s", "@{upstream}..HEAD"], &[]);
        log.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn upstream(&self) -> Result<(String, String)> {
        let branch = self
            .tree
            .run_on(&["symbolic-ref", "--quiet", "--short", "HEAD"], &[])
            .unwrap_or_default();
        let setting = |key| {
            self.tree.run_on(&["config", "--get", &format!("branch.{branch}.{key}")], &[]).ok()
        };
        // A branch made from origin/main tracks it, and a push there would skip its review.
        let own = setting("merge").filter(|merge| *merge == format!("refs/heads/{branch}"));
        setting("remote").zip(own).ok_or_else(|| {
            refuse(
                format!(
                    "the checkout at {} is not on a branch with an upstream of the same name",
                    relative(&self.tree.top).display()
                ),
                "switch to the branch that Argo CD follows, or leave out --push",
            )
        })
    }
}

fn fingerprint(text: Option<&str>) -> String {
    text.map_or_else(|| "removed".into(), |text| private::fingerprint(text.as_bytes()))
}
