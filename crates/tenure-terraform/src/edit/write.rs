//! New code, as `terraform fmt` would leave it.

use serde_json::Value;

pub fn quoted(text: &str) -> String {
    let escaped = text.chars().map(|c| match c {
        '"' | '\\' => format!("\\{c}"),
        '\n' => "\\n".into(),
        c if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        c => c.into(),
    });
    format!("\"{}\"", without_templates(&escaped.collect::<String>()))
}

fn without_templates(text: &str) -> String {
    text.replace("${", "$${").replace("%{", "%%{")
}

/// A list of one heredoc, as `values` takes it. `text` ends in a line break.
pub fn heredoc(text: &str) -> String {
    let mut marker = "YAML".to_owned();
    while text.lines().any(|line| line.trim() == marker) {
        marker.push('_');
    }
    let lines = indented(&without_templates(text));
    format!("[<<-{marker}\n{lines}{marker}\n]")
}

pub fn literal(value: &Value) -> String {
    match value {
        Value::String(text) => quoted(text),
        Value::Object(map) if !map.is_empty() => {
            let entries: Vec<_> = map.iter().map(|(name, it)| (key(name), literal(it))).collect();
            braces(&entries)
        }
        Value::Array(items) if items.iter().any(|item| item.is_object() || item.is_array()) => {
            let items = items.iter().map(|item| format!("{},\n", literal(item)));
            format!("[\n{}]", indented(&items.collect::<String>()))
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(literal).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

fn key(name: &str) -> String {
    let is_word = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !["for", "null", "true", "false"].contains(&name);
    if is_word { name.to_owned() } else { quoted(name) }
}

/// A block with these arguments, each of which is already code.
pub fn block(header: &str, arguments: &[(&str, String)]) -> String {
    format!("{header} {}", braces(arguments))
}

/// A [`block`] with a `lifecycle` that has this one argument.
pub fn with_lifecycle(block: &str, argument: &str) -> String {
    format!("{}\n  lifecycle {{\n    {argument}\n  }}\n}}", block.trim_end_matches('}'))
}

pub fn import(address: &str, id: &str) -> String {
    block("import", &[("to", address.to_owned()), ("id", quoted(id))])
}

/// Equals signs line up across each run of entries that take one line.
fn braces(entries: &[(impl AsRef<str>, String)]) -> String {
    let mut lines = String::new();
    for run in entries.chunk_by(|a, b| !a.1.contains('\n') && !b.1.contains('\n')) {
        let width = run.iter().map(|(name, _)| name.as_ref().chars().count()).max().unwrap_or(0);
        for (name, value) in run {
            lines += &format!("{:width$} = {value}\n", name.as_ref());
        }
    }
    format!("{{\n{}}}", indented(&lines))
}

/// Terraform does not unindent a blank line of a heredoc, so such a line must not grow.
fn indented(lines: &str) -> String {
    let line = |line: &str| if line.trim().is_empty() { line.into() } else { format!("  {line}") };
    lines.split_inclusive('\n').map(line).collect()
}
