//! The changes in a plan.

use serde::Deserialize;
use serde_json::Value;
use tenure_model::terraform::{Action, Change};
use tenure_model::{FieldPath, Json, PathStep, unknown};

use super::{Instance, Stored, sensitive};
use crate::Problem;

#[derive(Deserialize)]
pub(super) struct ResourceChange {
    address: String,
    previous_address: Option<String>,
    #[serde(default)]
    mode: String,
    r#type: String,
    deposed: Option<String>,
    action_reason: Option<String>,
    change: Details,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    actions: Vec<String>,
    before: Value,
    after: Value,
    after_unknown: Value,
    before_sensitive: Value,
    after_sensitive: Value,
    replace_paths: Value,
    importing: Value,
}

pub(super) fn add_changes(
    stored: &mut Stored,
    changes: Vec<ResourceChange>,
    drift: Vec<ResourceChange>,
) -> Result<(), Problem> {
    for mut entry in changes {
        // It shares its address with the object that has replaced it.
        if let Some(key) = &entry.deposed {
            entry.address = format!("{} (deposed object {key})", entry.address);
            entry.previous_address = None;
        }
        let sensitive = entry.note_sensitive(stored);
        let instance = entry.instance_in(stored);
        let mut details = entry.change;
        mark_unknown(&mut details.after, &details.after_unknown, &entry.address);
        let importing = !details.importing.is_null();
        // The prior state already lists what the plan has yet to import.
        instance.state = Some(details.before.clone()).filter(|it| !it.is_null() && !importing);
        instance.sensitive = sensitive::marked(&details.before_sensitive);
        instance.change = Some(Change {
            action: action(&details.actions)?,
            reason: entry.action_reason,
            importing,
            deposed: entry.deposed.is_some(),
            previous_address: entry.previous_address,
            before: details.before,
            after: details.after,
            replace_paths: details.replace_paths.items().iter().map(path).collect(),
            sensitive,
            drifted_from: None,
        });
    }
    for entry in drift.into_iter().filter(|entry| entry.deposed.is_none()) {
        let sensitive = entry.note_sensitive(stored);
        let Details { before, after, .. } = &entry.change;
        // A refresh-only plan has drift and no changes.
        let unchanged =
            || Change { before: after.clone(), after: after.clone(), ..Change::default() };
        let change = entry.instance_in(stored).change.get_or_insert_with(unchanged);
        change.sensitive.extend(sensitive);
        change.drifted_from = Some(before.clone()).filter(|before| before != after);
    }
    Ok(())
}

impl ResourceChange {
    fn instance_in<'s>(&self, stored: &'s mut Stored) -> &'s mut Instance {
        stored.instances.entry(self.address.clone()).or_insert_with(|| Instance {
            type_name: self.r#type.clone(),
            is_data: self.mode == "data",
            ..Instance::default()
        })
    }

    /// Collects its sensitive strings, and returns their paths.
    fn note_sensitive(&self, stored: &mut Stored) -> Vec<FieldPath> {
        let Details { before, after, before_sensitive, after_sensitive, .. } = &self.change;
        let mut paths = [before_sensitive, after_sensitive].map(sensitive::marked).concat();
        paths.sort();
        paths.dedup();
        for side in [before, after] {
            sensitive::collect(&self.r#type, side, &paths, &mut stored.sensitive);
        }
        paths
    }
}

/// An action that is not known here could destroy something, so it is refused, not guessed.
fn action(actions: &[String]) -> Result<Action, Problem> {
    Ok(match actions.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["no-op"] => Action::NoOp,
        ["create"] | ["create", "forget"] | ["forget", "create"] => Action::Create,
        ["read" | "open"] => Action::Read,
        ["update"] => Action::Update,
        ["create", "delete"] | ["delete", "create"] => Action::Replace,
        ["delete"] => Action::Delete,
        ["forget"] => Action::Forget,
        _ => return Err(Problem::FormatVersion),
    })
}

fn mark_unknown(value: &mut Value, mirror: &Value, reference: &str) {
    match (value, mirror) {
        (value, Value::Bool(true)) => *value = unknown::stand_in(reference).into(),
        (Value::Object(map), Value::Object(marks)) => {
            for (key, mark) in marks.iter().filter(|(_, mark)| **mark != false) {
                let slot = map.entry(key).or_insert(Value::Null);
                mark_unknown(slot, mark, &format!("{reference}.{key}"));
            }
        }
        (Value::Array(items), Value::Array(marks)) => {
            for (index, (item, mark)) in items.iter_mut().zip(marks).enumerate() {
                mark_unknown(item, mark, &format!("{reference}[{index}]"));
            }
        }
        _ => {}
    }
}

pub(super) fn step(key: &Value) -> PathStep {
    key.as_u64()
        .map_or_else(|| PathStep::Key(key.text().to_owned()), |at| PathStep::Index(at as usize))
}

fn path(steps: &Value) -> FieldPath {
    FieldPath(steps.items().iter().map(step).collect())
}
