//! Encodings and hashes.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, SHA256, SHA512, digest};
use tenure_manifest::yaml;
use tenure_model::unknown::is_blank;

use super::strings::partial;
use super::{Call, Function};
use crate::error::{Error, Result, invalid};
use crate::{Entries, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    ("base64decode", 1..=1, base64decode),
    ("base64encode", 1..=1, |c| of_text(c, "base64")),
    ("base64sha256", 1..=1, |c| of_text(c, "base64sha256")),
    ("base64sha512", 1..=1, |c| of_text(c, "base64sha512")),
    ("csvdecode", 1..=1, csvdecode),
    ("jsondecode", 1..=1, |c| decoded(&c[0], "JSON", |text| serde_json::from_str(text).ok())),
    ("jsonencode", 1..=1, |c| Ok(json_text(shaped(&c[0])?).into())),
    ("md5", 1..=1, |c| of_text(c, "md5")),
    ("sha1", 1..=1, |c| of_text(c, "sha1")),
    ("sha256", 1..=1, |c| of_text(c, "sha256")),
    ("sha512", 1..=1, |c| of_text(c, "sha512")),
    ("urlencode", 1..=1, urlencode),
    ("yamldecode", 1..=1, yamldecode),
    ("yamlencode", 1..=1, yamlencode),
    ("provider::kubernetes::manifest_decode", 1..=1, yamldecode),
    ("provider::kubernetes::manifest_decode_multi", 1..=1, |c| {
        decoded(&c[0], "YAML", |text| documents(text).map(Into::into))
    }),
    ("provider::kubernetes::manifest_encode", 1..=1, yamlencode),
];

fn of_text(call: &Call, encoding: &str) -> Result<Value> {
    Ok(encode(encoding, call[0].text()?.as_bytes()))
}

/// `encoding` is a hash's name, `base64`, or `base64` and then a hash's name.
pub(super) fn encode(encoding: &str, bytes: &[u8]) -> Value {
    let hash = encoding.strip_prefix("base64");
    let bytes = match hash.unwrap_or(encoding) {
        "md5" => md5::compute(bytes).to_vec(),
        "sha1" => digest(&SHA1_FOR_LEGACY_USE_ONLY, bytes).as_ref().to_vec(),
        "sha256" => digest(&SHA256, bytes).as_ref().to_vec(),
        "sha512" => digest(&SHA512, bytes).as_ref().to_vec(),
        _ => bytes.to_vec(),
    };
    if hash.is_some() {
        STANDARD.encode(bytes)
    } else {
        bytes.iter().map(|byte| format!("{byte:02x}")).collect()
    }
    .into()
}

fn base64decode(call: &Call) -> Result<Value> {
    let bytes = STANDARD.decode(call[0].text()?.replace(['\r', '\n'], "")).ok();
    bytes
        .and_then(|bytes| String::from_utf8(bytes).ok())
        .map_or_else(|| invalid("the text is not UTF-8 in base64"), |text| Ok(text.into()))
}

fn urlencode(call: &Call) -> Result<Value> {
    let escape = |byte: u8| match byte {
        b' ' => "+".to_owned(),
        _ if byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte) => {
            char::from(byte).to_string()
        }
        _ => format!("%{byte:02X}"),
    };
    Ok(call[0].text()?.bytes().map(escape).collect::<String>().into())
}

/// A value of which at least the outline is known.
fn shaped(value: &Value) -> Result<&Value> {
    if let Value::Unknown(_) = value { Err(Error::Unknown) } else { Ok(value) }
}

/// JSON as Go writes it, safe within HTML.
pub(super) fn json_text(value: &Value) -> String {
    let escape = |text: String, unsafe_char: char| {
        text.replace(unsafe_char, &format!("\\u{:04x}", unsafe_char as u32))
    };
    ['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(value.to_json().to_string(), escape)
}

fn decoded(
    text: &Value,
    format: &str,
    parse: impl Fn(&str) -> Option<serde_json::Value>,
) -> Result<Value> {
    match parse(&partial(text)?) {
        Some(json) if text.is_known() || json.is_object() || json.is_array() => {
            Ok(Value::from(&json))
        }
        None if text.is_known() => invalid(format!("the text is not valid {format}")),
        _ => Err(Error::Unknown),
    }
}

/// Lines that are wholly unknown, as a template's directive leaves them, would not parse.
fn documents(text: &str) -> Option<Vec<serde_json::Value>> {
    let parse = |text: &str| {
        Some(yaml::documents(text).ok()?.into_iter().map(|document| document.value).collect())
    };
    let as_entry = |line: &str| match line.trim() {
        unknown if is_blank(unknown) => format!("{}: {unknown}\n", line.trim_end()),
        _ => line.to_owned(),
    };
    parse(text).or_else(|| parse(&text.split_inclusive('\n').map(as_entry).collect::<String>()))
}

fn yamldecode(call: &Call) -> Result<Value> {
    decoded(&call[0], "YAML of one document", |text| {
        documents(text).filter(|all| all.len() < 2).map(|mut all| all.pop().unwrap_or_default())
    })
}

fn yamlencode(call: &Call) -> Result<Value> {
    let mut text = String::new();
    write_yaml(shaped(&call[0])?, "", &mut text);
    if matches!(call[0], Value::Null | Value::Bool(_) | Value::Number(_)) {
        text += "...\n";
    }
    Ok(text.into())
}

/// Terraform's style, with every string quoted. The first line's indentation is already written.
fn write_yaml(value: &Value, indent: &str, text: &mut String) {
    let deeper = format!("{indent}  ");
    let is_block = |value: &Value| value.children().next().is_some();
    if !is_block(value) {
        return write_yaml_scalar(value, if indent.is_empty() { &deeper } else { indent }, text);
    }
    for (at, item) in value.items().iter().enumerate() {
        *text += &format!("{}- ", if at == 0 { "" } else { indent });
        write_yaml(item, &deeper, text);
    }
    for (at, (key, item)) in value.entries().enumerate() {
        let inner = if is_block(item) && item.map().is_err() { indent } else { &deeper };
        let gap = if is_block(item) { format!("\n{inner}") } else { " ".to_owned() };
        *text += &format!(
            "{}{}:{gap}",
            if at == 0 { "" } else { indent },
            serde_json::Value::from(key.as_str())
        );
        write_yaml(item, inner, text);
    }
}

fn write_yaml_scalar(value: &Value, indent: &str, text: &mut String) {
    let fits_block = |lines: &str| {
        let is_plain = !lines.contains(|c: char| c.is_control() && c != '\n')
            && !lines.contains(" \n")
            && !lines.ends_with(' ');
        is_plain
            && lines.contains('\n')
            && !lines.starts_with([' ', '\n'])
            && !lines.ends_with("\n\n")
    };
    match value {
        Value::String(lines) if fits_block(lines) => {
            *text += if lines.ends_with('\n') { "|\n" } else { "|-\n" };
            lines.lines().for_each(|line| {
                *text += &format!("{}{line}\n", if line.is_empty() { "" } else { indent })
            });
        }
        _ => *text += &format!("{}\n", value.to_json()),
    }
}

fn csvdecode(call: &Call) -> Result<Value> {
    let text = call[0].text()?.replace("\r\n", "\n") + "\n";
    let (mut rows, mut row, mut field) = (Vec::new(), Vec::new(), String::new());
    let (mut quoted, mut previous) = (false, '\n');
    for character in text.chars() {
        match character {
            '"' => {
                field.extend((!quoted && previous == '"').then_some('"'));
                quoted = !quoted;
            }
            '\n' if !quoted && previous == '\n' => {}
            ',' | '\n' if !quoted => {
                row.push(std::mem::take(&mut field));
                rows.extend((character == '\n').then(|| std::mem::take(&mut row)));
            }
            _ => field.push(character),
        }
        previous = character;
    }
    match rows.split_first() {
        Some((names, rows)) if !quoted && rows.iter().all(|row| row.len() == names.len()) => {
            crate::session::check_size(names.concat().len().saturating_mul(rows.len()))?;
            Ok(rows
                .iter()
                .map(|row| {
                    names
                        .iter()
                        .cloned()
                        .zip(row.iter().map(|cell| cell.as_str().into()))
                        .collect::<Entries>()
                })
                .collect())
        }
        _ => invalid("the text is not valid CSV"),
    }
}
