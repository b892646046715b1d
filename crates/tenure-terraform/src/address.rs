//! Resource addresses.

use serde_json::Value;

/// An address with an instance key, which is a number or a string.
pub(crate) fn with_key(address: &str, key: &Value) -> String {
    match key {
        Value::Null => address.to_owned(),
        Value::String(_) => {
            format!("{address}[{}]", key.to_string().replace("${", "$${").replace("%{", "%%{"))
        }
        _ => format!("{address}[{key}]"),
    }
}

/// The address of the block that an instance comes from: no keys, its modules' included.
pub(crate) fn block(address: &str) -> String {
    let (mut in_key, mut in_quotes, mut escaped) = (false, false, false);
    let outside_keys = |c: &char| {
        let was_in_key = in_key;
        match c {
            _ if escaped => escaped = false,
            '\\' => escaped = true,
            '"' => in_quotes = !in_quotes,
            '[' | ']' if !in_quotes => in_key = *c == '[',
            _ => {}
        }
        !in_key && !was_in_key
    };
    address.chars().filter(outside_keys).collect()
}

/// Whether `address` lies inside the module at `module`.
pub(crate) fn is_within(address: &str, module: &str) -> bool {
    address.strip_prefix(module).is_some_and(|rest| rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_dropped_whatever_they_hold() {
        let module = with_key("module.a", &r#"x"].y"#.into());
        assert_eq!(block(&with_key(&format!("{module}.t.n"), &0.into())), "module.a.t.n");
    }
}
