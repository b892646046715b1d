//! A stand-in for the kubelet: it reports on each new Pod and runs nothing.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use crate::api::Api;

/// Each new watch begins with the Pods that are still pending, which retries any failed report.
const PENDING_PODS: &str =
    "/api/v1/pods?watch=1&timeoutSeconds=60&fieldSelector=status.phase%3DPending";
const RECONNECT_PAUSE: Duration = Duration::from_millis(500);
/// A Pod with this in an image's name never becomes ready.
const BROKEN_IMAGE: &str = "broken";

pub(crate) struct Kubelet {
    _alive: Arc<()>,
}

impl Kubelet {
    pub(crate) fn start(api: Api) -> Self {
        let alive = Arc::new(());
        let owner = Arc::downgrade(&alive);
        thread::spawn(move || {
            while owner.strong_count() > 0 {
                if watch(&api).is_err() {
                    thread::sleep(RECONNECT_PAUSE);
                }
            }
        });
        Self { _alive: alive }
    }
}

fn watch(api: &Api) -> Result<()> {
    for line in BufReader::new(api.stream(PENDING_PODS, "application/json")?).lines() {
        let event: Value = serde_json::from_str(&line?)?;
        let pod = &event["object"];
        if event["type"] == "ADDED"
            && let Some(namespace) = pod["metadata"]["namespace"].as_str()
            && let Some(name) = pod["metadata"]["name"].as_str()
        {
            let path =
                format!("/api/v1/namespaces/{namespace}/pods/{name}/status?fieldManager=kubelet");
            api.merge_patch(&path, &json!({"status": status(pod)}))?;
        }
    }
    Ok(())
}

fn status(pod: &Value) -> Value {
    let containers = pod["spec"]["containers"].as_array().into_iter().flatten();
    let broken = containers
        .filter_map(|container| container["image"].as_str())
        .any(|image| image.contains(BROKEN_IMAGE));
    let (phase, ready) = match (pod["spec"]["restartPolicy"] == "Always", broken) {
        (true, false) => ("Running", "True"),
        (true, true) => ("Running", "False"),
        (false, false) => ("Succeeded", "False"),
        (false, true) => ("Failed", "False"),
    };
    let since = &pod["metadata"]["creationTimestamp"];
    json!({"phase": phase, "conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": since}]})
}
