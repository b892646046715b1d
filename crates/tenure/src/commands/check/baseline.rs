//! `--write-waivers`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use tenure_estate::fix::FileEdit;
use tenure_files::relative;
use tenure_model::config::policy::Waiver;
use tenure_model::config::{FILE_NAME, VERSION};
use tenure_model::secret::Redactor;
use tenure_model::words::count;
use tenure_rules::policy::waivers_for;
use toml_edit::{Array, DocumentMut, Value};

use super::{Check, Pass};
use crate::report::tell;
use crate::report::text::style::GOOD;

/// Adds to the end of the file, so that all that is there stays as it is, and judges again.
pub(super) fn write(check: &Check, pass: &mut Pass, model: &Waiver) -> Result<()> {
    let Pass { estate, judgement, .. } = pass;
    let today = TimeZone::UTC.to_datetime(estate.time).date();
    ensure!(model.expires.is_none_or(|last| last >= today), "--expires names a day in the past");
    let is_new = estate.config.file.is_none();
    let default = home(&estate.config.paths)?.join(FILE_NAME);
    let path = estate.config.file.get_or_insert(default).clone();
    let shown = relative(&path).display().to_string();
    let waivers = waivers_for(estate, check.shown(judgement), model);
    if waivers.is_empty() {
        tell(GOOD, "nothing to waive", &format!("{shown} is unchanged"));
        return Ok(());
    }

    if is_new {
        std::fs::File::create_new(&path).with_context(|| format!("cannot create {shown}"))?;
    }
    let before = std::fs::read_to_string(&path).with_context(|| format!("cannot read {shown}"))?;
    let mut added = match before.chars().last() {
        None => format!("version = {VERSION}\n"),
        Some('\n') => String::new(),
        Some(_) => "\n".to_owned(),
    };
    let redactor = Redactor::new(&estate.sensitive);
    added.extend(waivers.iter().map(|waiver| entry(waiver, &redactor)));
    let line_break = if before.contains("\r\n") { "\r\n" } else { "\n" };
    let after = format!("{before}{}", added.replace('\n', line_break));
    ensure!(
        after.parse::<DocumentMut>().is_ok(),
        "cannot add to {shown}: write its `waiver = [...]` as [[waiver]] tables first"
    );
    FileEdit { path, before, after }.write()?;
    tell(GOOD, "wrote", &format!("{} to {shown}", count(waivers.len(), "waiver")));
    estate.config.waiver.extend(waivers);
    *judgement = tenure_rules::judge(estate, &check.rules);
    Ok(())
}

/// Where a run on the same paths will find a new file.
fn home(paths: &[PathBuf]) -> Result<PathBuf> {
    let holds_all = |dir: &Path| dir.is_dir() && paths.iter().all(|path| path.starts_with(dir));
    let mut above = paths.first().into_iter().flat_map(|first| first.ancestors());
    match above.find(|dir| holds_all(dir) || dir.join(".git").exists()) {
        Some(dir) => Ok(dir.to_owned()),
        None => Ok(Path::new(".").canonicalize()?),
    }
}

fn entry(waiver: &Waiver, redactor: &Redactor) -> String {
    let mut text = format!("\n[[waiver]]\nrule = {}\n", Value::from(&waiver.rule));
    // A name can come from a sensitive variable.
    let safe = |name: &String| if redactor.text(name) == *name { name.clone() } else { "*".into() };
    let needs = waiver.needs.iter().flatten().map(|source| source.name().to_owned()).collect();
    let Waiver { owners, objects, paths, .. } = waiver;
    for (key, names) in
        [("owners", owners), ("objects", objects), ("paths", paths), ("needs", &needs)]
    {
        if !names.is_empty() {
            text += &format!("{key} = {}\n", Array::from_iter(names.iter().map(safe)));
        }
    }
    text += &format!("reason = {}\n", Value::from(&waiver.reason));
    text.extend(waiver.expires.map(|last| format!("expires = {last}\n")));
    text
}
