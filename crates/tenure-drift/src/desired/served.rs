//! Makes sense of the objects that Argo CD's API serves, whose Secrets are masked in its own way.

use std::sync::Arc;

use serde_json::Value;
use tenure_model::drift::{Desired, Pair};
use tenure_model::live::{ApiKind, LiveObject};
use tenure_model::{BlindSpot, Json, ObjectId, secret, unknown};

/// An object of a cluster that only Argo CD can read.
pub(super) fn live_object(id: &ObjectId, json: &str) -> Option<LiveObject> {
    let body: Value = serde_json::from_str(json).ok()?;
    let version = body["apiVersion"].text().rsplit('/').next()?.to_owned();
    let kind =
        ApiKind { group: id.group.clone(), kind: id.kind.clone(), version, ..ApiKind::default() };
    tenure_cluster::live_object_with_body(&kind, json).ok().map(super::fully_masked)
}

/// Gives each desired key of a Secret the live key's digest where Argo CD found the two equal.
/// `seen` is the live Secret as Argo CD compared it.
pub(super) fn unmask(pair: &mut Pair, seen: &LiveObject) -> Result<(), BlindSpot> {
    let (Desired::Body(manifest), Some(live)) = (&mut pair.desired, &pair.live) else {
        return Ok(());
    };
    let Some((seen, live)) = seen.body.as_ref().zip(live.body.as_ref()) else { return Ok(()) };
    let is_current = seen["metadata"]["resourceVersion"] == live["metadata"]["resourceVersion"];
    let data = Arc::make_mut(&mut manifest.body).get_mut("data").and_then(Value::as_object_mut);
    for (key, value) in data.into_iter().flatten() {
        if !is_current {
            *value = unknown::stand_in("secret").into();
        } else if *value == seen["data"][key] {
            *value = live["data"][key].clone();
        }
    }
    match is_current {
        true => Ok(()),
        false => Err(BlindSpot::new(
            format!("the values of {}", pair.id),
            "it has changed since Argo CD last compared it",
            "run the command again, or refresh the Application",
        )),
    }
}

/// An earlier render, in which a Secret's values cannot be compared with anything.
pub(super) fn without_secret_values(id: &ObjectId, mut body: Value) -> Value {
    if id.is("", "Secret") {
        secret::mask(&mut body);
        let data = body.get_mut("data").and_then(Value::as_object_mut);
        data.into_iter().flatten().for_each(|(_, v)| *v = unknown::stand_in("secret").into());
    }
    body
}
