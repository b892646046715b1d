//! The resources that own some fields of an object that is somebody else's.

use serde_json::{Value, json};
use tenure_model::terraform::Declaration;
use tenure_model::{FieldPath, Json, PathStep, kinds};

use super::spelling::string_map;
use super::typed::{DIALECT, encode_secret};
use super::{Input, Unclear};
use crate::attributes::{block, string, string_or};

pub(super) const TYPES: &[&str] = &[
    "kubernetes_annotations",
    "kubernetes_config_map_v1_data",
    "kubernetes_env",
    "kubernetes_labels",
    "kubernetes_node_taint",
    "kubernetes_secret_v1_data",
];

pub(super) fn read(input: &Input) -> Result<Declaration, Unclear> {
    let attributes = input.attributes;
    let metadata = block(&attributes["metadata"]);
    let (api_version, kind) = match input.type_name {
        "kubernetes_config_map_v1_data" => ("v1", "ConfigMap"),
        "kubernetes_secret_v1_data" => ("v1", "Secret"),
        "kubernetes_node_taint" => ("v1", "Node"),
        _ => (attributes["api_version"].text(), attributes["kind"].text()),
    };
    let name = metadata.as_str().map_or_else(|| string(&metadata["name"]), str::to_owned);
    let mut body = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}});
    if !metadata["namespace"].text().is_empty() {
        body["metadata"]["namespace"] = metadata["namespace"].clone();
    }
    let mut owned = Owned { body, paths: Vec::new() };
    let template = kinds::pod_template(kind);
    match input.type_name {
        "kubernetes_labels" => owned.map("/metadata/labels", &attributes["labels"]),
        "kubernetes_annotations" => {
            owned.map("/metadata/annotations", &attributes["annotations"]);
            owned.map(
                &format!("{template}/metadata/annotations"),
                &attributes["template_annotations"],
            );
        }
        "kubernetes_node_taint" => owned.list("/spec/taints", &attributes["taint"]),
        "kubernetes_env" => {
            let is_init = !attributes["init_container"].text().is_empty();
            let (argument, list) = if is_init {
                ("init_container", "initContainers")
            } else {
                ("container", "containers")
            };
            let container = format!("{template}/spec/{list}/0");
            *owned.slot(&format!("{container}/name")) = attributes[argument].clone();
            owned.list(&format!("{container}/env"), &attributes["env"]);
        }
        _ => owned.map("/data", &attributes["data"]),
    }
    if kind == "Secret" {
        encode_secret(&mut owned.body);
    }
    let manager = string_or(&attributes["field_manager"], "Terraform");
    let manifest = input.manifest(owned.body, "default")?;
    Ok(Declaration::Fields { manifest, paths: owned.paths, manager })
}

/// A body that grows with the paths that are owned in it.
struct Owned {
    body: Value,
    paths: Vec<FieldPath>,
}

impl Owned {
    /// Owns each key. An unknown map is one unknown key, not the whole map.
    fn map(&mut self, pointer: &str, map: &Value) {
        let map = map.as_str().map_or_else(|| string_map(map), |unknown| json!({unknown: unknown}));
        for (key, value) in map.entries() {
            self.slot(pointer)[key] = value.clone();
            self.paths.push(FieldPath::parse(pointer).key(key));
        }
    }

    fn list(&mut self, pointer: &str, blocks: &Value) {
        let items: Vec<_> = blocks.items().iter().map(|item| DIALECT.block("item", item)).collect();
        self.paths.extend((0..items.len()).map(|index| FieldPath::parse(pointer).index(index)));
        *self.slot(pointer) = items.into();
    }

    /// Makes the way to `pointer`, whose only index is 0.
    fn slot(&mut self, pointer: &str) -> &mut Value {
        FieldPath::parse(pointer).0.into_iter().fold(&mut self.body, |parent, step| match step {
            PathStep::Key(key) => &mut parent[key],
            PathStep::Index(_) => {
                if parent.is_null() {
                    *parent = json!([null]);
                }
                &mut parent[0]
            }
        })
    }
}
