//! Renders a live Application from a checkout, as Argo CD rendered it.

use std::sync::Arc;

use serde_json::{Value, json};
use tenure_argocd::Context;
use tenure_cluster::Cluster;
use tenure_model::argocd::{
    Application, INSTALLATION_ID, Revision, Settings, TRACKING_ID, Tracking,
};
use tenure_model::helm::Rendering;
use tenure_model::{BlindSpot, Json, Manifest};

use crate::Reader;

const MAX_LABEL_LENGTH: usize = 63;

/// What Argo CD tells Helm about the destination.
#[derive(Default)]
pub struct Capabilities {
    version: String,
    api_versions: Vec<String>,
}

impl Capabilities {
    pub fn of(cluster: &Cluster) -> Self {
        let version = cluster.server_version().unwrap_or_default();
        let version = version.trim_start_matches('v').split(['-', '+']).next().unwrap_or_default();
        let api_versions = cluster.api_versions().map(str::to_owned).collect();
        Self { version: version.to_owned(), api_versions }
    }
}

/// The objects of all sources, with Argo CD's tracking marks. A partial answer is none.
pub fn render(
    app: &Application,
    revision: &Revision<'_>,
    settings: &Settings,
    capabilities: &Capabilities,
    reader: &Reader,
) -> Result<Rendering, BlindSpot> {
    let pinned = pinned(app, revision, capabilities);
    let context =
        Context { repositories: &reader.repositories, renderer: &reader.renderer, settings };
    let mut whole = Rendering::default();
    for source in tenure_argocd::render(&pinned, &context) {
        if let Some(spot) = source.rendering.blind_spots.into_iter().next() {
            return Err(spot);
        }
        if let Some(assumption) = source.assumption {
            let why = format!("nothing shows that {assumption}");
            return Err(BlindSpot::new("", why, "pass --repo URL=DIR"));
        }
        whole.manifests.extend(source.rendering.manifests);
        whole.unstable.extend(source.rendering.unstable);
    }
    whole.manifests.iter_mut().for_each(|manifest| mark(manifest, app, settings));
    Ok(whole)
}

fn pinned(app: &Application, revision: &Revision<'_>, capabilities: &Capabilities) -> Application {
    let status = &app.manifest.body["status"];
    let sources = revision.sources.iter().zip(&revision.names).enumerate();
    let sources = sources.filter(|(_, (source, _))| source.is_object());
    let sources = sources.map(|(index, (&source, &name))| {
        let mut source = source.clone();
        source["targetRevision"] = name.into();
        let is_helm = status["sourceTypes"].get(index).unwrap_or(&status["sourceType"]) == "Helm";
        if is_helm && !capabilities.version.is_empty() {
            set_unless_given(&mut source, "helm", "kubeVersion", json!(capabilities.version));
            set_unless_given(&mut source, "helm", "apiVersions", json!(capabilities.api_versions));
        }
        source
    });
    let sources: Vec<Value> = sources.collect();
    let mut spec = json!({"project": app.project(), "destination": app.spec()["destination"]});
    match sources.as_slice() {
        [only] if !app.has_multiple_sources() => spec["source"] = only.clone(),
        _ => spec["sources"] = sources.into(),
    }
    let manifest = Manifest { body: Arc::new(json!({"spec": spec})), ..app.manifest.clone() };
    Application { manifest, generated_by: None }
}

fn set_unless_given(holder: &mut Value, block: &str, key: &str, value: Value) {
    if holder[block][key].is_null() {
        set(holder, block, key, value);
    }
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
    if id.kind == "CustomResourceDefinition" {
        return;
    }
    let instance = app.instance_name(settings);
    if settings.tracking != Tracking::Annotation {
        let short: String = instance.chars().take(MAX_LABEL_LENGTH).collect();
        let label = short.trim_end_matches(|c: char| !c.is_alphanumeric());
        set(metadata, "labels", &settings.instance_label, label.into());
    }
    if settings.tracking != Tracking::Label {
        let destination = app.spec()["destination"]["namespace"].text();
        let namespace = if id.namespace.is_empty() { destination } else { &id.namespace };
        let mark = format!("{instance}:{}/{}:{namespace}/{}", id.group, id.kind, id.name);
        set(metadata, "annotations", TRACKING_ID, mark.into());
        if !settings.installation_id.is_empty() {
            set(metadata, "annotations", INSTALLATION_ID, settings.installation_id.clone().into());
        }
    }
}
