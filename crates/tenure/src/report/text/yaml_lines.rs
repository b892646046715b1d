//! Lays an object out as YAML, keeping each line's field.

use serde_json::Value;
use tenure_manifest::yaml;
use tenure_model::FieldPath;

pub(super) struct Line {
    pub(super) text: String,
    /// Set where the line holds a value, and does not just open a list or map.
    pub(super) field: Option<FieldPath>,
}

pub(super) fn lines(body: &Value) -> Vec<Line> {
    let mut lines = Vec::new();
    children(body, &FieldPath::default(), "", 0, &mut lines);
    lines
}

/// `lead` starts the first line, and may hold the dashes of enclosing lists.
fn children(value: &Value, path: &FieldPath, lead: &str, indent: usize, lines: &mut Vec<Line>) {
    let margin = " ".repeat(indent);
    let leads = std::iter::once(lead).chain(std::iter::repeat(margin.as_str()));
    match value {
        Value::Object(map) => {
            for ((key, child), lead) in map.iter().zip(leads) {
                let label = format!("{lead}{}:", scalar(&key.as_str().into()));
                if is_leaf(child) {
                    leaf(format!("{label} "), child, path.key(key), indent + 2, lines);
                } else {
                    lines.push(Line { text: label, field: None });
                    let indent = if child.is_array() { indent } else { indent + 2 };
                    children(child, &path.key(key), &" ".repeat(indent), indent, lines);
                }
            }
        }
        Value::Array(items) => {
            for ((index, item), lead) in items.iter().enumerate().zip(leads) {
                if is_leaf(item) {
                    leaf(format!("{lead}- "), item, path.index(index), indent + 2, lines);
                } else {
                    children(item, &path.index(index), &format!("{lead}- "), indent + 2, lines);
                }
            }
        }
        _ => {}
    }
}

fn leaf(lead: String, value: &Value, path: FieldPath, indent: usize, lines: &mut Vec<Line>) {
    let block =
        value.as_str().filter(|text| text.trim_end().contains('\n') && !text.starts_with(' '));
    let Some(text) = block else {
        return lines.push(Line { text: lead + &scalar(value), field: Some(path) });
    };
    let chomp = if text.ends_with('\n') { "|" } else { "|-" };
    lines.push(Line { text: lead + chomp, field: Some(path) });
    let line = |text: &str| Line {
        text: format!("{:indent$}{}", "", text.replace('\t', "    ")),
        field: None,
    };
    lines.extend(text.lines().map(line));
}

fn is_leaf(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => true,
    }
}

fn scalar(value: &Value) -> String {
    let text = yaml::to_string(value);
    if text.trim_end().contains('\n') { value.to_string() } else { text.trim_end().to_owned() }
}
