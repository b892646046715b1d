//! What Argo CD's `kustomize edit` calls do to a kustomization.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use tenure_files::Sandbox;
use tenure_model::Json;

use super::{list, take_list};
use crate::input::scalar_text;

pub(super) fn apply(
    overrides: &Value,
    kustomization: &mut Value,
    dir: &Path,
    sandbox: &Sandbox,
) -> Result<(), String> {
    for key in ["namePrefix", "nameSuffix", "namespace"] {
        if !overrides[key].text().is_empty() {
            kustomization[key] = overrides[key].clone();
        }
    }
    set_images(kustomization, overrides["images"].items());
    for replica in overrides["replicas"].items() {
        let count: u32 = scalar_text(&replica["count"])
            .parse()
            .map_err(|_| "the Application gives a replica count that is not a number")?;
        let replicas = list(kustomization, "replicas");
        replicas.retain(|existing| existing["name"] != replica["name"]);
        replicas.push(json!({"name": replica["name"], "count": count}));
    }
    if overrides["labelWithoutSelector"] != true {
        add(kustomization, "commonLabels", overrides, "forceCommonLabels")?;
    } else if overrides["commonLabels"].is_object() {
        let templates = overrides["labelIncludeTemplates"] == true;
        let labels = json!({"pairs": overrides["commonLabels"], "includeTemplates": templates});
        list(kustomization, "labels").push(labels);
    }
    add(kustomization, "commonAnnotations", overrides, "forceCommonAnnotations")?;
    list(kustomization, "patches").extend_from_slice(overrides["patches"].items());

    let components = list(kustomization, "components");
    for component in overrides["components"].items() {
        let is_skipped = overrides["ignoreMissingComponents"] == true
            && sandbox.resolve(&dir.join(component.text())).is_err();
        if !is_skipped && !components.contains(component) {
            components.push(component.clone());
        }
    }
    Ok(())
}

fn add(
    kustomization: &mut Value,
    field: &str,
    overrides: &Value,
    force: &str,
) -> Result<(), String> {
    for (key, value) in overrides[field].entries() {
        if !kustomization[field].is_object() {
            kustomization[field] = json!({});
        }
        if kustomization[field].get(key).is_some() && overrides[force] != true {
            return Err(format!(
                "its {field} has {key} already, and the Application lacks {force}"
            ));
        }
        kustomization[field][key] = scalar_text(value).into();
    }
    Ok(())
}

/// Each argument is `[NAME=]IMAGE[:TAG][@DIGEST]`, where `*` keeps what the kustomization has.
fn set_images(kustomization: &mut Value, arguments: &[Value]) {
    if arguments.is_empty() {
        return;
    }
    let existing = take_list(kustomization, "images").into_iter();
    let mut images: BTreeMap<_, _> =
        existing.map(|it| (it["name"].text().to_owned(), it)).collect();
    for argument in arguments.iter().map(Json::text) {
        let (old_name, reference) = argument.split_once('=').unwrap_or(("", argument));
        let (tagged, digest) = reference.split_once('@').unwrap_or((reference, ""));
        let tag = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        let (image, tag) = tag.unwrap_or((tagged, ""));
        let (name, new_name) = if old_name.is_empty() { (image, "") } else { (old_name, image) };

        let before = images.remove(name).unwrap_or_default();
        let mut entry = json!({"name": name});
        for (key, part) in [("newName", new_name), ("newTag", tag), ("digest", digest)] {
            entry[key] = if part == "*" { before[key].text() } else { part }.into();
        }
        images.insert(name.into(), entry);
    }
    kustomization["images"] = images.into_values().collect();
}
