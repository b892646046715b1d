//! Turns the [`Fix`]es of findings into edits of the working tree.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tenure_files::{MAX_SOURCE_BYTES, read_text, relative, write_atomically};
use tenure_manifest::yaml::{self, Edit};
use tenure_model::{Finding, Fix, FixEdit, Json};
use tenure_terraform::code::add_ignore_changes;

use crate::Reader;

/// Directories in which tools keep copies, where an edit would be lost.
const COPIES: &[&str] = &[".git", ".terraform", ".terragrunt-cache"];

/// A file's text, byte order mark included, before and after.
#[derive(Clone, Debug)]
pub struct FileEdit {
    pub path: PathBuf,
    pub before: String,
    pub after: String,
}

impl FileEdit {
    /// Replaces the file atomically, unless somebody else has changed it.
    pub fn write(&self) -> Result<()> {
        let shown = relative(&self.path).display().to_string();
        let current = std::fs::read(&self.path).with_context(|| format!("cannot read {shown}"))?;
        ensure!(current == self.before.as_bytes(), "{shown} changed while tenure was reading it");
        write_atomically(&self.path, self.after.as_bytes())
            .with_context(|| format!("cannot write {shown}"))
    }
}

/// What can be done about some findings. Each one's fixes are made together or not at all.
#[derive(Debug, Default)]
pub struct Repair<'f> {
    pub edits: Vec<FileEdit>,
    pub mended: Vec<&'f Finding>,
    /// Findings that have a fix which cannot be made, with the reason.
    pub refused: Vec<(&'f Finding, String)>,
}

/// A file's text with fixes made, all of which are for that file.
pub fn edited(text: &str, fixes: &[&Fix]) -> Result<String> {
    let mut by_line: BTreeMap<u32, Vec<&Fix>> = BTreeMap::new();
    for &fix in fixes {
        let here = by_line.entry(fix.location.line).or_default();
        if !here.contains(&fix) {
            here.push(fix);
        }
    }
    // From the bottom up, so that the lines still to come stay where they are.
    by_line
        .iter()
        .rev()
        .try_fold(text.to_owned(), |text, (&line, fixes)| at_line(text, line, fixes))
}

fn at_line(mut text: String, line: u32, fixes: &[&Fix]) -> Result<String> {
    let mut edits = Vec::new();
    for Fix { location, edit } in fixes {
        let field = location.field.clone().unwrap_or_default();
        match edit {
            FixEdit::IgnoreChanges(reference) => text = add_ignore_changes(&text, line, reference)?,
            FixEdit::Set(value) => {
                manifest_at(&text, line, &location.file)?;
                edits.push(Edit::Set(field, value.clone()));
            }
            FixEdit::Append(item) => {
                let body = manifest_at(&text, line, &location.file)?;
                if field.get(&body).is_none_or(|list| !list.items().contains(item)) {
                    edits.push(Edit::Append(field, item.clone()));
                }
            }
        }
    }
    Ok(if edits.is_empty() { text } else { yaml::edit(&text, line, &edits)? })
}

fn manifest_at(text: &str, line: u32, file: &Arc<Path>) -> Result<Arc<serde_json::Value>> {
    let mut manifests = yaml::manifests(text, Some(file), "")?.into_iter();
    let found = manifests.find(|m| m.location.as_ref().is_some_and(|at| at.line == line));
    Ok(found.with_context(|| format!("there is no plain manifest at line {line}"))?.body)
}

impl Reader {
    /// Works out the edits for findings of this reader's estate, and writes nothing.
    pub fn repair<'f>(&self, findings: impl IntoIterator<Item = &'f Finding>) -> Repair<'f> {
        let mut repair = Repair::default();
        let mut files: BTreeMap<&Path, Draft> = BTreeMap::new();
        for finding in findings.into_iter().filter(|finding| !finding.fixes.is_empty()) {
            match self.draft(finding, &files) {
                Ok(drafts) => {
                    let changes = drafts.values().any(|d| d.edit.after != d.edit.before);
                    repair.mended.extend(changes.then_some(finding));
                    files.extend(drafts);
                }
                Err(error) => repair.refused.push((finding, format!("{error:#}"))),
            }
        }
        let edits = files.into_values().map(|draft| draft.edit);
        repair.edits = edits.filter(|edit| edit.after != edit.before).collect();
        repair
    }

    /// The files that a finding's fixes touch, with those fixes added to the ones in `files`.
    fn draft<'f>(
        &self,
        finding: &'f Finding,
        files: &BTreeMap<&'f Path, Draft<'f>>,
    ) -> Result<BTreeMap<&'f Path, Draft<'f>>> {
        let mut drafts = BTreeMap::new();
        for fix in &finding.fixes {
            let path = &*fix.location.file;
            let draft = match drafts.remove(path).or_else(|| files.get(path).cloned()) {
                Some(draft) => draft,
                None => self.open(path).with_context(|| relative(path).display().to_string())?,
            };
            drafts.insert(path, draft.with(fix)?);
        }
        for (path, Draft { edit, fixes }) in &mut drafts {
            edit.after = edited(&edit.before, fixes)
                .with_context(|| relative(path).display().to_string())?;
        }
        Ok(drafts)
    }

    fn open<'f>(&self, path: &Path) -> Result<Draft<'f>> {
        let is_copy = path.iter().any(|name| COPIES.iter().any(|copy| name == *copy));
        ensure!(self.sources.covers(path) && !is_copy, "it is not a source in the paths given");
        let text = read_text(path, MAX_SOURCE_BYTES)?;
        let differs = |copy: &PathBuf| read_text(copy, MAX_SOURCE_BYTES).is_ok_and(|t| t != text);
        if self.repositories.exported_as(path).iter().any(differs) {
            bail!("it was also read at another revision, where it differs");
        }
        let before = std::fs::read_to_string(path)?;
        let edit = FileEdit { path: path.to_owned(), after: before.clone(), before };
        Ok(Draft { edit, fixes: Vec::new() })
    }
}

#[derive(Clone)]
struct Draft<'f> {
    edit: FileEdit,
    fixes: Vec<&'f Fix>,
}

impl<'f> Draft<'f> {
    fn with(mut self, fix: &'f Fix) -> Result<Self> {
        let contradicts = |other: &&Fix| {
            let sets = [fix, other].iter().any(|fix| matches!(fix.edit, FixEdit::Set(_)));
            sets && other.location == fix.location && other.edit != fix.edit
        };
        ensure!(!self.fixes.iter().any(contradicts), "another fix changes the same field");
        self.fixes.push(fix);
        Ok(self)
    }
}
