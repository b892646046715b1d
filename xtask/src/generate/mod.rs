//! Writes the reference pages and schemas, from what the binary says of itself.

mod schema_pages;

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::cargo;

/// Directories that hold nothing but generated files.
const DIRECTORIES: &[&str] = &["docs/rules", "docs/schemas"];
const NOTICE: &str = "<!-- Written by `cargo xtask generate`. Edit the source instead. -->\n";

#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// Write nothing, and fail if a file is out of date.
    #[arg(long)]
    check: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<()> {
    let root = cargo::workspace_root();
    let mut wanted: BTreeMap<PathBuf, Option<String>> = BTreeMap::new();
    for entry in DIRECTORIES.iter().filter_map(|dir| root.join(dir).read_dir().ok()).flatten() {
        wanted.insert(entry?.path().strip_prefix(root)?.to_owned(), None);
    }
    wanted.extend(files(&describe()?)?.into_iter().map(|(path, text)| (path.into(), Some(text))));
    wanted.retain(|path, text| fs::read_to_string(root.join(path)).ok() != *text);
    if arguments.check {
        let stale: Vec<_> = wanted.keys().map(|path| path.display().to_string()).collect();
        ensure!(stale.is_empty(), "run `cargo xtask generate`; out of date: {}", stale.join(", "));
        return Ok(());
    }
    DIRECTORIES.iter().try_for_each(|dir| fs::create_dir_all(root.join(dir)))?;
    for (path, text) in wanted {
        match text {
            Some(text) => fs::write(root.join(&path), text),
            None => fs::remove_file(root.join(&path)),
        }
        .with_context(|| format!("cannot update {}", path.display()))?;
    }
    Ok(())
}

fn describe() -> Result<Value> {
    let mut command = cargo::command();
    command.args(["run", "--quiet", "--package", "tenure", "--", "describe"]);
    let output = command.stderr(Stdio::inherit()).output().context("cannot start cargo")?;
    ensure!(output.status.success(), "tenure could not describe itself ({})", output.status);
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn files(description: &Value) -> Result<BTreeMap<String, String>> {
    let (rules, config) = (items(&description["rules"]), &description["configuration"]);
    let documents = description["documents"].as_object().context("there are no schemas")?;
    let mut pages = vec![
        ("rules/README".to_owned(), rule_index(rules)),
        ("commands".to_owned(), commands(items(&description["commands"]))),
        ("configuration".to_owned(), schema_pages::configuration(config)),
        ("json".to_owned(), schema_pages::documents(documents)),
    ];
    pages.extend(
        rules.iter().map(|r| (format!("rules/{}", text(&r["name"])), text(&r["page"]).into())),
    );
    let pages = pages
        .into_iter()
        .map(|(name, page)| (format!("docs/{name}.md"), format!("{NOTICE}{page}")));
    let mut files: BTreeMap<_, _> = pages.collect();
    let schemas = documents.iter().map(|(name, schema)| (name.as_str(), schema));
    for (name, schema) in schemas.chain([("tenure", config)]) {
        let text = serde_json::to_string_pretty(schema)? + "\n";
        files.insert(format!("docs/schemas/{name}.schema.json"), text);
    }
    Ok(files)
}

fn rule_index(rules: &[Value]) -> String {
    let row = |rule: &Value| {
        format!("| [`{0}`]({0}.md) | {1} |\n", text(&rule["name"]), cell(&rule["summary"]))
    };
    format!(
        "# Rules\n\n`tenure check` runs them all, and `tenure rules RULE` prints a page. \
         [Levels and waivers](../waivers.md) adjust them.\n\n| Rule | Catches |\n|---|---|\n{}",
        String::from_iter(rules.iter().map(row))
    )
}

fn commands(commands: &[Value]) -> String {
    let row = |command: &Value| {
        let name = text(&command["name"]);
        format!("| [`{name}`](#{}) | {} |\n", name.replace(' ', "-"), cell(&command["about"]))
    };
    let section = |command: &Value| {
        let help: Vec<&str> =
            text(&command["help"]).trim_end().lines().map(str::trim_end).collect();
        format!("\n## {}\n\n```text\n{}\n```\n", text(&command["name"]), help.join("\n"))
    };
    format!(
        "# Commands\n\n| Command | Job |\n|---|---|\n{}{}",
        String::from_iter(commands.iter().skip(1).map(row)),
        String::from_iter(commands.iter().map(section))
    )
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A text that fits a cell of a table.
fn cell(value: &Value) -> String {
    text(value).split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}
