//! An edit as a plan shows it, and the secrets that it would bring into Git.

use std::collections::BTreeSet;

use similar::{DiffTag, TextDiff};
use tenure_model::{secret, words};

/// Below these keys a copied file may have Helm values or a Secret's data.
const PRIVATE_KEYS: &[&str] = &[
    "args",
    "command",
    "data",
    "env",
    "parameters",
    "patch",
    "stringData",
    "values",
    "valuesObject",
    tenure_model::pin::ANNOTATION,
];

/// Every line that is added. Lines that go, and the values in lines that are `copied` from Git, have
/// passed no check for secrets, so they are left out.
pub(super) fn lines(before: &str, after: &str, copied: bool) -> Vec<String> {
    let shown = |text, is_checked: bool| match is_checked {
        true => without_secrets(text),
        false => without_values(without_secrets(text)),
    };
    let (old, new) = (shown(before, false), shown(after, !copied));
    let mut lines = Vec::new();
    let (before, after): (Vec<_>, Vec<_>) = (before.lines().collect(), after.lines().collect());
    for operation in TextDiff::from_slices(&before, &after).ops() {
        let (tag, gone, added) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            continue;
        }
        if !before.is_empty() && !after.is_empty() {
            lines.push(format!("@ line {}", gone.start + 1));
        }
        if gone.len() == added.len() {
            lines.extend(old[gone].iter().map(|line| format!("- {line}")));
        } else if !gone.is_empty() {
            lines.push(format!("- ({})", words::count(gone.len(), "line")));
        }
        lines.extend(new[added].iter().map(|line| format!("+ {line}").trim_end().to_owned()));
    }
    lines
}

/// The numbers of the lines of `after` that have a secret which `before` does not.
pub(super) fn new_secrets(before: &str, after: &str) -> BTreeSet<usize> {
    let old: BTreeSet<&str> =
        secret::credentials_in(before).into_iter().map(|at| &before[at]).collect();
    let new =
        secret::credentials_in(after).into_iter().filter(|at| !old.contains(&after[at.clone()]));
    new.map(|at| after[..at.start].matches('\n').count() + 1).collect()
}

/// One line for each of the text's.
pub(super) fn without_secrets(text: &str) -> Vec<String> {
    let mut secrets = [secret::credentials_in(text), secret::random_words(text)].concat();
    secrets.sort_by_key(|at| at.start);
    let (mut shown, mut done) = (String::new(), 0);
    for at in secrets.into_iter().filter(|at| !at.is_empty()) {
        if at.start >= done {
            shown.extend([&text[done..at.start], secret::HIDDEN]);
        }
        shown.extend(text[at.start.max(done)..at.end.max(done)].matches('\n'));
        done = done.max(at.end);
    }
    let mut lines: Vec<String> = (shown + &text[done..]).lines().map(str::to_owned).collect();
    lines.resize(text.lines().count(), String::new());
    lines
}

/// Keeps the keys of YAML or HCL, and drops what stands at or under a private one.
fn without_values(lines: Vec<String>) -> Vec<String> {
    let mut private_from: Option<usize> = None;
    let elide = |line: String| {
        let content = line.trim_start_matches([' ', '\t', '-']);
        let (indent, start) = (line.len() - line.trim_start().len(), line.len() - content.len());
        let is_item = line.trim_start().starts_with("- ");
        private_from = private_from
            .filter(|from| indent > *from || (is_item && indent == *from) || content.is_empty());
        let is_key = |c: char| c.is_alphanumeric() || "._-/\"' ".contains(c);
        let key = content.split_once([':', '=']).map(|it| it.0).filter(|it| it.chars().all(is_key));
        let is_private = |key: &str| PRIVATE_KEYS.contains(&key.trim_matches(['"', '\'', ' ']));
        if private_from.is_none() && key.is_some_and(is_private) {
            private_from = Some(start);
        } else if private_from.is_none() && !content.split(['{', ',', ':', '=']).any(is_private) {
            return line;
        }
        let is_harmless = |value: &str| {
            let value = value.trim();
            value.len() < 6 && value.chars().all(|c| !c.is_alphabetic())
                || value.parse::<bool>().is_ok()
        };
        match key.filter(|key| {
            content[key.len() + 1..].starts_with(' ') || content.len() == key.len() + 1
        }) {
            Some(key) if is_harmless(&content[key.len() + 1..]) => line,
            Some(key) => format!("{} …", &line[..=start + key.len()]),
            None if is_harmless(content) => line,
            None => format!("{}…", &line[..start]),
        }
    };
    lines.into_iter().map(elide).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replaced_line_is_shown_with_its_successor_and_no_neighbour() {
        let (before, after) = ("a: x\nreplicas: 1\nb: y\nc: z\n", "a: x\nreplicas: 3\nb: y\n");
        assert_eq!(
            lines(before, after, false),
            ["@ line 2", "- replicas: 1", "+ replicas: 3", "@ line 4", "- (1 line)"]
        );
    }

    #[test]
    fn a_copy_shows_its_keys_but_no_helm_value_or_data() {
        let yaml = "kind: Secret\nstringData:\n  a: hunter2\n  b: |\n    aHVudGVyMg==\ntype: Opaque\n\
                    parameters:\n- value: hunter2\nhelm: {values: hunter2}\n";
        let hcl = "resource \"a\" \"b\" {\n  values = [<<-YAML\n    a: hunter2\n    n: 3\n  YAML\n  ]\n}\n";
        let shown = [yaml, hcl].map(|text| lines("", text, true).join("\n")).join("\n");
        assert!(!shown.contains("hunter2") && !shown.contains("aHVud"), "{shown}");
        for kept in ["kind: Secret", "  a: …", "type: Opaque", "    n: 3", "+ }"] {
            assert!(shown.contains(kept), "{kept} is not in {shown}");
        }
    }

    #[test]
    fn only_a_secret_that_the_file_lacked_is_new() {
        let before = "password: hunter22\n";
        let after = "url: postgres://app:s3cr3t99@db/shop\npassword: hunter22\n";
        assert_eq!(new_secrets(before, after), [1].into());
        assert!(!lines(before, after, false).concat().contains("s3cr3t99"));
    }
}
