//! A ConfigMap that exists while Terraform applies. Helm's record does not say which root wrote
//! it, so only this tells an interrupted bootstrap from another root's Argo CD.

use anyhow::Result;
use serde_json::json;
use tenure_actions::MANAGER;
use tenure_cluster::Deletion;
use tenure_model::ObjectId;

use super::site::Site;

fn id() -> ObjectId {
    ObjectId::new("", "ConfigMap", "kube-system", "tenure-bootstrap")
}

pub(super) fn is_set(site: &Site) -> Result<bool> {
    let Some(cluster) = site.cluster() else { return Ok(false) };
    Ok(cluster.get_raw(&id())?.is_some_and(|it| it["data"]["cluster"] == site.name))
}

pub(super) fn set(site: &Site) -> Result<()> {
    let (Some(cluster), id) = (site.cluster(), id()) else { return Ok(()) };
    let mark = json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": {"name": id.name, "namespace": id.namespace},
        "data": {"cluster": site.name},
    });
    cluster.writer(MANAGER).apply(&mark, true)?;
    Ok(())
}

pub(super) fn remove(site: &Site) -> Result<()> {
    if let Some(cluster) = site.cluster()
        && is_set(site)?
    {
        cluster.writer(MANAGER).delete(&id(), &Deletion::default())?;
    }
    Ok(())
}
