//! Explains what is OutOfSync, as `tenure drift` does. That asks Argo CD and may be slow, so it
//! has a thread of its own and a small copy of the cluster, and is done once for each state.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use tenure_argocd::api::Client;
use tenure_cluster::Cluster;
use tenure_drift::desired::{self, Access};
use tenure_estate::{Reader, Sources};
use tenure_model::ObjectId;
use tenure_model::argocd::{Application, GROUP, SyncStatus};
use tenure_model::live::{LiveCluster, LiveObject};
use tenure_rules::drift::{self, Cause};

const APPS_AT_ONCE: usize = 20;
/// An explanation is made afresh this often, in case Argo CD could not be asked the last time.
const LIFETIME_SECONDS: i64 = 900;

/// Why one object differs.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Explanation {
    pub(super) application: ObjectId,
    pub(super) object: ObjectId,
    pub(super) cause: Cause,
    pub(super) writer: String,
}

/// An Application's state, as a digest, and what was found in it.
type Known = BTreeMap<ObjectId, (u64, BTreeSet<Explanation>)>;

#[derive(Default)]
pub(super) struct Explainer {
    known: Known,
    working: Option<JoinHandle<Result<Known>>>,
}

impl Explainer {
    /// Takes in the work that has finished, if any has.
    pub(super) fn collect(&mut self) -> Option<Result<()>> {
        let done = self.working.take_if(|working| working.is_finished())?.join();
        let found =
            done.unwrap_or_else(|_| Err(anyhow!("explaining drift panicked; please report this")));
        Some(found.map(|found| self.known.extend(found)))
    }

    /// At least one explanation for each object that is OutOfSync. It starts on what is new.
    pub(super) fn explanations(
        &mut self,
        live: &LiveCluster,
        cluster: &Cluster,
    ) -> Vec<Explanation> {
        let apps = live.objects.iter().filter(|object| object.id.is(GROUP, "Application"));
        let apps = apps.filter_map(|app| Application::from_manifest(app.manifest()?));
        let apps = apps.filter(|app| app.status().sync() == SyncStatus::OutOfSync);
        let (mut before, mut all, mut stale) =
            (std::mem::take(&mut self.known), Vec::new(), Known::new());
        for app in apps {
            let (application, objects) = (&app.manifest.id, out_of_sync(&app));
            let (state, known) = (digest(&app, &objects, live), before.remove(application));
            if known.as_ref().is_none_or(|known| known.0 != state) && stale.len() < APPS_AT_ONCE {
                stale.insert(application.clone(), (state, BTreeSet::new()));
            }
            for object in objects {
                let found =
                    known.iter().flat_map(|known| &known.1).filter(|found| found.object == object);
                let mut found: Vec<_> = found.cloned().collect();
                if found.is_empty() {
                    let (application, writer) =
                        (application.clone(), Cause::Unknown.name().to_owned());
                    found.push(Explanation { application, object, cause: Cause::Unknown, writer });
                }
                all.extend(found);
            }
            self.known.extend(known.map(|known| (application.clone(), known)));
        }
        if self.working.is_none() && !stale.is_empty() {
            let (part, cluster) = (part_for(&stale, live), cluster.clone());
            self.working = Some(thread::spawn(move || explain(stale, part, cluster)));
        }
        all
    }
}

fn out_of_sync(app: &Application) -> Vec<ObjectId> {
    let resources = app.resources().into_iter();
    resources.filter(|resource| resource.is_out_of_sync()).map(|resource| resource.id).collect()
}

fn digest(app: &Application, objects: &[ObjectId], live: &LiveCluster) -> u64 {
    let (mut hasher, status) = (DefaultHasher::new(), app.status());
    (objects, status.compared(), status.operation_state().finished_at()).hash(&mut hasher);
    (Timestamp::now().as_second() / LIFETIME_SECONDS).hash(&mut hasher);
    let managers =
        objects.iter().filter_map(|id| live.object(id)).flat_map(|object| &object.managers);
    for manager in managers.filter(|manager| manager.subresource != "status") {
        (&manager.name, manager.time, &manager.fields).hash(&mut hasher);
    }
    hasher.finish()
}

/// These Applications, their objects, and what else an explanation reads.
fn part_for(apps: &Known, live: &LiveCluster) -> LiveCluster {
    let chosen =
        apps.keys().filter_map(|id| Application::from_manifest(live.object(id)?.manifest()?));
    let deployed: BTreeSet<_> =
        chosen.flat_map(|app| app.resources()).map(|resource| resource.id).collect();
    let context = drift::bodies_needed();
    let is_wanted = |LiveObject { id, body, .. }: &&LiveObject| {
        let configures_argo = body.is_some() && (id.is("", "ConfigMap") || id.is("", "Secret"));
        apps.contains_key(id)
            || deployed.contains(id)
            || configures_argo
            || context.iter().any(|(group, kind)| id.is(group, kind))
    };
    LiveCluster {
        context: live.context.clone(),
        server: live.server.clone(),
        uid: live.uid.clone(),
        kinds: live.kinds.clone(),
        objects: live.objects.iter().filter(is_wanted).cloned().collect(),
        unread_kinds: live.unread_kinds.clone(),
        ..LiveCluster::default()
    }
}

fn explain(mut apps: Known, mut part: LiveCluster, cluster: Cluster) -> Result<Known> {
    // The reflector's copies lack what the last sync did.
    for app in part.objects.iter_mut().filter(|object| apps.contains_key(&object.id)) {
        app.body = cluster.get(&app.id)?.and_then(|whole| whole.body);
    }
    let estate = Reader::new(Sources::default())?.read(|| Ok(vec![Arc::new(part)]))?;
    let id_of = |owner| Some(&estate.app(owner)?.live.as_ref()?.manifest.id);
    let mut owners = desired::owners(&estate);
    owners.retain(|&owner| id_of(owner).is_some_and(|id| apps.contains_key(id)));
    let access = Access { clusters: &[cluster], argocd: Client::from_environment(), reader: None };
    let differences =
        drift::explain(&estate, &desired::gather(&estate, &owners, &access)?).differences;
    for difference in differences.into_iter().filter(|difference| !difference.hidden) {
        let Some(application) = id_of(difference.owner).cloned() else { continue };
        let writer =
            difference.writer.map_or(Cause::Unknown.name().to_owned(), |writer| writer.who.name);
        let (object, cause) = (difference.object, difference.cause);
        apps.entry(application.clone()).or_default().1.insert(Explanation {
            application,
            object,
            cause,
            writer,
        });
    }
    Ok(apps)
}
