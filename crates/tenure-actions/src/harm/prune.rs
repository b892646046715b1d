//! The data that an Application would delete by itself, if its source came to lack it.

use serde_json::Value;
use tenure_cluster::Cluster;
use tenure_model::argocd::Application;
use tenure_model::{ObjectId, deletion};

use super::marks::{self, NO_PRUNE};

#[derive(Clone)]
pub struct Exposed {
    pub id: ObjectId,
    /// `None` where it cannot be read: in another cluster, or not by this user.
    pub live: Option<Value>,
}

/// `host` holds the Application. Argo CD heeds `Prune=false` among an Application's own options only
/// from 3.4 on, so `heeds_default` is asked whether this one is known to.
pub fn exposed_to_prune(
    app: &Application,
    host: &Cluster,
    heeds_default: impl FnOnce() -> bool,
) -> Vec<Exposed> {
    if !app.prunes() {
        return Vec::new();
    }
    let has_default = ["Prune=false", "Prune=confirm"].iter().any(|it| app.has_sync_option(it));
    let is_spared_by_default = has_default && heeds_default();
    let exposed = |id: ObjectId| {
        let live = match app.deploys_here().then(|| host.get_raw(&id)) {
            Some(Ok(live)) => Some(live?),
            _ => None,
        };
        let body = live.as_ref().unwrap_or(&Value::Null);
        let has_own = marks::options(body).any(|option| option.starts_with("Prune="));
        let is_spared = if has_own { marks::has(body, NO_PRUNE) } else { is_spared_by_default };
        (!is_spared && deletion::may_lose_data(&id, live.as_ref())).then_some(Exposed { id, live })
    };
    let ids = app.resources().into_iter().filter(|it| !it.hook).map(|it| it.id);
    ids.filter(|id| deletion::may_lose_data(id, None)).filter_map(exposed).collect()
}
