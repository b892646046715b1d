//! Reads the CODEOWNERS files of the given checkouts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tenure_files::{FileError, Sandbox};
use tenure_model::code_owners::{Checkout, CodeOwners, Dialect, Rules};

use crate::Reader;

/// Where the file may be, the first that exists counting, and the host that looks there alone.
const PLACES: &[(&str, Option<Dialect>)] = &[
    (".github/CODEOWNERS", Some(Dialect::GitHub)),
    ("CODEOWNERS", None),
    ("docs/CODEOWNERS", None),
    (".gitlab/CODEOWNERS", Some(Dialect::GitLab)),
];

pub(crate) fn read(reader: &Reader) -> CodeOwners {
    let sandbox = reader.repositories.sandbox();
    let mapped = reader.sources.repositories.iter().map(|(_, dir)| dir);
    let given = reader.sources.paths.iter().chain(mapped).filter_map(|it| sandbox.resolve(it).ok());
    let tops: BTreeSet<PathBuf> = given.flat_map(tops).collect();
    let checkout = |top: PathBuf| Checkout { rules: rules(&top, sandbox), top };
    CodeOwners { checkouts: tops.into_iter().map(checkout).collect() }
}

/// The checkouts that a directory is or directly holds. Part of a checkout shows nothing.
fn tops(dir: PathBuf) -> Vec<PathBuf> {
    let is_top = |dir: &Path| dir.join(".git").exists();
    let entries = dir.read_dir().into_iter().flatten().flatten();
    let held = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let mut tops: Vec<PathBuf> = held.map(|entry| entry.path()).filter(|it| is_top(it)).collect();
    if is_top(&dir) || (dir.is_dir() && !dir.ancestors().any(is_top)) {
        tops.push(dir);
    }
    tops
}

fn rules(top: &Path, sandbox: &Sandbox) -> Rules {
    let on_gitlab =
        [".gitlab-ci.yml", ".gitlab"].iter().any(|it| sandbox.resolve(&top.join(it)).is_ok());
    let usual = if on_gitlab { Dialect::GitLab } else { Dialect::GitHub };
    for (place, dialect) in PLACES {
        let file = top.join(place);
        match sandbox.read_text(&file) {
            Ok(text) => return Rules::parse(file, &text, dialect.unwrap_or(usual)),
            Err(FileError::Missing) => {}
            Err(error) => return Rules::Unreadable { file, why: error.to_string() },
        }
    }
    Rules::Absent
}
