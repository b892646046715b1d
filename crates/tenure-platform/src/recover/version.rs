//! Which version of Argo CD to go back to, and its objects.

use std::fmt;

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tenure_actions::{Preview, refuse};
use tenure_cluster::Cluster;
use tenure_drift::desired::render;
use tenure_estate::Reader;
use tenure_git::WorkTree;
use tenure_intervene::pin::{self, Target};
use tenure_model::argocd::{Application, HistoryEntry, Phase, Settings, is_hook, is_never_applied};
use tenure_model::helm::Rendering;
use tenure_model::pin::Version;
use tenure_model::{Json, Manifest, ObjectId};

use crate::objects::is_controller;

/// A version, as the pause keeps it from one run to the next.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Choice {
    History(u64),
    /// A commit's hash, or a chart version.
    Revision(String),
    /// The Application's sources, as the working tree has them.
    Checkout,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::History(id) => write!(f, "history entry {id}"),
            Self::Revision(revision) => write!(f, "revision {revision}"),
            Self::Checkout => write!(f, "the checkout"),
        }
    }
}

impl Choice {
    pub(super) fn named(revision: &str) -> Result<Self> {
        Ok(Self::Revision(
            WorkTree::here().commit(revision)?.unwrap_or_else(|| revision.to_owned()),
        ))
    }

    pub(super) fn newest(app: &Application) -> Option<Self> {
        history(app).next().map(|entry| Self::History(entry.id()))
    }

    /// The version before the one that Argo CD applied, or tried to apply, last.
    pub(super) fn before_the_last_sync(app: &Application) -> Result<Self> {
        let state = app.status().operation_state();
        let failed = (state.phase() != Phase::Succeeded).then(|| state.request());
        let mut tried = app.operation().or(failed).into_iter().flat_map(|it| it.revisions());
        let newest = history(app).next().and_then(HistoryEntry::version);
        // A sync that did not finish has no entry, so the newest entry is the one before it.
        let is_new = |it: &str| newest.iter().all(|n| n.revisions.iter().all(|known| known != it));
        let entry = match tried.any(is_new) {
            true => return Self::newest(app).context("the Application has no history"),
            false => {
                let (version, _) = pin::choose(app, &Target::Previous)?;
                history(app).find(|entry| entry.version().as_ref() == Some(&version))
            }
        };
        entry
            .map(|it| Self::History(it.id()))
            .ok_or_else(|| refuse("Argo CD is pinned", "name a revision with --to"))
    }

    pub(super) fn version(&self, app: &Application, reader: &Reader) -> Result<Version> {
        let sources: Vec<Value> = app.sources().into_iter().cloned().collect();
        let followed = |source: &Value| source["targetRevision"].text().to_owned();
        let mut revisions: Vec<String> = sources.iter().map(followed).collect();
        match self {
            Self::Checkout => {}
            Self::History(id) => return Ok(pin::choose(app, &Target::History(*id))?.0),
            Self::Revision(wanted) => {
                // An entry also has the chart version and the settings of its time.
                let mut entries = history(app).filter_map(HistoryEntry::version);
                if let Some(version) = entries.find(|it| it.revisions.contains(wanted)) {
                    return Ok(version);
                }
                let is_version = wanted.trim_start_matches('v').split('.').count() == 3;
                let has_it = |source: &Value| match source["chart"].is_string() {
                    true => is_version,
                    false => reader.repositories.checkout(source["repoURL"].text(), wanted).is_ok(),
                };
                let moved = revisions.iter_mut().zip(&sources).filter(|(_, it)| has_it(it));
                if moved.map(|(revision, _)| revision.clone_from(wanted)).count() == 0 {
                    bail!("no source of {} has a revision {wanted}; run `git fetch`", app.name());
                }
            }
        }
        Ok(Version { revisions, sources })
    }
}

/// The newest first.
fn history(app: &Application) -> impl Iterator<Item = HistoryEntry<'_>> {
    app.status().history().rev()
}

/// What Argo CD would apply, with its tracking marks and without hooks.
pub(super) struct Render(Rendering);

impl Render {
    pub(super) fn of(
        app: &Application,
        version: &Version,
        settings: &Settings,
        cluster: &Cluster,
        reader: &Reader,
    ) -> Result<Self> {
        let revision = version.as_revision();
        let capabilities = cluster.capabilities()?;
        let render = |settings: &Settings| {
            render(app, &revision, settings, Some(&capabilities), reader)
                .map_err(|spot| refuse(format!("cannot render {version}: {}", spot.why), spot.help))
        };
        let mut rendering = render(settings)?;
        // The bad commit may have changed how Argo CD marks its objects.
        let own = rendering.manifests.iter().find(|it| Settings::are_in(&it.id));
        let own = own.map(|it| Settings::of(&it.id.namespace, &it.body, &[], |_| false));
        let marks =
            |it: &Settings| (it.tracking, it.instance_label.clone(), it.installation_id.clone());
        if let Some(own) =
            own.filter(|own| own.tracking_is_configured && marks(own) != marks(settings))
        {
            rendering = render(&own)?;
        }
        rendering.manifests.retain(|it| !is_hook(it) && !is_never_applied(it));
        Ok(Self(rendering))
    }

    pub(super) fn objects(&self) -> &[Manifest] {
        &self.0.manifests
    }

    pub(super) fn runs_a_controller(&self) -> bool {
        self.objects().iter().any(|it| is_controller(&it.id) && it.body["spec"]["replicas"] != 0)
    }

    /// Whether an object comes out differently each time, as a generated password does.
    pub(super) fn is_unstable(&self, id: &ObjectId) -> bool {
        self.0.unstable.iter().any(|(other, _)| other == id)
    }

    /// The objects that `other` adds, lacks or has otherwise.
    pub(super) fn differences<'r>(&'r self, other: &'r Self) -> Vec<&'r ObjectId> {
        let find =
            |render: &'r Self, id: &ObjectId| render.objects().iter().find(|it| it.id == *id);
        let is_same = |a: &Manifest, b: &Manifest| {
            let unstable = || self.0.unstable.iter().filter(|(id, _)| *id == a.id);
            let changes = Preview::between(&a.id, &a.body, &b.body).changes;
            changes.iter().all(|it| unstable().any(|(_, path)| it.path.starts_with(path)))
        };
        let changed =
            self.objects().iter().filter(|a| !find(other, &a.id).is_some_and(|b| is_same(a, b)));
        let added = other.objects().iter().filter(|it| find(self, &it.id).is_none());
        changed.chain(added).map(|it| &it.id).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn app(operation: Value, state: Value) -> Application {
        let source = json!({"repoURL": "https://git.example.com/a.git", "path": "argocd"});
        let entry = |id, revision| json!({"id": id, "revision": revision, "source": source});
        let body = json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": "argocd"},
            "spec": {"source": source}, "operation": operation,
            "status": {"history": [entry(4, "a"), entry(5, "b"), entry(6, "b")], "operationState": state},
        });
        Application::from_manifest(Manifest::new(body, "argocd", None)).unwrap()
    }

    #[test]
    fn the_good_version_is_the_one_before_the_last_attempt() {
        let sync = |revision| json!({"sync": {"revision": revision}});
        let cases = [
            (Value::Null, json!({"phase": "Succeeded", "operation": sync("b")}), 4),
            (sync("c"), json!({"phase": "Succeeded"}), 6),
            (sync("b"), json!({"phase": "Running"}), 4),
            (Value::Null, json!({"phase": "Failed", "operation": sync("c")}), 6),
        ];
        for (operation, state, id) in cases {
            let choice = Choice::before_the_last_sync(&app(operation, state)).unwrap();
            assert_eq!(choice, Choice::History(id));
        }
    }
}
