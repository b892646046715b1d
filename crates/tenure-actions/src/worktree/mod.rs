//! Edits to files, held in memory until their step runs.

mod checkout;
mod declaration;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};
use similar::{ChangeTag, TextDiff};
use tenure_files::{FileError, MAX_SOURCE_BYTES, read_text, relative, write_atomically};
use tenure_manifest::yaml::{self, Edit};
use tenure_model::{Location, words};

use self::checkout::Checkout;
pub(crate) use self::declaration::written_application;
use crate::{Backup, Step, progress, refuse, stop_short};

const BOM: &str = "\u{feff}";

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
    pub fn steps<'a>(self, push: bool) -> Result<Vec<Step<'a>>> {
        let checkouts = Rc::new(self.checkouts()?);
        if push {
            self.require_pushable(&checkouts)?;
        }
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
        Ok(Vec::from_iter(
            (!self.is_empty()).then(|| self.write_step()).into_iter().chain([publish]),
        ))
    }

    /// The step that writes the files and does no more.
    pub fn write_step<'a>(self) -> Step<'a> {
        let details: Vec<String> =
            self.changed().map(|(path, _)| self.files[path].summary(path)).collect();
        let edits = Rc::new(self);
        let written = edits.clone();
        Step::new(
            format!("Edit {}", words::count(details.len(), "file")),
            move || written.is_written(),
            move || edits.write_all(),
        )
        .details(details)
    }

    fn change(&mut self, path: &Path) -> Result<&mut Change> {
        let path = real_path(path)?;
        let before = if self.files.contains_key(&path) { None } else { on_disk(&path)? };
        Ok(self.files.entry(path).or_insert_with(|| Change { after: before.clone(), before }))
    }

    fn checkouts(&self) -> Result<Vec<Checkout>> {
        let here = std::env::current_dir()?.canonicalize()?;
        let tops: BTreeSet<&Path> =
            self.files.keys().chain([&here]).filter_map(|path| Checkout::top_of(path)).collect();
        tops.into_iter().map(|top| Checkout::open(top, &self.message)).collect()
    }

    fn require_pushable(&self, checkouts: &[Checkout]) -> Result<()> {
        if let Some((path, _)) = self.changed().find(|(path, _)| Checkout::top_of(path).is_none()) {
            return Err(refuse(
                format!("{} is in no Git checkout", relative(path).display()),
                "leave out --push",
            ));
        }
        for checkout in checkouts {
            let files: Vec<&Path> =
                self.changed().map(|(path, _)| path).filter(|path| checkout.holds(path)).collect();
            if !files.is_empty() || checkout.has_unpublished()? {
                checkout.require_pushable(&files)?;
            }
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
        for (path, after) in self.changed() {
            if let Some(checkout) = checkouts.iter().find(|checkout| checkout.holds(path)) {
                checkout.record(path, after)?;
            }
            store(path, after)
                .with_context(|| format!("cannot write {}", relative(path).display()))?;
        }
        Ok(())
    }
}

impl Change {
    /// Counts and not lines, which may hold Helm values.
    fn summary(&self, path: &Path) -> String {
        let path = relative(path).display().to_string();
        let (Some(before), Some(after)) = (&self.before, &self.after) else {
            return format!("{path} ({})", if self.after.is_some() { "new" } else { "removed" });
        };
        let diff = TextDiff::from_lines(before.as_str(), after.as_str());
        let count = |tag| diff.iter_all_changes().filter(|change| change.tag() == tag).count();
        format!("{path} (+{} -{})", count(ChangeTag::Insert), count(ChangeTag::Delete))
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

fn store(path: &Path, text: Option<&str>) -> Result<()> {
    match (std::fs::read(path).ok(), text) {
        (Some(old), Some(text)) => {
            let mark = if old.starts_with(BOM.as_bytes()) { BOM } else { "" };
            write_atomically(path, format!("{mark}{text}").as_bytes())?;
        }
        (None, Some(text)) => {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            std::fs::write(path, text)?;
        }
        (Some(old), None) => {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let copy = Backup::create(&name, None)?.file(&format!("removed-{name}"), &old)?;
            progress(format!("A copy of {} is in {}", relative(path).display(), copy.display()));
            std::fs::remove_file(path)?;
        }
        (None, None) => {}
    }
    Ok(())
}
