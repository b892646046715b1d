//! What Helm and Argo CD leave in a cluster when they deploy a service, written without running either.

use std::io::Write;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::service::{Service, kind, text};

const DEPLOYED_AT: &str = "2026-01-01T00:00:00Z";
const REVISION: &str = "0123456789abcdef0123456789abcdef01234567";

/// Marks the objects as a release's, and gives that release's records.
pub(super) fn helm_release(
    service: &Service,
    objects: &mut [Value],
    revisions: usize,
) -> Result<Vec<Value>> {
    let Service { name, namespace, .. } = service;
    let (mut manifest, mut templates) = (String::new(), Vec::new());
    for object in objects {
        let (file, source) = (
            format!("templates/{}.yaml", kind(object).to_lowercase()),
            serde_saphyr::to_string(object)?,
        );
        manifest += &format!("---\n# Source: {name}/{file}\n{source}");
        templates.push(json!({"name": file, "data": BASE64_STANDARD.encode(source)}));
        object["metadata"]["labels"]["app.kubernetes.io/managed-by"] = json!("Helm");
        object["metadata"]["annotations"] =
            json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
    }
    let record = |revision: usize| {
        let status = if revision == revisions { "deployed" } else { "superseded" };
        let release = json!({
            "name": name, "namespace": namespace, "version": revision, "manifest": manifest,
            "config": {"replicas": 3},
            "info": {"status": status, "first_deployed": DEPLOYED_AT, "last_deployed": DEPLOYED_AT},
            "chart": {"metadata": {"apiVersion": "v2", "name": name, "version": "1.0.0"}, "templates": templates},
        });
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(release.to_string().as_bytes())?;
        Ok(json!({
            "apiVersion": "v1", "kind": "Secret", "type": "helm.sh/release.v1",
            "metadata": {
                "name": format!("sh.helm.release.v1.{name}.v{revision}"), "namespace": namespace,
                "labels": {"owner": "helm", "name": name, "status": status, "version": revision.to_string()},
            },
            "stringData": {"release": BASE64_STANDARD.encode(gzip.finish()?)},
        }))
    };
    (1..=revisions).map(record).collect()
}

/// Marks the objects as client-side applied by an Application, and gives that Application.
pub(super) fn application(service: &Service, objects: &mut [Value]) -> Value {
    let Service { name, namespace, .. } = service;
    let mut resources = Vec::new();
    for object in objects {
        let api_version = text(object, "/apiVersion");
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let (kind, object_name) = (kind(object), text(object, "/metadata/name"));
        resources.push(json!({
            "group": group, "version": version, "kind": kind,
            "namespace": namespace, "name": object_name, "status": "Synced",
        }));
        let tracking_id = format!("{name}:{group}/{kind}:{namespace}/{object_name}");
        object["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": tracking_id});
        object["metadata"]["annotations"]["kubectl.kubernetes.io/last-applied-configuration"] =
            object.to_string().into();
    }
    let source = json!({"repoURL": "https://git.example.com/platform.git", "path": format!("services/{name}")});
    let mut application = tenure_lab::application(name, source.clone(), namespace);
    application["spec"]["syncPolicy"] = json!({"automated": {"selfHeal": true}});
    application["status"] = json!({
        "resources": resources, "sourceType": "Directory", "reconciledAt": DEPLOYED_AT,
        "sync": {"status": "Synced", "revision": REVISION}, "health": {"status": "Healthy"},
        "history": [{"id": 0, "revision": REVISION, "source": source, "deployedAt": DEPLOYED_AT}],
        "operationState": {
            "operation": {"sync": {"revision": REVISION}}, "phase": "Succeeded", "startedAt": DEPLOYED_AT,
            "syncResult": {"revision": REVISION, "source": source, "resources": resources},
        },
    });
    application
}
