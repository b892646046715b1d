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

/// Whether `address` lies inside the module at `module`.
pub(crate) fn is_within(address: &str, module: &str) -> bool {
    address.strip_prefix(module).is_some_and(|rest| rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use tenure_model::terraform::without_keys;

    use super::*;

    #[test]
    fn keys_are_dropped_whatever_they_hold() {
        let module = with_key("module.a", &r#"x"].y"#.into());
        assert_eq!(without_keys(&with_key(&format!("{module}.t.n"), &0.into())), "module.a.t.n");
    }
}
