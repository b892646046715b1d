//! What each Argo CD is configured with: its settings, clusters and projects.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use tenure_model::argocd::{self, Application, RegisteredCluster, Settings, TRACKING_ID, Tracking};
use tenure_model::estate::ClusterId;
use tenure_model::live::LiveCluster;
use tenure_model::{Manifest, ObjectId, System};

use crate::identity::{Identity, Symbol, SymbolId, Symbols};
use crate::reader::Seen;
use crate::tree::{Origin, Tree};

#[derive(Default)]
pub(crate) struct Hosts {
    by_symbol: BTreeMap<SymbolId, Arc<Host>>,
    unknown: Host,
}

#[derive(Default)]
pub(crate) struct Host {
    pub(crate) settings: Arc<Settings>,
    pub(crate) settings_known: bool,
    pub(crate) clusters: Vec<RegisteredCluster>,
    pub(crate) projects: BTreeMap<String, Manifest>,
}

impl Hosts {
    pub(crate) fn of(&self, symbol: SymbolId) -> &Host {
        self.by_symbol.get(&symbol).map_or(&self.unknown, |host| host)
    }

    pub(crate) fn find(seen: &Seen, tree: &Tree, symbols: &Symbols, identity: &Identity) -> Self {
        let mut applied: BTreeMap<ClusterId, Vec<Manifest>> = BTreeMap::new();
        let mut add = |symbol: SymbolId, manifest: &Manifest| {
            if configures_argocd(&manifest.id) {
                applied.entry(identity.cluster(symbol)).or_default().push(manifest.clone());
            }
        };
        // The first sighting wins: what Argo CD syncs, then what Terraform set up, then the rest.
        for node in tree.nodes.iter().filter(|node| node.origin != Origin::Live) {
            let manifests = node.sources.iter().flat_map(|source| &source.rendering.manifests);
            manifests.for_each(|manifest| add(node.destination, manifest));
        }
        for holder in &seen.terraform.holders {
            let symbol = symbols.id(&holder.cluster);
            seen.terraform.manifests(holder).for_each(|manifest| add(symbol, manifest));
        }
        let hosts: HashSet<SymbolId> = tree.nodes.iter().map(|node| node.host).collect();
        let installed = tree.installed.iter().filter(|(symbol, _)| hosts.contains(symbol));
        installed.for_each(|(symbol, manifest)| add(*symbol, manifest));
        let rendered: HashSet<_> = applied.values().flatten().map(|m| m.location.clone()).collect();
        let by_hand = seen.loose.others.iter();
        let by_hand: Vec<&Manifest> = by_hand
            .filter(|m| configures_argocd(&m.id) && !rendered.contains(&m.location))
            .collect();

        let live_symbols = (0..seen.live.len()).map(|index| symbols.id(&Symbol::Live(index)));
        let mut by_cluster: BTreeMap<ClusterId, Arc<Host>> = BTreeMap::new();
        let mut hosts = Self::default();
        for symbol in tree.nodes.iter().map(|node| node.host).chain(live_symbols) {
            let cluster = identity.cluster(symbol);
            let host = by_cluster.entry(cluster).or_insert_with(|| {
                let live = identity.clusters.get(cluster).live.map(|index| &*seen.live[index]);
                let by_hand = by_hand.iter().copied().filter(|m| identity.may_hold(cluster, m));
                Arc::new(Host::new(applied.get(&cluster).map_or(&[], Vec::as_slice), live, by_hand))
            });
            hosts.by_symbol.insert(symbol, host.clone());
        }
        hosts
    }

    /// Whether another round of rendering with these would give what `earlier` gave.
    pub(crate) fn render_alike(&self, earlier: &Self) -> bool {
        self.by_symbol.iter().all(|(&symbol, now)| {
            let before = earlier.of(symbol);
            let options = |host: &Host| host.settings.data["kustomize.buildOptions"].clone();
            now.clusters == before.clusters
                && now.settings.namespace == before.settings.namespace
                && options(now) == options(before)
        })
    }
}

fn configures_argocd(id: &ObjectId) -> bool {
    id.is("", "Secret") || is_settings(id) || id.is(argocd::GROUP, "AppProject")
}

fn is_settings(id: &ObjectId) -> bool {
    id.is("", "ConfigMap") && id.name == "argocd-cm"
}

impl Host {
    fn new<'m>(
        applied: &[Manifest],
        live: Option<&LiveCluster>,
        by_hand: impl Iterator<Item = &'m Manifest>,
    ) -> Self {
        let objects = live.iter().flat_map(|cluster| &cluster.objects);
        let in_cluster: Vec<Manifest> =
            objects.filter(|o| configures_argocd(&o.id)).filter_map(|o| o.manifest()).collect();
        let by_hand: Vec<&Manifest> = by_hand.collect();
        let all = || applied.iter().chain(&in_cluster).chain(by_hand.iter().copied());

        // The cluster's own settings decide what its marks mean.
        let config_map = in_cluster.iter().chain(all()).find(|manifest| is_settings(&manifest.id));
        let mut settings = config_map.map_or_else(Settings::default, |manifest| {
            Settings::from_config_map(&manifest.id.namespace, &manifest.body["data"])
        });
        if tracks_by_label(&settings, config_map, live) {
            settings.assume_tracking(Tracking::Label);
        }
        let mut host = Self { settings: settings.into(), ..Self::default() };
        host.settings_known = config_map.is_some();
        for manifest in all() {
            if manifest.id.kind == "AppProject" {
                host.projects.entry(manifest.id.name.clone()).or_insert_with(|| manifest.clone());
            } else if let Some(cluster) = RegisteredCluster::from_secret(manifest)
                && host.clusters.iter().all(|known| known.name != cluster.name)
            {
                host.clusters.push(cluster);
            }
        }
        host
    }
}

/// An annotation speaks against Argo CD 2's default only if one of these Applications wrote it:
/// it may be another installation's, or have come with a copied manifest.
fn tracks_by_label(
    settings: &Settings,
    config_map: Option<&Manifest>,
    live: Option<&LiveCluster>,
) -> bool {
    let objects = || live.iter().flat_map(|cluster| &cluster.objects);
    let apps = objects().filter(|object| object.id.is(argocd::GROUP, "Application"));
    let apps: Vec<_> = apps.filter_map(|it| Application::from_manifest(it.manifest()?)).collect();
    if !argocd::seems_version_2(config_map.map_or(&serde_json::Value::Null, |it| &it.body), &apps) {
        return false;
    }
    let instances: HashSet<_> = apps.iter().map(|app| app.instance_name(settings)).collect();
    !objects().any(|object| {
        settings.tracked_by(object).is_some_and(|instance| instances.contains(&instance))
            && object.managers.iter().any(|manager| {
                manager.system() == System::ArgoCd && manager.fields.contains(TRACKING_ID)
            })
    })
}
