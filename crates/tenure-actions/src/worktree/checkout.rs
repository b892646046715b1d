//! Commits and pushes one command's edits with the user's own Git: their hooks, keys and identity.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use tenure_files::{relative, write_atomically};
use tenure_model::words;

use super::on_disk;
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
    top: PathBuf,
    message: String,
    /// In Git's own directory, so that an interrupted run's edits are not taken for the user's.
    journal: PathBuf,
}

impl Checkout {
    pub(super) fn top_of(path: &Path) -> Option<&Path> {
        path.ancestors().find(|dir| dir.join(".git").exists())
    }

    pub(super) fn open(top: &Path, message: &str) -> Result<Self> {
        let mut checkout =
            Self { top: top.to_owned(), message: message.to_owned(), journal: PathBuf::new() };
        let git_dir = checkout.git(&["rev-parse", "--absolute-git-dir"], &[])?;
        let name = format!("tenure-edits-{}.json", &private::fingerprint(message.as_bytes())[..16]);
        checkout.journal = Path::new(&git_dir).join(name);
        Ok(checkout)
    }

    pub(super) fn top(&self) -> &Path {
        &self.top
    }

    pub(super) fn holds(&self, path: &Path) -> bool {
        Self::top_of(path) == Some(&self.top)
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
            self.git(&["reset", "--quiet", "--soft", "HEAD~"], &[])?;
        }
        let files = other.read_journal().files;
        if files.is_empty() {
            return Ok(());
        }
        self.git(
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
            self.git(&["add", "--"], &present)?;
        }
        if !files.is_empty() {
            self.git(&["commit", "--quiet", "--only", "--message", &self.message, "--"], &files)?;
        }
        let (remote, branch) = self.upstream()?;
        self.git(&["push", "--quiet", "--no-follow-tags", "--", &remote, &format!("HEAD:{branch}")], &[]).map_err(|error| {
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
            on_disk(path).is_ok_and(|now| *written == Some(fingerprint(now.as_deref())))
                || self
                    .git(&["rev-list", "-1", &since, "--"], &[path])
                    .is_ok_and(|it| it.is_empty())
        });
        journal
    }

    fn write_journal(&self, journal: Journal) -> Result<()> {
        if journal.files.is_empty() {
            return Ok(());
        }
        let base = self.git(&["rev-parse", "--verify", "--quiet", "HEAD"], &[]).unwrap_or_default();
        let text = serde_json::to_vec(&Journal { base, ..journal })?;
        write_atomically(&self.journal, &text)
            .with_context(|| format!("cannot write {}", relative(&self.journal).display()))
    }

    fn is_modified(&self, path: &Path) -> Result<bool> {
        Ok(!self
            .git(&["status", "--porcelain", "--untracked-files=all", "--"], &[path])?
            .is_empty())
    }

    fn has_foreign_edits(&self, path: &Path, journal: &Journal) -> Result<bool> {
        let ours = Some(fingerprint(on_disk(path)?.as_deref()));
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
        let log =
            self.git(&["log", "--no-show-signature", "--format=%s", "@{upstream}..HEAD"], &[]);
        log.unwrap_or_default().lines().map(str::to_owned).collect()
    }

    fn upstream(&self) -> Result<(String, String)> {
        let branch =
            self.git(&["symbolic-ref", "--quiet", "--short", "HEAD"], &[]).unwrap_or_default();
        let setting =
            |key| self.git(&["config", "--get", &format!("branch.{branch}.{key}")], &[]).ok();
        // A branch made from origin/main tracks it, and a push there would skip its review.
        let own = setting("merge").filter(|merge| *merge == format!("refs/heads/{branch}"));
        setting("remote").zip(own).ok_or_else(|| {
            refuse(
                format!(
                    "the checkout at {} is not on a branch with an upstream of the same name",
                    relative(&self.top).display()
                ),
                "switch to the branch that Argo CD follows, or leave out --push",
            )
        })
    }

    fn git(&self, words: &[&str], paths: &[&Path]) -> Result<String> {
        let arguments =
            words.iter().map(OsStr::new).chain(paths.iter().map(|path| path.as_os_str()));
        let mut command = Command::new("git");
        command
            .current_dir(&self.top)
            .args(["--literal-pathspecs", "--no-optional-locks"])
            .args(arguments);
        let output = command.output().context("cannot run git; is it installed?")?;
        let said = String::from_utf8_lossy(&output.stderr);
        let said: Vec<&str> = said
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("hint:"))
            .take(4)
            .collect();
        ensure!(output.status.success(), "`git {}` failed: {}", words[0], said.join(" "));
        Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
    }
}

/// Every line that a file has ever had in its checkout's history.
pub(crate) fn history_of(file: &Path) -> Result<String> {
    let Some(top) = Checkout::top_of(file) else { return Ok(String::new()) };
    let log = ["log", "--follow", "--patch", "--format=", "--no-color", "--no-ext-diff", "--"];
    Checkout::open(top, "")?.git(&log, &[file])
}

fn fingerprint(text: Option<&str>) -> String {
    text.map_or_else(|| "removed".into(), |text| private::fingerprint(text.as_bytes()))
}
