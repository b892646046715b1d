//! Edits to files, held in memory until their step runs.

mod checkout;
mod declaration;
mod diff;
mod store;

use std::collections::BTreeSet;
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result};
use tenure_files::{Overlay, real_path, relative, shown, text_on_disk};
use tenure_git::WorkTree;
use tenure_manifest::yaml::{self, Edit};
use tenure_model::config::FILE_NAME;
use tenure_model::{Location, secret, words};

use self::checkout::Checkout;
use crate::harm::{Harms, Publishing};
use crate::{Step, refuse, stop_short};

pub use self::declaration::written_application;

/// The edits of one commit.
#[derive(Clone)]
pub struct Edits {
    message: String,
    files: Overlay,
    copied: BTreeSet<PathBuf>,
}

impl Deref for Edits {
    type Target = Overlay;

    fn deref(&self) -> &Overlay {
        &self.files
    }
}

impl DerefMut for Edits {
    fn deref_mut(&mut self) -> &mut Overlay {
        &mut self.files
    }
}

impl Edits {
    /// `message` is the commit's subject. It must be the same on every run of one command, since
    /// that is how a later run knows the edits of an earlier one for its own.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), files: Overlay::default(), copied: BTreeSet::new() }
    }

    /// Says that all which is new in a file is in this repository already, or is tenure's own. Only
    /// such a file may gain what looks like a secret, and the plan leaves its values out.
    pub fn mark_as_copied(&mut self, path: &Path) {
        self.copied.insert(real_path(path));
    }

    /// No edits yet, of the files as these edits leave them.
    pub fn followed_by(&self, message: impl Into<String>) -> Self {
        Self { files: self.files.as_written(), ..Self::new(message) }
    }

    /// The edits as a plan shows them. Every edit passes through here, and is refused if it would
    /// bring a secret into Git.
    pub fn diff(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for (path, after) in self.changed() {
            let (before, is_copied) = (self.before(path), self.copied.contains(path));
            let [old, new] = [before, after].map(Option::unwrap_or_default);
            let path = shown(path);
            let secrets = if is_copied { BTreeSet::new() } else { diff::new_secrets(old, new) };
            if !secrets.is_empty() {
                return Err(refuse(
                    format!(
                        "a secret would be written into Git, at line {} of {path}",
                        words::list(secrets, 5)
                    ),
                    "supply it from outside Git, as through an existing Secret; or make that edit yourself",
                ));
            }
            lines.push(match (before, after) {
                (None, _) => format!("{path} (new)"),
                (_, None) => format!("{path} (removed)"),
                _ => path,
            });
            if after.is_some() {
                lines.extend(diff::lines(old, new, is_copied).iter().map(|it| format!("  {it}")));
            }
        }
        Ok(lines)
    }

    /// Refuses a word that looks like a generated password and is new to Git, unless it is accepted.
    pub fn require_public(&self, accepted: &[String]) -> Result<()> {
        let mut harms = Harms::default();
        for (path, after) in self.changed().filter(|(path, _)| !self.copied.contains(*path)) {
            let text = after.unwrap_or_default();
            let mut new = secret::random_words(text);
            new.retain(|at| self.before(path).is_none_or(|old| !old.contains(&text[at.clone()])));
            if let Some(git) = WorkTree::around(path).filter(|_| !new.is_empty()) {
                let words: Vec<_> = new.iter().map(|at| &text[at.clone()]).collect();
                let committed = git.committed_among(&words)?;
                new.retain(|at| committed.iter().all(|it| *it != text[at.clone()]));
            }
            if new.is_empty() {
                continue;
            }
            let hidden = diff::without_secrets(text);
            let lines = new.iter().map(|at| hidden[text[..at.start].matches('\n').count()].trim());
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            harms.add(
                format!("public:{name}"),
                words::list(lines.map(|it| format!("{it:.100}")), 5),
            );
        }
        let why = "what looks like a generated password would be written into Git";
        harms.settle(accepted, why, "if it is one, supply it from a Secret").map(drop)
    }

    /// Whether a stopped run left edits with this message uncommitted or unpushed.
    pub fn is_unpublished(&self) -> Result<bool> {
        self.checkouts()?.iter().try_fold(false, |any, it| Ok(any || it.has_unpublished()?))
    }

    /// Makes the unpublished edits of another message, in the checkouts of `paths`, a part of these.
    /// Its commit, if that was never pushed, is taken off the branch, or the user's next push would
    /// publish it.
    pub fn take_over(&self, message: &str, paths: &[PathBuf]) -> Result<()> {
        let tops: BTreeSet<WorkTree> = paths.iter().filter_map(|it| WorkTree::around(it)).collect();
        tops.iter().try_for_each(|top| {
            Checkout::open(top, &self.message)?.take_over(&Checkout::open(top, message)?)
        })
    }

    /// Edits the YAML document at a location. Lines shift, so within one file go from the last up.
    pub fn yaml(&mut self, location: &Location, edits: &[Edit]) -> Result<()> {
        let cannot = || format!("cannot edit {}", relative(&location.file).display());
        let text = self.text(&location.file)?.with_context(cannot)?;
        Ok(self
            .write(&location.file, yaml::edit(&text, location.line, edits).with_context(cannot)?)?)
    }

    /// The step that writes the files, then one that commits and pushes them or, without `push`,
    /// stops until somebody has committed them. Add these even when there are no edits left to
    /// make: an earlier run's may be unpublished. That they are merged is for the caller to observe.
    pub fn steps<'a>(self, publishing: &Publishing<'_>) -> Result<Vec<Step<'a>>> {
        // A certain secret is refused as such.
        self.diff()?;
        self.require_public(publishing.accepted)?;
        let (checkouts, push) = (Rc::new(self.checkouts()?), publishing.push);
        let due = self.due(&checkouts)?;
        if push {
            self.require_pushable(&due)?;
        }
        let tops: Vec<&Path> = due.iter().map(|it| it.tree.top.as_path()).collect();
        let (warnings, backup) = publishing.judge(&tops)?;
        let (looked_at, message) = (checkouts.clone(), self.message.clone());
        let edits = Rc::new(self.clone());
        let is_done = move || {
            let pending = looked_at.iter().map(|checkout| checkout.has_unpublished());
            Ok(edits.is_written()? && !pending.collect::<Result<Vec<_>>>()?.contains(&true))
        };
        let publish = match push {
            true => Step::new(format!("Commit and push \"{message}\""), is_done, move || {
                checkouts.iter().try_for_each(Checkout::publish)
            }),
            false => Step::new("Stop until the edits are merged", is_done, || {
                Err(stop_short(
                    "the edits are in the working tree and have to be merged",
                    "commit and merge them, then run the same command again; or add --push",
                ))
            }),
        };
        let write = (!self.is_empty()).then(|| self.write_step()).transpose()?;
        Ok(backup.into_iter().chain(write).chain([publish.details(warnings)]).collect())
    }

    /// The step that writes the files and does no more.
    pub fn write_step<'a>(self) -> Result<Step<'a>> {
        let description = format!("Edit {}", words::count(self.changed().count(), "file"));
        let (details, edits) = (self.diff()?, Rc::new(self));
        let written = edits.clone();
        Ok(Step::new(description, move || written.is_written(), move || edits.write_all())
            .details(details))
    }

    fn checkouts(&self) -> Result<Vec<Checkout>> {
        let here = std::env::current_dir()?.canonicalize()?;
        let tops: BTreeSet<WorkTree> =
            self.paths().chain([&*here]).filter_map(WorkTree::around).collect();
        tops.iter().map(|top| Checkout::open(top, &self.message)).collect()
    }

    /// The checkouts that will get a commit.
    fn due<'c>(&self, checkouts: &'c [Checkout]) -> Result<Vec<&'c Checkout>> {
        let mut due = Vec::new();
        for checkout in checkouts {
            if self.changed().any(|(path, _)| checkout.tree.holds(path))
                || checkout.has_unpublished()?
            {
                due.push(checkout);
            }
        }
        Ok(due)
    }

    fn require_pushable(&self, checkouts: &[&Checkout]) -> Result<()> {
        if let Some((path, _)) = self.changed().find(|(path, _)| WorkTree::around(path).is_none()) {
            return Err(refuse(
                format!("{} is in no Git checkout", relative(path).display()),
                "leave out --push",
            ));
        }
        for checkout in checkouts {
            let files: Vec<&Path> = self
                .changed()
                .map(|(path, _)| path)
                .filter(|path| checkout.tree.holds(path))
                .collect();
            checkout.require_pushable(&files)?;
        }
        Ok(())
    }

    fn is_written(&self) -> Result<bool> {
        self.changed()
            .try_fold(true, |all, (path, after)| Ok(all && text_on_disk(path)?.as_deref() == after))
    }

    fn write_all(&self) -> Result<()> {
        let checkouts = self.checkouts()?;
        for (path, after) in self.changed() {
            let now = text_on_disk(path)?;
            if now.as_deref() != self.before(path) && now.as_deref() != after {
                return Err(refuse(
                    format!("{} has changed since the plan was made", relative(path).display()),
                    "run the command again",
                ));
            }
        }
        let mut files: Vec<_> = self.changed().collect();
        for checkout in &checkouts {
            checkout.record(files.iter().copied().filter(|(path, _)| checkout.tree.holds(path)))?;
        }
        // For a run that is killed in between: a record of the edits comes before them and goes
        // after them, and what moves is never in neither place.
        files.sort_by_key(|(path, after)| {
            let length = |text: Option<&str>| text.map_or(0, str::len);
            let shrinks = length(*after) < length(self.before(path));
            (shrinks, path.ends_with(FILE_NAME) == shrinks)
        });
        store::store(&files)
    }
}
