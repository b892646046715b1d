//! The resources that take a manifest as it is.

use serde_json::Value;
use tenure_manifest::yaml;
use tenure_model::terraform::Declaration;
use tenure_model::{Json, unknown};

use super::{Input, Unclear, object};
use crate::attributes::{block, is_true, string_or};

pub(super) fn read_kubernetes(input: &Input) -> Result<Declaration, Unclear> {
    let attributes = input.attributes;
    // After an import, state has only the object as the server holds it.
    let given = if attributes["manifest"].is_null() { "object" } else { "manifest" };
    let manager = string_or(&block(&attributes["field_manager"])["name"], "Terraform");
    // The provider demands a namespace wherever the kind has one.
    let manifest = input.manifest(without_nulls(&attributes[given]), "")?;
    Ok(object(manifest, &attributes["object"]["metadata"]["uid"], &manager))
}

pub(super) fn read_kubectl(input: &Input) -> Result<Declaration, Unclear> {
    let attributes = input.attributes;
    let text = attributes["yaml_body"].text();
    // The provider applies the first document alone.
    let mut body = yaml::value(text).map_err(|error| match unknown::references(text).next() {
        Some(reference) => Unclear::Unknown(unknown::stand_in(reference)),
        None => Unclear::Invalid(format!("line {} of its yaml_body is not valid YAML", error.line)),
    })?;
    let namespace = attributes["override_namespace"].text();
    if !namespace.is_empty() && body["metadata"].is_object() {
        body["metadata"]["namespace"] = namespace.into();
    }
    let manager = match is_true(&attributes["server_side_apply"]) {
        true => string_or(&attributes["field_manager"], "kubectl"),
        false => "HashiCorp".into(),
    };
    Ok(object(input.manifest(body, "default")?, &attributes["uid"], &manager))
}

fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(map) => {
            let present = map.iter().filter(|(_, item)| !item.is_null());
            present.map(|(key, item)| (key, without_nulls(item))).collect()
        }
        Value::Array(items) => items.iter().map(without_nulls).collect(),
        _ => value.clone(),
    }
}
