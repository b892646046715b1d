//! Keeps secrets out of the files that a handoff writes.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenure_model::helm::{ChartInstall, Rendering, ValuesLayer};
use tenure_model::terraform::Resource;
use tenure_model::{FieldPath, Json, ObjectId, PathStep, secret, words};

use crate::render::render_chart;
use crate::world::World;

pub(crate) const SUPPLY: &str = "supply it from outside Git, as through the chart's setting for an existing Secret or an ExternalSecret, and apply that first; \
     or write the new owner yourself and run this again";

/// Attributes that Terraform marks sensitive whatever they hold, or that are never written out.
#[rustfmt::skip]
const ALWAYS_MARKED: &[&str] = &[
    "live_manifest_incluster", "repository_password", "resources", "yaml_body", "yaml_incluster",
];

/// Shorter text turns up in a Secret by chance.
const MIN_SEARCHED_BYTES: usize = 4;

/// The most renders spent on finding which values reach a Secret.
const MAX_PROBES: usize = 64;

pub(crate) fn require_public_object(id: &ObjectId, body: &Value) -> Result<()> {
    let has_data = body["data"].entries().chain(body["stringData"].entries()).next().is_some();
    if id.is("", "Secret") && has_data {
        refuse!(
            "the values of {id} would be written into Git";
            "leave it with its owner and hand over the rest one by one, or have an ExternalSecret or a SealedSecret supply it"
        );
    }
    refuse_any(&format!("in {id}"), "is sensitive", secret::found_in(body))
}

/// Refuses values that Terraform calls sensitive, that are named like credentials, or that the
/// chart puts into a Secret, even as a hash.
pub(crate) fn require_public_values(world: &World<'_>, install: &ChartInstall) -> Result<()> {
    let (values, place) =
        (install.merged_values(), format!("in the values of release {}", install.release));
    refuse_any(&place, "is sensitive", secret::found_in(&values))?;

    require_out_of_secrets(world, install, &values, &place)?;
    // The key of a feature that is switched off is still a key. The chart need not render like that.
    let all_on = switched_on(&values);
    let renders = |values: &Value| {
        let values = vec![ValuesLayer { values: values.clone(), location: None }];
        let install = ChartInstall { values, set: Vec::new(), ..install.clone() };
        world.fresh_reader().is_ok_and(|reader| render_chart(world, &reader, &install).is_ok())
    };
    if all_on != values && renders(&all_on) {
        require_out_of_secrets(world, install, &all_on, &place)?;
    }
    Ok(())
}

fn switched_on(values: &Value) -> Value {
    let switch = |(key, value): (&String, &Value)| match key.to_lowercase().contains("enable") {
        true if *value == false => (key.clone(), true.into()),
        _ => (key.clone(), switched_on(value)),
    };
    if values.is_object() { values.entries().map(switch).collect() } else { values.clone() }
}

fn require_out_of_secrets(
    world: &World<'_>,
    install: &ChartInstall,
    values: &Value,
    place: &str,
) -> Result<()> {
    let reader = world.fresh_reader()?;
    let stored_with = |values: Value| {
        let values = vec![ValuesLayer { values, location: None }];
        render_chart(world, &reader, &ChartInstall { values, set: Vec::new(), ..install.clone() })
            .map(|it| stored(&it))
    };
    let usual = stored_with(values.clone())?;
    let leaves: Vec<_> = leaves(values, &FieldPath::default())
        .into_iter()
        .filter(|(_, text)| !text.is_empty())
        .collect();
    if usual.is_empty() || leaves.is_empty() {
        return Ok(());
    }
    let is_stored = |text: &str| {
        usual.iter().any(|it| it == text || (text.len() >= MIN_SEARCHED_BYTES && it.contains(text)))
    };
    let found = leaves.iter().filter(|(_, text)| is_stored(text)).map(|(path, _)| path.clone());
    refuse_any(place, "ends up in a Secret", found.collect())?;

    // Changes some of the values and halves those for as long as a Secret changes with them.
    let (mut suspects, mut found, mut probes) = (vec![&leaves[..]], Vec::new(), 0);
    while let Some(group) = suspects.pop() {
        probes += 1;
        let outcome = stored_with(altered(values, group));
        match (outcome, group) {
            (Ok(data), _) if data == usual => {}
            // A value that the chart checks against a list of its own is no secret.
            (Err(_), [_]) => {}
            (_, [_, _, ..]) if probes < MAX_PROBES => {
                suspects.extend(group.chunks(group.len().div_ceil(2)))
            }
            _ => found.extend(group.iter().map(|(path, _)| path.clone())),
        }
    }
    refuse_any(place, "decides what a Secret holds", found)
}

/// Terraform marks what derives from a sensitive value, even one that tenure was never given.
pub(crate) fn require_unmarked(
    resource: &Resource,
    marked: &[FieldPath],
    attributes: &Value,
) -> Result<()> {
    let is_release = resource.type_name == "helm_release";
    let is_secret = |path: &&FieldPath| {
        let Some(PathStep::Key(attribute)) = path.0.first() else { return false };
        let is_copy = is_release && ["metadata", "manifest"].contains(&attribute.as_str());
        let has_value = path.get(attributes).is_some_and(|it| !super::objects::is_blank(it));
        has_value && !is_copy && !ALWAYS_MARKED.contains(&attribute.as_str())
    };
    refuse_any(
        &format!("of {}", resource.address),
        "is sensitive",
        marked.iter().filter(is_secret).cloned().collect(),
    )
}

fn refuse_any(place: &str, what: &str, paths: Vec<FieldPath>) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    refuse!("{} {place} {what}, and would be written into Git", words::list(paths.iter().map(FieldPath::dotted), 5); "{SUPPLY}")
}

/// Every string and number, as text.
fn leaves(value: &Value, path: &FieldPath) -> Vec<(FieldPath, String)> {
    match value {
        Value::Object(map) => map.iter().flat_map(|(key, it)| leaves(it, &path.key(key))).collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, it)| leaves(it, &path.index(at))).collect()
        }
        Value::String(text) => vec![(path.clone(), text.clone())],
        Value::Number(number) => vec![(path.clone(), number.to_string())],
        Value::Bool(_) | Value::Null => Vec::new(),
    }
}

fn altered(values: &Value, group: &[(FieldPath, String)]) -> Value {
    let mut values = values.clone();
    for (path, text) in group {
        if let Some(value) = values.pointer_mut(&path.to_string()) {
            *value = value
                .as_f64()
                .map_or_else(|| json!(format!("{text}1")), |number| json!(number as i64 ^ 1));
        }
    }
    values
}

/// What the rendered Secrets hold, sorted, less what differs from one render to the next anyway.
fn stored(rendering: &Rendering) -> Vec<String> {
    let mut texts = Vec::new();
    for secret in rendering.manifests.iter().filter(|it| it.id.is("", "Secret")) {
        for field in ["data", "stringData"] {
            for (key, value) in secret.body[field].entries() {
                let path = FieldPath::default().key(field).key(key);
                if rendering
                    .unstable
                    .iter()
                    .any(|(id, it)| *id == secret.id && path.starts_with(it))
                {
                    continue;
                }
                let decoded = BASE64_STANDARD.decode(value.text()).ok().filter(|_| field == "data");
                texts.push(
                    decoded.map_or(value.text().into(), |it| String::from_utf8_lossy(&it).into()),
                );
            }
        }
    }
    texts.sort();
    texts
}
