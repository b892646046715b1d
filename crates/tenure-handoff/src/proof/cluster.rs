//! That a Terraform resource is on the cluster at hand.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;
use tenure_actions::proof;
use tenure_cluster::{Cluster, Target};
use tenure_model::terraform::{Declaration, Resource, Root};
use tenure_model::{Json, ObjectId, unknown};

use crate::world::World;

/// Settings with which a provider may end up elsewhere than its kubeconfig's context says, each
/// with its variable.
const DETOURS: &[(&str, &str)] = &[
    ("config_paths", "KUBE_CONFIG_PATHS"),
    ("config_context_cluster", "KUBE_CTX_CLUSTER"),
    ("proxy_url", "KUBE_PROXY_URL"),
];

/// By a UID or release record in state. `kubernetes_manifest` keeps neither, and a new resource
/// has no state, so where none of its provider's has one, the provider's own connection decides.
pub(crate) fn require_same_cluster(
    world: &World<'_>,
    root: &Root,
    resource: &Resource,
) -> Result<()> {
    let Err(refusal) = proof::state_is_on(root, Some(resource), &world.live) else { return Ok(()) };
    let peers = root.resources.iter().filter(|peer| peer.cluster == resource.cluster);
    let has_evidence = peers.flat_map(|peer| &peer.recorded).any(|declaration| {
        matches!(
            declaration,
            Declaration::Object { uid: Some(_), .. }
                | Declaration::Release { record: Some((_, Some(_))), .. }
        )
    });
    if !has_evidence && provider_connects_here(world, resource) == Some(true) {
        Ok(())
    } else {
        Err(refusal)
    }
}

fn provider_connects_here(world: &World<'_>, resource: &Resource) -> Option<bool> {
    let code = resource.code.as_ref()?;
    let provider = code.provider.as_ref().map_or(&Value::Null, |block| &block.attributes);
    let nested = &provider["kubernetes"];
    let settings = if nested.is_null() { provider } else { nested.get(0).unwrap_or(nested) };
    if settings.is_string() {
        return None;
    }
    let setting = |key: &str, variable: &str| match &settings[key] {
        Value::Null => std::env::var(variable).ok().filter(|text| !text.is_empty()),
        value => Some(value.text().to_owned()),
    };
    if DETOURS.iter().any(|(key, variable)| setting(key, variable).is_some()) {
        return None;
    }
    if let Some(host) = setting("host", "KUBE_HOST") {
        return Some(host.trim_end_matches('/') == world.cluster.server().trim_end_matches('/'));
    }
    let path = setting("config_path", "KUBE_CONFIG_PATH").filter(|path| unknown::is_known(path))?;
    let path: PathBuf = match Path::new(&path).strip_prefix("~") {
        Ok(rest) => std::env::home_dir()?.join(rest),
        Err(_) => code.base_dir.join(path),
    };
    let target = Target { kubeconfig: Some(path), context: setting("config_context", "KUBE_CTX") };
    let system = Cluster::connect(&target)
        .ok()?
        .get(&ObjectId::new("", "Namespace", "", "kube-system"))
        .ok()??;
    Some(world.live.uid == Some(system.uid))
}
