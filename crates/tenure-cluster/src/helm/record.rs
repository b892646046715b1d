//! One release record: JSON, usually gzipped, in base64, and in a Secret in base64 again.

use std::borrow::Cow;
use std::io::Read;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;
use tenure_manifest::yaml;
use tenure_model::helm::{RESOURCE_POLICY, survives_uninstall};
use tenure_model::live::{ApiKind, Release};
use tenure_model::{Json, Manifest, ObjectId, Recorded, secret};

use crate::api::Parser;
use crate::discovery::Discovery;

/// The 1 MiB that a record can be inflates to about 20 MiB for the largest charts.
const MAX_INFLATED_BYTES: usize = 64 << 20;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

pub(super) enum Opened {
    /// The parts of a release that labels do not give.
    Contents(Box<Release>),
    Unwanted,
    /// Why, in words that quote nothing from the record.
    Corrupt(String),
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Store<'a> {
    #[serde(borrow)]
    data: Data<'a>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Data<'a> {
    #[serde(borrow)]
    release: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Record<'a> {
    name: String,
    info: Info,
    #[serde(borrow)]
    chart: Option<Chart<'a>>,
    #[serde(default)]
    config: Value,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
    #[serde(default)]
    apply_method: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Info {
    status: String,
    first_deployed: Option<String>,
    last_deployed: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Chart<'a> {
    metadata: ChartName,
    #[serde(borrow)]
    files: Option<Vec<File<'a>>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartName {
    name: String,
    version: String,
}

#[derive(Deserialize)]
struct File<'a> {
    name: String,
    #[serde(borrow)]
    data: Option<Cow<'a, str>>,
}

#[derive(Deserialize)]
struct Hook {
    #[serde(default)]
    manifest: String,
}

pub(super) fn opener(
    discovery: Arc<Discovery>,
    naming: Option<Arc<[String]>>,
) -> impl Parser<Opened> {
    move |store: &ApiKind, json: &str| {
        let namespace = crate::metadata::id(store, json)?.namespace;
        let stored = serde_json::from_str::<Store>(json)?.data.release;
        let reader = Reader { discovery: &discovery, namespace: &namespace };
        let opened = inflate(&stored, store.kind == "Secret")
            .and_then(|record| reader.open(&record, naming.as_deref()));
        Ok(Some(opened.unwrap_or_else(Opened::Corrupt)))
    }
}

fn inflate(stored: &str, in_secret: bool) -> Result<Vec<u8>, String> {
    let mut decoded = STANDARD.decode(stored);
    if in_secret {
        decoded = decoded.and_then(|inner| STANDARD.decode(inner));
    }
    let decoded = decoded.map_err(|_| "is not base64")?;
    if !decoded.starts_with(&GZIP_MAGIC) {
        return Ok(decoded);
    }
    let mut inflated = Vec::new();
    let mut capped = GzDecoder::new(decoded.as_slice()).take(MAX_INFLATED_BYTES as u64 + 1);
    match capped.read_to_end(&mut inflated) {
        Ok(0..=MAX_INFLATED_BYTES) => Ok(inflated),
        Ok(_) => Err(format!("inflates to over {} MiB", MAX_INFLATED_BYTES >> 20)),
        Err(_) => Err("does not inflate".to_owned()),
    }
}

struct Reader<'a> {
    discovery: &'a Discovery,
    namespace: &'a str,
}

impl Reader<'_> {
    fn open(&self, json: &[u8], naming: Option<&[String]>) -> Result<Opened, String> {
        let record: Record = serde_json::from_slice(json).map_err(|_| "is not a Helm release")?;
        let chart = record.chart.unwrap_or_default();
        let crds: Vec<_> = chart.files.iter().flatten().filter_map(crd_text).collect();
        let hooks: Vec<_> = record.hooks.into_iter().flatten().map(|hook| hook.manifest).collect();
        let texts = || [&record.manifest].into_iter().chain(&hooks).chain(&crds);
        let holds = |name: &String| *name == record.name || texts().any(|text| text.contains(name));
        if naming.is_some_and(|names| !names.iter().any(holds)) {
            return Ok(Opened::Unwanted);
        }
        let mut release = Release {
            first_deployed: record.info.first_deployed.and_then(|time| time.parse().ok()),
            last_deployed: record.info.last_deployed.and_then(|time| time.parse().ok()),
            chart: chart.metadata.name,
            chart_version: chart.metadata.version,
            server_side: record.apply_method == "ssa",
            values: record.config,
            ..Release::default()
        };
        if record.info.status != "uninstalled" {
            let manifests = self.manifests(&record.manifest)?;
            release.manifests = manifests.into_iter().map(Recorded::packed).collect();
            release.manifests.shrink_to_fit();
            release.hooks = self.ids(&hooks)?;
            release.crds = self.ids(&crds)?;
            release.kept_items = self.ids(&kept_lists(&record.manifest))?;
        }
        Ok(Opened::Contents(Box::new(release)))
    }

    fn manifests(&self, text: &str) -> Result<Vec<Manifest>, String> {
        let mut manifests = yaml::manifests(text, None, self.namespace)
            .map_err(|_| "holds a manifest that is not valid YAML")?;
        for Manifest { id, body, .. } in &mut manifests {
            if self.discovery.kind(&id.group, &id.kind).is_some_and(|kind| !kind.namespaced) {
                id.namespace.clear();
            }
            secret::mask(Arc::make_mut(body));
        }
        Ok(manifests)
    }

    fn ids(&self, texts: &[String]) -> Result<Vec<ObjectId>, String> {
        let mut ids = Vec::new();
        for text in texts {
            ids.extend(self.manifests(text)?.into_iter().map(|manifest| manifest.id));
        }
        Ok(ids)
    }
}

fn crd_text(file: &File<'_>) -> Option<String> {
    let extension = file.name.strip_prefix("crds/")?.rsplit_once('.')?.1.to_lowercase();
    let data = file.data.as_deref().filter(|_| matches!(&*extension, "yaml" | "yml" | "json"))?;
    Some(String::from_utf8_lossy(&STANDARD.decode(data).ok()?).into_owned())
}

fn kept_lists(manifest: &str) -> Vec<String> {
    if !manifest.contains(RESOURCE_POLICY) || !manifest.contains("items") {
        return Vec::new();
    }
    let documents = yaml::documents(manifest).into_iter().flatten().map(|it| it.value);
    let is_kept =
        |it: &Value| survives_uninstall(it["metadata"]["annotations"][RESOURCE_POLICY].text());
    documents.filter(|it| it["items"].is_array() && is_kept(it)).map(|it| it.to_string()).collect()
}
