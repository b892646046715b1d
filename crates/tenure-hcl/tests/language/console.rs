//! The same expressions through the evaluator and through `terraform console`.

use std::fs;
use std::io::Write;
use std::process::Stdio;

use base64::Engine;

/// One on each line; `⏎` is a line break within one.
const EXPRESSIONS: &str = include_str!("expressions.txt");

const FILES: [(&str, &str); 3] = [
    ("files/a.txt", "text\n"),
    ("files/deep/b.txt", ""),
    (
        "files/list.tpl",
        "names:\n%{ for name in names ~}\n  - ${upper(name)}\n%{ endfor ~}\n\n  end\n",
    ),
];

#[test]
#[ignore = "needs the lab"]
fn terraform_gives_the_same_values() {
    let scratch = tempfile::tempdir().unwrap();
    let dir = scratch.path().canonicalize().unwrap();
    fs::create_dir_all(dir.join("files/deep")).unwrap();
    FILES.iter().for_each(|(name, text)| fs::write(dir.join(name), text).unwrap());
    let expressions: Vec<_> = EXPRESSIONS.lines().map(|line| line.replace('⏎', "\n")).collect();
    fs::write(
        dir.join("main.tf"),
        format!("locals {{\n all = [\n{}\n]\n}}\n", expressions.join(",\n")),
    )
    .unwrap();

    let mut command = tenure_lab::tools::command("terraform");
    command.arg("console").current_dir(&dir).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut console = command.spawn().unwrap();
    console.stdin.take().unwrap().write_all(b"base64encode(jsonencode(local.all))\n").unwrap();
    let printed = String::from_utf8(console.wait_with_output().unwrap().stdout).unwrap();
    let json = base64::engine::general_purpose::STANDARD
        .decode(printed.trim().trim_matches('"'))
        .expect(&printed);
    let expected: Vec<serde_json::Value> = serde_json::from_slice(&json).unwrap();

    assert_eq!(expected.len(), expressions.len());
    let differences = expressions.iter().zip(expected).filter_map(|(text, expected)| {
        let (value, problems) = crate::evaluate_in(Some(&dir), text, &[]);
        let ours = value.to_json();
        (ours != expected)
            .then(|| format!("{text}\n  terraform: {expected}\n  tenure:    {ours} {problems:?}\n"))
    });
    let differences: String = differences.collect();
    assert!(differences.is_empty(), "{differences}");
}
