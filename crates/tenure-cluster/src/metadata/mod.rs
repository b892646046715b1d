//! From the server's JSON to a [`LiveObject`]. Secret values go no further than here.

pub(crate) mod protobuf;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Result, Value};
use tenure_model::live::{ApiKind, FieldManager, LiveObject, OwnerReference};
use tenure_model::{ObjectId, kinds, secret};

use crate::api::Parser;

/// The label of the Secrets in which Argo CD registers clusters.
pub(crate) const CLUSTER_SECRET_LABEL: (&str, &str) = ("argocd.argoproj.io/secret-type", "cluster");

/// What such a Secret says about which cluster it is, as against how to get in.
const CLUSTER_SECRET_IDENTITY: [&str; 2] = ["name", "server"];

#[derive(Deserialize)]
struct Object<M> {
    metadata: M,
}

#[derive(Deserialize)]
struct Name {
    name: String,
    #[serde(default)]
    namespace: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata<'a> {
    name: String,
    #[serde(default)]
    namespace: String,
    #[serde(default)]
    uid: String,
    creation_timestamp: Option<Timestamp>,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Option<BTreeMap<String, String>>,
    #[serde(borrow)]
    annotations: Option<BTreeMap<String, &'a RawValue>>,
    finalizers: Option<Vec<String>>,
    owner_references: Option<Vec<Reference>>,
    #[serde(borrow)]
    managed_fields: Option<Vec<Entry<'a>>>,
}

#[derive(Deserialize, prost::Message)]
#[serde(default, rename_all = "camelCase")]
struct Reference {
    #[prost(string, tag = "5")]
    api_version: String,
    #[prost(string, tag = "1")]
    kind: String,
    #[prost(string, tag = "3")]
    name: String,
    #[prost(string, tag = "4")]
    uid: String,
    #[prost(bool, optional, tag = "6")]
    controller: Option<bool>,
}

impl From<Reference> for OwnerReference {
    fn from(Reference { api_version, kind, name, uid, controller }: Reference) -> Self {
        let group = kinds::group_of(&api_version).to_owned();
        Self { group, kind, name, uid, controller: controller == Some(true) }
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry<'a> {
    manager: String,
    operation: &'a str,
    subresource: String,
    time: Option<Timestamp>,
    #[serde(borrow)]
    fields_v1: Option<&'a RawValue>,
}

/// Reads the metadata of one object of `kind`, given whole or as `PartialObjectMetadata`.
pub fn live_object(kind: &ApiKind, json: &str) -> Result<LiveObject> {
    read(kind, json, Arc::from)
}

/// As [`live_object`], with the body, in which a Secret's values are masked.
pub fn live_object_with_body(kind: &ApiKind, json: &str) -> Result<LiveObject> {
    let object = live_object(kind, json)?;
    let mut body = typed(kind, json)?;
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.remove("managedFields");
    }
    let identity = CLUSTER_SECRET_IDENTITY.map(|key| {
        let value = is_cluster_secret(&object).then(|| body["data"].get(key).cloned());
        Some((key, value??))
    });
    secret::remember_credentials_of(&body);
    secret::mask(&mut body);
    for (key, value) in identity.into_iter().flatten() {
        body["data"][key] = value;
    }
    Ok(LiveObject { body: Some(Arc::new(body)), ..object })
}

pub(crate) fn is_cluster_secret(object: &LiveObject) -> bool {
    let (label, value) = CLUSTER_SECRET_LABEL;
    object.id.is("", "Secret") && object.label(label) == Some(value)
}

/// Objects of a kind mostly have the same field sets, so a list keeps each once.
#[derive(Clone, Default)]
pub(crate) struct FieldSets(Arc<Mutex<BTreeSet<Arc<str>>>>);

impl FieldSets {
    fn shared(&self, fields: &str) -> Arc<str> {
        let mut seen = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        seen.get(fields).cloned().unwrap_or_else(|| {
            let fields = Arc::<str>::from(fields);
            seen.insert(fields.clone());
            fields
        })
    }
}

/// A parser for one list.
pub(crate) fn without_body() -> impl Parser<LiveObject> {
    let field_sets = FieldSets::default();
    move |kind: &ApiKind, json: &str| read(kind, json, |set| field_sets.shared(set)).map(Some)
}

pub(crate) fn with_body(kind: &ApiKind, json: &str) -> Result<Option<LiveObject>> {
    live_object_with_body(kind, json).map(Some)
}

pub(crate) fn raw(kind: &ApiKind, json: &str) -> Result<Option<Value>> {
    typed(kind, json).map(Some)
}

pub(crate) fn id(kind: &ApiKind, json: &str) -> Result<ObjectId> {
    let Name { name, namespace } = serde_json::from_str::<Object<Name>>(json)?.metadata;
    Ok(ObjectId { group: kind.group.clone(), kind: kind.kind.clone(), namespace, name })
}

/// The items of a list come without their kind.
fn typed(kind: &ApiKind, json: &str) -> Result<Value> {
    let mut body: serde_json::Map<_, _> = serde_json::from_str(json)?;
    body.insert("apiVersion".to_owned(), kind.api_version().into());
    body.insert("kind".to_owned(), kind.kind.clone().into());
    Ok(body.into())
}

fn read<'a>(
    kind: &ApiKind,
    json: &'a str,
    field_set: impl Fn(&'a str) -> Arc<str>,
) -> Result<LiveObject> {
    let metadata = serde_json::from_str::<Object<Metadata>>(json)?.metadata;
    let annotations = (metadata.annotations.into_iter().flatten())
        .filter(|(key, _)| !secret::annotation_holds_values(key))
        .map(|(key, value)| Ok((key, serde_json::from_str(value.get())?)));
    let owners = metadata.owner_references.unwrap_or_default().into_iter();
    let managers = metadata.managed_fields.unwrap_or_default().into_iter();
    let managers = managers.map(|entry| FieldManager {
        name: entry.manager,
        applied: entry.operation == "Apply",
        subresource: entry.subresource,
        time: entry.time,
        fields: field_set(entry.fields_v1.map_or("{}", RawValue::get)),
    });
    Ok(compact(LiveObject {
        id: ObjectId::new(&kind.group, &kind.kind, &metadata.namespace, &metadata.name),
        uid: metadata.uid,
        created: metadata.creation_timestamp,
        deleting: metadata.deletion_timestamp.is_some(),
        labels: metadata.labels.unwrap_or_default().into_iter().collect(),
        annotations: annotations.collect::<Result<_>>()?,
        finalizers: metadata.finalizers.unwrap_or_default(),
        owner_references: owners.map(Into::into).collect(),
        managers: managers.collect(),
        body: None,
    }))
}

fn compact(mut object: LiveObject) -> LiveObject {
    object.labels.shrink_to_fit();
    object.annotations.shrink_to_fit();
    object.owner_references.shrink_to_fit();
    object.managers.shrink_to_fit();
    object
}
