//! Edits to files, held in memory until their step runs.

mod checkout;
mod declaration;
mod diff;
mod store;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use tenure_files::{FileError, MAX_SOURCE_BYTES, read_text, relative};
use tenure_git::WorkTree;
use tenure_manifest::yaml::{self, Edit};
use tenure_model::config::FILE_NAME;
use tenure_model::{Location, words};

use self::checkout::Checkout;
pub(crate) use self::declaration::written_application;
use crate::harm::Publishing;
use crate::{Step, refuse, stop_short};

/// The edits of one commit.
#[derive(Clone)]
pub struct Edits {
    message: String,
    files: BTreeMap<PathBuf, Change>,
}

/// `None` is a file that does not exist.
#[derive(Clone)]
struct Change {
    before: Option<String>,
    after: Option<String>,
    is_copied: bool,
}

impl Edits {
    /// `message` is the commit's subject. It must be the same on every run of one command, since
    /// that is how a later run knows the edits of an earlier one for its own.
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), files: BTreeMap::new() }
    }

    /// A file's text with the edits so far.
    pub fn text(&mut self, path: &Path) -> Result<Option<String>> {
        Ok(self.change(path)?.after.clone())
    }

    pub fn write(&mut self, path: &Path, text: impl Into<String>) -> Result<()> {
        self.change(path)?.after = Some(text.into());
        Ok(())
    }

    pub fn remove(&mut self, path: &Path) -> Result<()> {
        self.change(path)?.after = None;
        Ok(())
    }

    /// Says that all which is new in a file is in this repository already, or is tenure's own. Only
    /// such a file may gain what looks like a secret, and the plan leaves its values out.
    pub fn mark_as_copied(&mut self, path: &Path) -> Result<()> {
        self.change(path)?.is_copied = true;
        Ok(())
    }

    /// No edits yet, of the files as these edits leave them.
    pub fn followed_by(&self, message: impl Into<String>) -> Self {
        let made = |Change { after, .. }: &Change| Change {
            before: after.clone(),
            after: after.clone(),
            is_copied: false,
        };
        let files = self.files.iter().map(|(path, change)| (path.clone(), made(change)));
        Self { message: message.into(), files: files.collect() }
    }

    /// The edits as a plan shows them. Every edit passes through here, and is refused if it would
    /// bring a secret into Git.
    pub fn diff(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for (path, _) in self.changed() {
            let Change { before, after, is_copied } = &self.files[path];
            let [old, new] = [before, after].map(|text| text.as_deref().unwrap_or_default());
            let path = relative(path).display().to_string();
            let secrets = if *is_copied { BTreeSet::new() } else { diff::new_secrets(old, new) };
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
                lines.extend(diff::lines(old, new, *is_copied).iter().map(|it| format!("  {it}")));
            }
        }
        Ok(lines)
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
        self.write(&location.file, yaml::edit(&text, location.line, edits).with_context(cannot)?)
    }

    /// Each file that changes, with its new text.
    pub fn changed(&self) -> impl Iterator<Item = (&Path, Option<&str>)> {
        let changed = self.files.iter().filter(|(_, change)| change.before != change.after);
        changed.map(|(path, change)| (path.as_path(), change.after.as_deref()))
    }

    pub fn is_empty(&self) -> bool {
        self.changed().next().is_none()
    }

    /// The step that writes the files, then one that commits and pushes them or, without `push`,
    /// stops until somebody has committed them. Add these even when there are no edits left to
    /// make: an earlier run's may be unpublished. That they are merged is for the caller to observe.
    pub fn steps<'a>(self, publishing: &Publishing<'_>) -> Result<Vec<Step<'a>>> {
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

    fn change(&mut self, path: &Path) -> Result<&mut Change> {
        let path = real_path(path)?;
        let before = if self.files.contains_key(&path) { None } else { on_disk(&path)? };
        Ok(self.files.entry(path).or_insert_with(|| Change {
            after: before.clone(),
            before,
            is_copied: false,
        }))
    }

    fn checkouts(&self) -> Result<Vec<Checkout>> {
        let here = std::env::current_dir()?.canonicalize()?;
        let tops: BTreeSet<WorkTree> =
            self.files.keys().chain([&here]).filter_map(|path| WorkTree::around(path)).collect();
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
            .try_fold(true, |all, (path, after)| Ok(all && on_disk(path)?.as_deref() == after))
    }

    fn write_all(&self) -> Result<()> {
        let checkouts = self.checkouts()?;
        for (path, after) in self.changed() {
            let now = on_disk(path)?;
            if now != self.files[path].before && now.as_deref() != after {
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
            let shrinks = length(*after) < length(self.files[*path].before.as_deref());
            (shrinks, path.ends_with(FILE_NAME) == shrinks)
        });
        store::store(&files)
    }
}

/// The path with links resolved, as far as it exists.
fn real_path(path: &Path) -> Result<PathBuf> {
    let path = std::path::absolute(path)?;
    let real = path.ancestors().find_map(|dir| {
        let rest = path.strip_prefix(dir).ok()?.components();
        Some(rest.fold(dir.canonicalize().ok()?, |real, part| real.join(part)))
    });
    Ok(real.unwrap_or(path))
}

fn on_disk(path: &Path) -> Result<Option<String>> {
    match read_text(path, MAX_SOURCE_BYTES) {
        Ok(text) => Ok(Some(text)),
        Err(FileError::Missing) => Ok(None),
        Err(error) => bail!("cannot read {}: {error}", relative(path).display()),
    }
}
