//! `--write-waivers`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use jiff::tz::TimeZone;
use tenure_actions::fix::FileEdit;
use tenure_files::relative;
use tenure_model::config::policy::Waiver;
use tenure_model::config::{FILE_NAME, VERSION};
use tenure_model::words::count;
use tenure_model::{secret, unknown};
use tenure_rules::policy::waivers_for;
use toml_edit::{Array, DocumentMut, Value};

use super::{Check, Pass};
use crate::report::tell;
use crate::report::text::style::GOOD;

/// Adds to the end of the file, so that all that is there stays as it is, and says whether it did.
pub(super) fn write(check: &Check, pass: &Pass, model: &Waiver) -> Result<bool> {
    let Pass { estate, judgement, .. } = pass;
    let today = TimeZone::UTC.to_datetime(estate.time).date();
    ensure!(model.expires.is_none_or(|last| last >= today), "--expires names a day in the past");
    let is_new = estate.config.file.is_none();
    let default = home(&estate.config.paths)?.join(FILE_NAME);
    let path = estate.config.file.clone().unwrap_or(default);
    let shown = relative(&path).display().to_string();
    let waivers =
        waivers_for(estate, check.shown(judgement), model, path.parent().unwrap_or(&path));
    if waivers.is_empty() {
        tell(GOOD, "nothing to waive", &format!("{shown} is unchanged"));
        return Ok(false);
    }

    if is_new {
        std::fs::File::create_new(&path).with_context(|| format!("cannot create {shown}"))?;
    }
    let before = std::fs::read_to_string(&path).with_context(|| format!("cannot read {shown}"))?;
    let after = extended(&before, &waivers).with_context(|| {
        format!("cannot add to {shown}: write its `waiver = [...]` as [[waiver]] tables first")
    })?;
    FileEdit { path, before, after }.write()?;
    tell(GOOD, "wrote", &format!("{} to {shown}", count(waivers.len(), "waiver")));
    Ok(true)
}

/// `None` if the result would not be TOML.
fn extended(before: &str, waivers: &[Waiver]) -> Option<String> {
    let mut lines = match before.trim_start_matches('\u{feff}').chars().last() {
        None => vec![format!("version = {VERSION}")],
        Some('\n') => Vec::new(),
        Some(_) => vec![String::new()],
    };
    lines.extend(waivers.iter().flat_map(entry));
    let line_break = if before.contains("\r\n") { "\r\n" } else { "\n" };
    let after = format!("{before}{}{line_break}", lines.join(line_break));
    after.parse::<DocumentMut>().is_ok().then_some(after)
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

/// Its lines. A line break within a value is part of the value, whatever the file's own are.
fn entry(waiver: &Waiver) -> Vec<String> {
    let rule = format!("rule = {}", Value::from(&waiver.rule));
    let mut lines = vec![String::new(), "[[waiver]]".into(), rule];
    // A name can come from a sensitive variable.
    let safe = |name: &String| {
        Some(unknown::shown(name.clone()))
            .filter(|it| *it == secret::hide(name))
            .unwrap_or("*".into())
    };
    let needs = waiver.needs.iter().flatten().map(|source| source.name().to_owned()).collect();
    let Waiver { owners, objects, paths, .. } = waiver;
    for (key, names) in
        [("owners", owners), ("objects", objects), ("paths", paths), ("needs", &needs)]
    {
        if !names.is_empty() {
            lines.push(format!("{key} = {}", Array::from_iter(names.iter().map(safe))));
        }
    }
    lines.push(format!("reason = {}", Value::from(&waiver.reason)));
    lines.extend(waiver.expires.map(|last| format!("expires = {last}")));
    lines
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tenure_model::config::Config;

    use super::*;

    const FILES: &[&str] = &[
        "",
        "version = 1",
        "version = 1 # é\n\n[rules]\n# none",
        "[[waiver]]\nrule = 'a'\nreason = \"\"\"\n[[waiver]]\n\"\"\"\n",
    ];

    fn waiver() -> impl Strategy<Value = Waiver> {
        let text = || "[a-c]([a \"'\\\\#\\[\\]=\n\t\u{7f}é]{0,6}[a'\"])?";
        let names = || prop::collection::vec(text(), 0..3);
        let expires = prop::option::of(Just(jiff::civil::date(2030, 1, 31)));
        (text(), names(), names(), names(), expires).prop_map(
            |(reason, owners, objects, paths, expires)| Waiver {
                rule: "a".into(),
                reason,
                expires,
                owners,
                objects,
                paths,
                needs: None,
            },
        )
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(9), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn waivers_read_back_and_the_rest_stays(
            file in prop::sample::select(FILES),
            mark in prop::sample::select(&["", "\u{feff}"][..]),
            line_break in prop::sample::select(&["\n", "\r\n"][..]),
            waivers in prop::collection::vec(waiver(), 1..3),
        ) {
            let before = format!("{mark}{}", file.replace('\n', line_break));
            let after = extended(&before, &waivers).unwrap();
            let read = |text: &str| toml::from_str::<Config>(text).unwrap().waiver;
            prop_assert!(after.starts_with(&before));
            prop_assert_eq!(read(&after), [read(&before), waivers].concat());
            prop_assert_eq!(after.ends_with("\r\n"), before.contains('\r'));
        }
    }
}
