//! The resources of a state, raw or as `show -json` prints it.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tenure_model::terraform::{cluster_type, with_key};
use tenure_model::{FieldPath, Json};

use super::{Instance, Stored, plan, sensitive};
use crate::{Problem, declare};

/// Resources with no part in Kubernetes only fill the code's unknowns. This much of their JSON is
/// parsed, the smallest first, so that a huge state costs little more than reading it.
const BYSTANDER_BYTES: usize = 8 << 20;

/// Types that rules look into, beside clusters and what goes into them.
const ALSO_READ: &[&str] = &[
    "aws_caller_identity",
    "aws_eks_cluster_auth",
    "aws_eks_pod_identity_association",
    "aws_iam_openid_connect_provider",
    "aws_iam_role",
    "terraform_remote_state",
];

#[derive(Deserialize)]
pub(super) struct RawResource<'a> {
    module: Option<String>,
    #[serde(default)]
    mode: String,
    r#type: String,
    name: String,
    #[serde(default)]
    provider: String,
    #[serde(borrow, default)]
    instances: Vec<RawInstance<'a>>,
}

#[derive(Deserialize)]
struct RawInstance<'a> {
    #[serde(default)]
    index_key: Value,
    deposed: Option<String>,
    /// OpenTofu's, when instances differ in their provider.
    provider: Option<String>,
    #[serde(borrow)]
    attributes: Option<&'a RawValue>,
    sensitive_attributes: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Values<'a> {
    #[serde(borrow)]
    root_module: Module<'a>,
    outputs: BTreeMap<String, Output<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module<'a> {
    #[serde(borrow)]
    resources: Vec<ShownResource<'a>>,
    child_modules: Vec<Module<'a>>,
}

#[derive(Deserialize)]
struct ShownResource<'a> {
    address: String,
    #[serde(default)]
    mode: String,
    r#type: String,
    deposed_key: Option<String>,
    #[serde(borrow)]
    values: Option<&'a RawValue>,
    sensitive_values: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(super) struct Output<'a> {
    #[serde(default)]
    sensitive: bool,
    #[serde(borrow)]
    value: Option<&'a RawValue>,
}

/// An instance whose attributes are still text.
struct Entry<'a> {
    address: String,
    instance: Instance,
    attributes: &'a str,
    secret_paths: Vec<FieldPath>,
}

pub(super) fn from_raw(
    resources: Vec<RawResource>,
    outputs: &BTreeMap<String, Output>,
) -> Result<Stored, Problem> {
    let mut entries = Vec::new();
    for resource in resources {
        let is_data = resource.mode == "data";
        let module = resource.module.map(|module| module + ".").unwrap_or_default();
        let mode = if is_data { "data." } else { "" };
        let block = format!("{module}{mode}{}.{}", resource.r#type, resource.name);
        for raw in resource.instances.into_iter().filter(|raw| raw.deposed.is_none()) {
            let provider_alias = alias(raw.provider.as_ref().unwrap_or(&resource.provider));
            let type_name = resource.r#type.clone();
            let paths = parse(text(raw.sensitive_attributes))?;
            entries.push(Entry {
                address: with_key(&block, &raw.index_key),
                instance: Instance { type_name, is_data, provider_alias, ..Instance::default() },
                attributes: text(raw.attributes),
                secret_paths: paths.items().iter().map(raw_path).collect(),
            });
        }
    }
    assemble(entries, outputs, unwrap_dynamic)
}

pub(super) fn from_shown(values: Values) -> Result<Stored, Problem> {
    let mut entries = Vec::new();
    let mut modules = vec![values.root_module];
    while let Some(module) = modules.pop() {
        modules.extend(module.child_modules);
        for shown in module.resources.into_iter().filter(|shown| shown.deposed_key.is_none()) {
            let (type_name, is_data) = (shown.r#type, shown.mode == "data");
            entries.push(Entry {
                address: shown.address,
                instance: Instance { type_name, is_data, ..Instance::default() },
                attributes: text(shown.values),
                secret_paths: sensitive::marked(&parse(text(shown.sensitive_values))?),
            });
        }
    }
    assemble(entries, &values.outputs, |_| {})
}

fn assemble(
    mut entries: Vec<Entry>,
    outputs: &BTreeMap<String, Output>,
    tidy: fn(&mut Value),
) -> Result<Stored, Problem> {
    let mut room = BYSTANDER_BYTES;
    entries.sort_by_key(|entry| entry.attributes.len());
    let mut is_kept = |Entry { instance, attributes, .. }: &Entry| {
        let type_name = instance.type_name.as_str();
        let matters = declare::is_family(type_name)
            || cluster_type(type_name).is_some()
            || ALSO_READ.contains(&type_name);
        if !matters {
            room = room.saturating_sub(attributes.len());
        }
        matters || room > 0
    };
    let entries: Vec<_> = entries.into_iter().map(|entry| (is_kept(&entry), entry)).collect();
    let read = entries.into_par_iter().map(|(is_kept, entry)| {
        let Entry { address, instance, attributes, secret_paths } = entry;
        let (mut value, mut secrets) = (json!({}), Vec::new());
        if is_kept || !secret_paths.is_empty() {
            value = parse(attributes)?;
            tidy(&mut value);
            sensitive::collect(&instance.type_name, &value, &secret_paths, &mut secrets);
        }
        let state = Some(if is_kept { value } else { json!({}) });
        Ok(((address, Instance { state, sensitive: secret_paths, ..instance }), secrets))
    });
    let (instances, secrets): (Vec<_>, Vec<_>) = read.collect::<Result<_, Problem>>()?;
    let (instances, sensitive) = (BTreeMap::from_iter(instances), secrets.concat());
    let mut stored = Stored { instances, sensitive, ..Stored::default() };
    for output in outputs.values().filter(|output| output.sensitive) {
        sensitive::collect_all(&parse(text(output.value))?, &mut stored.sensitive);
    }
    Ok(stored)
}

fn text(raw: Option<&RawValue>) -> &str {
    raw.map_or("null", RawValue::get)
}

/// Fails only on nesting that no provider writes.
fn parse(text: &str) -> Result<Value, Problem> {
    serde_json::from_str(text).map_err(|_| Problem::Unrecognized)
}

/// What is left of `module.a.provider["host/namespace/type"].alias` without the provider itself.
fn alias(provider: &str) -> String {
    let Some((module, rest)) = provider.split_once("provider[\"") else { return String::new() };
    let alias = rest.split_once("\"]").map_or("", |(_, alias)| alias.trim_start_matches('.'));
    format!("{module}{alias}")
}

fn raw_path(steps: &Value) -> FieldPath {
    let step = |step: &Value| plan::step(step["value"].get("value").unwrap_or(&step["value"]));
    FieldPath(steps.items().iter().map(step).collect())
}

/// Raw state stores an attribute of no fixed type as its value and its type.
fn unwrap_dynamic(attributes: &mut Value) {
    for attribute in attributes.as_object_mut().into_iter().flat_map(|map| map.values_mut()) {
        let kind = &attribute["type"];
        let is_type = kind.is_array() || ["string", "number", "bool"].contains(&kind.text());
        if is_type
            && attribute.entries().map(|(key, _)| key).all(|key| key == "type" || key == "value")
            && let Some(value) = attribute.get_mut("value")
        {
            *attribute = value.take();
        }
    }
}
