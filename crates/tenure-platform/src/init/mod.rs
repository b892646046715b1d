//! `tenure init`: fills in the files under `templates/`.
//!
//! A platform's folder adds to `common` and overrides it. `cluster/` becomes `clusters/NAME/`, a
//! leading `dot-` becomes a dot, and a line that ends in ` @@eks` is kept only on EKS.

mod answers;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::Path;

use anyhow::{Context, Result};
use include_dir::{Dir, include_dir};

pub use self::answers::{Answers, Platform, QUESTIONS, Question};

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/templates");
const EKS_ONLY: &str = " @@eks";

/// The repository's files, by path.
pub fn files(answers: &Answers) -> BTreeMap<String, String> {
    let chart = texts(&tenure_charts::CONTROLLER).into_iter();
    let mut files: BTreeMap<_, _> =
        chart.map(|(path, text)| (format!("charts/tenure/{path}"), text.to_owned())).collect();
    for folder in ["common", answers.platform.folder()] {
        for (path, template) in texts(&TEMPLATES) {
            if let Some((_, path)) = path.split_once('/').filter(|(first, _)| *first == folder) {
                files.insert(destination(path, answers), fill(template, answers));
            }
        }
    }
    files
}

/// Each file under `dir`, by a path with forward slashes.
fn texts(dir: &'static Dir<'static>) -> Vec<(String, &'static str)> {
    let text = |file: &'static include_dir::File<'static>| {
        Some((
            file.path().to_string_lossy().replace('\\', "/"),
            std::str::from_utf8(file.contents()).ok()?,
        ))
    };
    dir.files().filter_map(text).chain(dir.dirs().flat_map(texts)).collect()
}

/// Writes a file unless anything is at its path, and says whether it did.
pub fn write_new(path: &Path, text: &str) -> Result<bool> {
    let write = || {
        path.parent().map(fs::create_dir_all).transpose()?;
        match File::create_new(path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            file => file?.write_all(text.as_bytes()).map(|()| true),
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn destination(path: &str, answers: &Answers) -> String {
    match (path.strip_prefix("cluster/"), path.strip_prefix("dot-")) {
        (Some(rest), _) => format!("clusters/{}/{rest}", answers.get("cluster")),
        (_, Some(rest)) => format!(".{rest}"),
        _ => path.to_owned(),
    }
}

fn fill(template: &str, answers: &Answers) -> String {
    let lines = template.lines().filter_map(|line| match line.strip_suffix(EKS_ONLY) {
        Some(line) => (answers.platform == Platform::Eks).then_some(line),
        None => Some(line),
    });
    let text: String = lines.flat_map(|line| [line, "\n"]).collect();
    answers.values.iter().fold(text, |text, (flag, value)| {
        text.replace(&format!("@@{}@@", flag.replace('-', "_")), value)
    })
}
