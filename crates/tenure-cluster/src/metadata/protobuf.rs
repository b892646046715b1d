//! The same from protobuf, in which lists of metadata cost the server and us a third less.
//!
//! The field numbers are those of `k8s.io/apimachinery/pkg/apis/meta/v1/generated.proto`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use prost::Message;
use tenure_model::live::{ApiKind, FieldManager, LiveObject};
use tenure_model::{ObjectId, secret};

use super::{FieldSets, Reference, compact};
use crate::{ClusterError, Result};

#[derive(Message)]
struct Object {
    #[prost(message, required, tag = "1")]
    metadata: Metadata,
}

#[derive(Message)]
struct Metadata {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "3")]
    namespace: String,
    #[prost(string, tag = "5")]
    uid: String,
    #[prost(message, optional, tag = "8")]
    created: Option<Time>,
    #[prost(message, optional, tag = "9")]
    deleted: Option<Time>,
    #[prost(btree_map = "string, string", tag = "11")]
    labels: BTreeMap<String, String>,
    /// Nothing makes their values be UTF-8.
    #[prost(btree_map = "string, bytes", tag = "12")]
    annotations: BTreeMap<String, Vec<u8>>,
    #[prost(message, repeated, tag = "13")]
    owner_references: Vec<Reference>,
    #[prost(string, repeated, tag = "14")]
    finalizers: Vec<String>,
    #[prost(message, repeated, tag = "17")]
    managed_fields: Vec<Entry>,
}

#[derive(Message)]
struct Time {
    #[prost(int64, optional, tag = "1")]
    seconds: Option<i64>,
}

#[derive(Message)]
struct Entry {
    #[prost(string, tag = "1")]
    manager: String,
    #[prost(string, tag = "2")]
    operation: String,
    #[prost(message, optional, tag = "4")]
    time: Option<Time>,
    #[prost(message, optional, tag = "7")]
    fields: Option<Fields>,
    #[prost(string, tag = "8")]
    subresource: String,
}

#[derive(Message)]
struct Fields {
    #[prost(string, optional, tag = "1")]
    json: Option<String>,
}

/// Reads one `PartialObjectMetadata`.
pub(crate) fn read(kind: &ApiKind, bytes: &[u8], field_sets: &FieldSets) -> Result<LiveObject> {
    let Object { metadata } = Object::decode(bytes).map_err(|_| ClusterError::unexpected())?;
    let annotations = (metadata.annotations.into_iter())
        .filter(|(key, _)| !secret::annotation_holds_values(key))
        .map(|(key, value)| (key, String::from_utf8_lossy(&value).into_owned()));
    let managers = metadata.managed_fields.into_iter().map(|entry| FieldManager {
        name: entry.manager,
        applied: entry.operation == "Apply",
        subresource: entry.subresource,
        time: timestamp(entry.time),
        fields: field_sets.shared(entry.fields.and_then(|it| it.json).as_deref().unwrap_or("{}")),
    });
    let (group, kind) = (kind.group.clone(), kind.kind.clone());
    Ok(compact(LiveObject {
        id: ObjectId { group, kind, namespace: metadata.namespace, name: metadata.name },
        uid: metadata.uid,
        created: timestamp(metadata.created),
        deleting: metadata.deleted.is_some(),
        labels: metadata.labels.into_iter().collect(),
        annotations: annotations.collect(),
        finalizers: metadata.finalizers,
        owner_references: metadata.owner_references.into_iter().map(Into::into).collect(),
        managers: managers.collect(),
        body: None,
    }))
}

fn timestamp(time: Option<Time>) -> Option<Timestamp> {
    Timestamp::from_second(time?.seconds?).ok()
}
