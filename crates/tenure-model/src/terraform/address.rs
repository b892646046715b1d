//! Addresses as Terraform prints them.

use serde_json::Value;

/// An address with an instance key, which is a number or a string.
pub fn with_key(address: &str, key: &Value) -> String {
    match key {
        Value::Null => address.to_owned(),
        Value::String(_) => {
            format!("{address}[{}]", key.to_string().replace("${", "$${").replace("%{", "%%{"))
        }
        _ => format!("{address}[{key}]"),
    }
}

/// Whether `start` names `address`, its block or a module around it.
pub fn is_within(address: &str, start: &str) -> bool {
    after(address, start).is_some()
}

/// What follows `start` in `address`, if `start` names it or something around it.
pub(super) fn after<'a>(address: &'a str, start: &str) -> Option<&'a str> {
    address.strip_prefix(start).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

/// The address of the block that an instance comes from.
pub fn without_keys(address: &str) -> String {
    let (mut bare, mut in_key, mut in_text, mut escaped) = (String::new(), false, false, false);
    for character in address.chars() {
        match character {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_text = !in_text,
            '[' | ']' if !in_text => in_key = character == '[',
            _ if !in_key => bare.push(character),
            _ => {}
        }
    }
    bare
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_dropped_whatever_they_hold() {
        let module = with_key("module.a", &r#"x"].y"#.into());
        assert_eq!(without_keys(&with_key(&format!("{module}.t.n"), &0.into())), "module.a.t.n");
    }
}
