//! gitops-bridge-dev/gitops-bridge: Argo CD, its cluster Secret and the first Applications.

use serde_json::{Value, json};
use tenure_manifest::yaml;
use tenure_model::terraform::Declaration;
use tenure_model::{Json, Manifest, unknown};

use super::{Call, release, setting};
use crate::attributes::is_unknown;

pub(super) fn read(call: &mut Call) {
    let argocd = call.input("argocd");
    // The default version differs between versions of the module.
    let defaults = ["argo-cd", "argocd", "https://argoproj.github.io/argo-helm", "argo-cd", ""];
    let install = call.switch(&[("create", true), ("install", true)]);
    call.add(&install, "helm_release.argocd", 0.into(), release(argocd, defaults));

    let create = call.switch(&[("create", true)]);
    if !call.input("cluster").is_null() {
        call.add(&create, "kubernetes_secret_v1.cluster", 0.into(), secret(call.input("cluster")));
    }

    let namespace = setting(argocd, "namespace", "argocd");
    let location = &call.module.location;
    for (name, text) in call.each("apps") {
        let Some(body) = yaml::value(text.text()).ok().filter(Value::is_object) else {
            call.unknown.push("apps");
            continue;
        };
        // The chart lies inside the module, and all that it does is print this manifest.
        let manifest = Manifest::new(body, namespace.text(), Some(location.clone()));
        let attributes = json!({"name": name, "namespace": namespace});
        if let Some(resource) =
            call.add(&create, "helm_release.bootstrap", name.as_str().into(), attributes)
        {
            let manager = "terraform-provider-helm".into();
            resource.declared = vec![Declaration::Object { manifest, uid: None, manager }];
        }
    }
}

fn secret(cluster: &Value) -> Value {
    let name = setting(cluster, "cluster_name", "in-cluster");
    let common =
        json!({"cluster_name": name, "environment": setting(cluster, "environment", "dev")});
    let own = json!({"enable_argocd": true, "argocd.argoproj.io/secret-type": "cluster"});
    json!({
        "metadata": [{
            "name": setting(cluster, "secret_name", name.clone()),
            "namespace": setting(cluster, "secret_namespace", "argocd"),
            "labels": merged(&[&common, &own, &cluster["addons"]]),
            "annotations": merged(&[&common, &cluster["metadata"]]),
        }],
        "data": {"name": name, "server": setting(cluster, "server", "https://kubernetes.default.svc")},
    })
}

/// An unknown map leaves an unknown key, so that the rest stays of use.
fn merged(maps: &[&Value]) -> Value {
    let known =
        maps.iter().flat_map(|map| map.entries()).map(|(key, value)| (key.clone(), value.clone()));
    let open =
        maps.iter().filter(|map| is_unknown(map)).flat_map(|map| unknown::references(map.text()));
    known.chain(open.map(unknown::stand_in).map(|key| (key.clone(), key.into()))).collect()
}
