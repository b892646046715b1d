//! Container `env` values and arguments, where people type secrets that nothing marks as such.
//! They are shown only if Git holds them anyway, or the user asks.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use serde_json::Value;

use super::{HIDDEN, is_wordlike};
use crate::kinds::CRD;
use crate::{Json, unknown};

/// In Kubernetes' spelling and in Terraform's.
#[rustfmt::skip]
const CONTAINER_LISTS: &[&str] = &[
    "containers", "initContainers", "ephemeralContainers", "sidecars", "container", "init_container",
];
const ARGUMENT_LISTS: &[&str] = &["args", "command"];
/// A longer number could be a PIN.
const MAX_DIGITS: usize = 5;

static IN_GIT: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());
static SHOW_ALL: AtomicBool = AtomicBool::new(false);

/// From here on, every `env` value and argument is shown that is not a secret.
pub fn show_values() {
    SHOW_ALL.store(true, Ordering::Relaxed);
}

/// From here on, the `env` values and arguments of this manifest, which Git holds, may be shown.
pub fn note_in_git(body: &Value) {
    if body["kind"] != CRD {
        note(body, false, &mut IN_GIT.write().unwrap_or_else(PoisonError::into_inner));
    }
}

fn note(value: &Value, is_container: bool, texts: &mut BTreeSet<String>) {
    value.items().iter().for_each(|item| note(item, is_container, texts));
    for (key, child) in value.entries() {
        if is_typed(key, is_container) {
            let typed = child.items().iter().map(|item| item.get("value").unwrap_or(item));
            texts.extend(typed.filter_map(Value::as_str).map(str::to_owned));
        }
        note(child, is_container || CONTAINER_LISTS.contains(&key.as_str()), texts);
    }
}

/// Operators take an `env` list outside any container, and pass it on to one.
fn is_typed(key: &str, is_container: bool) -> bool {
    key == "env" || (is_container && ARGUMENT_LISTS.contains(&key))
}

pub(super) fn hide_unless_in_git(body: &mut Value) {
    if !SHOW_ALL.load(Ordering::Relaxed) {
        hide(body, false, &IN_GIT.read().unwrap_or_else(PoisonError::into_inner));
    }
}

fn hide(value: &mut Value, is_container: bool, in_git: &BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| hide(item, is_container, in_git)),
        Value::Object(map) => {
            for (key, child) in map {
                let typed = child.as_array_mut().filter(|_| is_typed(key, is_container));
                for item in typed.into_iter().flatten() {
                    let (item, is_argument) = match item {
                        Value::Object(variable) => (variable.get_mut("value"), false),
                        item => (Some(item), key != "env"),
                    };
                    if let Some(Value::String(text)) = item.filter(|it| !in_git.contains(it.text()))
                    {
                        *text = if is_argument { argument(text) } else { plain(text).to_owned() };
                    }
                }
                hide(child, is_container || CONTAINER_LISTS.contains(&key.as_str()), in_git);
            }
        }
        _ => {}
    }
}

fn plain(text: &str) -> &str {
    let is_number = text.len() <= MAX_DIGITS && text.bytes().all(|it| it.is_ascii_digit());
    let is_boolean = ["true", "false"].iter().any(|it| it.eq_ignore_ascii_case(text));
    if is_number || is_boolean || unknown::is_blank(text) { text } else { HIDDEN }
}

/// A flag keeps its name. What follows the letter of a short one is its value, as in `-psecret`.
fn argument(text: &str) -> String {
    let (name, value) = text.split_once('=').map_or((text, None), |(name, it)| (name, Some(it)));
    let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let is_flag = match (name.strip_prefix("--"), name.strip_prefix('-')) {
        (Some(long), _) => is_name(long),
        (_, Some(short)) => short.len() == 1 || (value.is_some() && is_wordlike(short)),
        _ => false,
    };
    match value {
        _ if !is_flag => plain(text).to_owned(),
        Some(value) => format!("{name}={}", plain(value)),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_what_git_holds_is_shown() {
        let pod = |value: &str, args: &[&str]| {
            let env = json!([{"name": "A", "value": value}, {"name": "PORT", "value": "8080"}]);
            json!({"spec": {"containers": [{"image": "web:1", "env": env, "args": args}]}})
        };
        let declared = pod("declared", &["serve"]);
        note_in_git(&declared);
        let shown = |body: &Value| crate::secret::for_display(body);
        assert_eq!(shown(&declared), declared);
        assert_eq!(
            shown(&pod("typed", &["serve", "--a=typed", "--b=true", "-c", "typed", "-ptyped"])),
            pod(HIDDEN, &["serve", "--a=(hidden)", "--b=true", "-c", HIDDEN, HIDDEN])
        );
    }
}
