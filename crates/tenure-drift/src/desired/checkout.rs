//! Renders a live Application from a checkout, as Argo CD rendered it.

use std::sync::Arc;

use serde_json::{Value, json};
use tenure_estate::Reader;
use tenure_model::argocd::{
    Application, INSTALLATION_ID, Revision, Settings, TRACKING_ID, Tracking, TrackingId,
};
use tenure_model::helm::{Capabilities, Rendering};
use tenure_model::{BlindSpot, Manifest, kinds};

const MAX_LABEL_LENGTH: usize = 63;

/// The objects of all sources at a revision, with Argo CD's tracking marks.
pub fn render(
    app: &Application,
    revision: &Revision<'_>,
    settings: &Settings,
    capabilities: Option<&Capabilities>,
    reader: &Reader,
) -> Result<Rendering, BlindSpot> {
    let unresolved = || BlindSpot::new("", "its status names no revision", "refresh it");
    let mut pinned = revision.version().ok_or_else(unresolved)?.applied_to(app);
    // What the hydrator wrote is an ordinary source, and that is the one compared.
    let spec = Arc::make_mut(&mut pinned.manifest.body).get_mut("spec");
    spec.and_then(Value::as_object_mut).map(|spec| spec.remove("sourceHydrator"));
    let mut whole = reader.render_whole(&pinned, settings, capabilities)?;
    whole.manifests.iter_mut().for_each(|manifest| mark(manifest, app, settings));
    Ok(whole)
}

fn set(holder: &mut Value, block: &str, key: &str, value: Value) {
    let Some(holder) = holder.as_object_mut() else { return };
    match holder.entry(block).or_insert(Value::Null) {
        Value::Object(block) => drop(block.insert(key.to_owned(), value)),
        other => *other = json!({key: value}),
    }
}

fn mark(manifest: &mut Manifest, app: &Application, settings: &Settings) {
    let id = &manifest.id;
    let Some(metadata) = Arc::make_mut(&mut manifest.body).get_mut("metadata") else { return };
    if kinds::is_crd(id) {
        return;
    }
    let instance = app.instance_name(settings);
    if settings.tracking != Tracking::Annotation {
        let short: String = instance.chars().take(MAX_LABEL_LENGTH).collect();
        let label = short.trim_end_matches(|c: char| !c.is_alphanumeric());
        set(metadata, "labels", &settings.instance_label, label.into());
    }
    if settings.tracking != Tracking::Label {
        let mark = TrackingId::new(app, settings, id).to_string();
        set(metadata, "annotations", TRACKING_ID, mark.into());
        if !settings.installation_id.is_empty() {
            set(metadata, "annotations", INSTALLATION_ID, settings.installation_id.clone().into());
        }
    }
}
