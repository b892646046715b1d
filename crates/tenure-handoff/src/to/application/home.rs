//! Where a new Application goes, and what it takes from its siblings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tenure_actions::harm::Harms;
use tenure_actions::proof::destination_is;
use tenure_files::shown;
use tenure_git::WorkTree;
use tenure_model::argocd::{Application, GROUP, IN_CLUSTER_SERVER, Truth};
use tenure_model::estate::App;
use tenure_model::{Json, ObjectId, repo_url, words};
use tenure_sync::Project;

use super::DEFERRED;
use crate::application::{file_of, parent_of};
use crate::render::Desired;
use crate::world::World;

/// Sync options that are a sibling's own business, or that rebuild objects.
const NOT_INHERITED: &[&str] = &["Force=true", "Replace=true"];

pub(super) struct Home<'w> {
    world: &'w World<'w>,
    pub(super) dir: PathBuf,
    pub(super) parent: Option<&'w App>,
    siblings: Vec<&'w App>,
}

impl<'w> Home<'w> {
    /// Beside `relative` if given, else among the Applications that deploy to the same cluster.
    pub(super) fn find(world: &'w World<'w>, relative: Option<&'w App>) -> Result<Self> {
        let is_parent = |app: &App| world.apps().any(|other| other.parent == Some(app.owner));
        let mut families: BTreeMap<PathBuf, Vec<&App>> = BTreeMap::new();
        for app in world.apps().filter(|app| relative.is_none_or(|it| it.owner == app.owner)) {
            let fits = relative.is_some()
                || (!is_parent(app)
                    && destination_is(&app.spec, &world.host, &world.cluster).is_ok());
            if let Some(dir) =
                file_of(app)?.filter(|_| fits).and_then(|file| Some(file.parent()?.to_owned()))
            {
                families.entry(dir).or_default().push(app);
            }
        }
        if let Some(name) = &world.request.parent {
            let parent =
                world.app(name)?.with_context(|| format!("there is no Application {name}"))?;
            let Some(dir) = plain_directories(parent).next() else {
                refuse!(
                    "Application {name} has no directory of plain YAML in the paths given";
                    "name its checkout with --repo, or write the new Application yourself and run this again"
                );
            };
            let siblings = families.remove(dir).unwrap_or_else(|| Vec::from_iter(relative));
            return Ok(Self { world, dir: dir.to_owned(), parent: Some(parent), siblings });
        }
        if families.values().flatten().any(|app| app.parent.is_some()) {
            families.retain(|_, apps| apps.iter().any(|app| app.parent.is_some()));
        }
        if families.len() > 1 {
            refuse!(
                "Applications for this cluster are in {}", words::list(families.keys().map(|dir| shown(dir)), 5);
                "say which Application is to hold the new one with --parent, or write it yourself and run this again"
            );
        }
        let (dir, siblings) = families
            .pop_first()
            .unwrap_or_else(|| (world.config_dir().join("apps"), Vec::from_iter(relative)));
        let reads_it = world.apps().find(|app| plain_directories(app).any(|it| it == dir));
        let parent = siblings
            .iter()
            .filter(|it| it.declared)
            .find_map(|app| parent_of(world, app))
            .or(reads_it);
        Ok(Self { world, dir, parent, siblings })
    }

    /// An Application like most of its siblings. With none, it syncs by hand and on the server.
    pub(super) fn application(
        &self,
        name: &str,
        namespace: &str,
        mut sources: Vec<Value>,
    ) -> Result<Value> {
        let usual = |pointer: &str| {
            let values: Vec<&Value> = self
                .siblings
                .iter()
                .map(|it| it.spec.manifest.body.pointer(pointer).unwrap_or(&Value::Null))
                .collect();
            values
                .iter()
                .max_by_key(|value| values.iter().filter(|it| it == value).count())
                .map(|it| (*it).clone())
        };
        let mut policy =
            usual("/spec/syncPolicy").unwrap_or(json!({"syncOptions": ["ServerSideApply=true"]}));
        if let Some(policy) = policy.as_object_mut() {
            policy.remove("managedNamespaceMetadata");
            if let Some(Value::Array(options)) = policy.get_mut("syncOptions") {
                options.retain(|option| !NOT_INHERITED.contains(&option.text()));
            }
        }
        let world = self.world;
        let server = if world.host.server() == world.cluster.server() {
            IN_CLUSTER_SERVER
        } else {
            world.cluster.server()
        };
        let mut destination = usual("/spec/destination")
            .filter(Value::is_object)
            .unwrap_or(json!({"server": server}));
        destination["namespace"] = namespace.into();
        let own_namespace = match self.siblings.first() {
            Some(sibling) => sibling.spec.namespace().to_owned(),
            None => match self.parent {
                Some(parent) => {
                    world.settings_of(parent.live.as_ref().unwrap_or(&parent.spec))?.namespace
                }
                None => world.settings()?.namespace,
            },
        };
        let mut body = json!({
            "apiVersion": "argoproj.io/v1alpha1",
            "kind": "Application",
            "metadata": {"name": name, "namespace": own_namespace},
            "spec": {"project": usual("/spec/project").filter(Value::is_string).unwrap_or(json!("default")), "destination": destination},
        });
        match sources.len() {
            1 => body["spec"]["source"] = sources.remove(0),
            _ => body["spec"]["sources"] = sources.into(),
        }
        if policy.is_object() {
            body["spec"]["syncPolicy"] = policy;
        }
        let finalizers = usual("/metadata/finalizers").unwrap_or_default();
        let cascading: Vec<_> = finalizers
            .items()
            .iter()
            .filter(|it| it.text().starts_with(Application::FINALIZER))
            .collect();
        if !cascading.is_empty() {
            body["metadata"]["finalizers"] = json!(cascading);
        }
        Ok(body)
    }

    /// A source for a directory of a checkout, spelled as the parent or a sibling spells that one.
    pub(super) fn source_for(&self, dir: &Path) -> Result<Value> {
        let Some((git, url)) = WorkTree::around(dir)
            .map(|git| git.url().map(|url| Some((git, url?))))
            .transpose()?
            .flatten()
        else {
            refuse!("{} is in no checkout with a remote, so Argo CD could not read it", shown(dir); "name a place that is, with --chart or --path");
        };
        let relatives = self.siblings.iter().copied().chain(self.parent);
        let mut sources = relatives.flat_map(|app| app.spec.sources());
        let same = sources
            .find(|it| repo_url::normalize(it["repoURL"].text()) == repo_url::normalize(&url));
        // A sibling may be pinned to an old commit; a parent follows what is merged.
        let followed = self
            .parent
            .into_iter()
            .flat_map(|it| it.spec.sources())
            .find(|it| same.is_some_and(|same| same["repoURL"] == it["repoURL"]));
        let revision = self
            .world
            .request
            .branch
            .as_deref()
            .or(followed.and_then(|it| it["targetRevision"].as_str()));
        Ok(json!({
            "repoURL": same.map_or(url.as_str(), |it| it["repoURL"].text()),
            "path": git.name_of(dir),
            "targetRevision": revision.unwrap_or("HEAD"),
        }))
    }

    /// An empty directory for manifests, beside those of the siblings, that no Application reads.
    pub(super) fn directory_for(&self, name: &str) -> Result<PathBuf> {
        let top =
            WorkTree::around(&self.dir).map_or(self.world.config_dir().to_owned(), |git| git.top);
        let usual = self
            .siblings
            .iter()
            .flat_map(|app| plain_directories(app))
            .filter(|dir| crate::files::kustomization(dir).is_none())
            .filter_map(Path::parent)
            .find(|dir| dir.starts_with(&top));
        let dir = match &self.world.request.path {
            Some(path) => tenure_model::config::handoff::resolve(
                &std::env::current_dir()?.canonicalize()?,
                &path.to_string_lossy(),
            ),
            None => usual.map_or(top.join("workloads"), Path::to_owned).join(name),
        };
        let reads_it = |app: &&App| {
            app.sources.iter().zip(app.spec.sources()).any(|(rendered, source)| {
                rendered.directory.as_ref().is_some_and(|it| {
                    // An ApplicationSet that made an Application of the directory beside it would make one of this.
                    let has_set = app.spec.generated_by.is_some() && it.parent() == dir.parent();
                    *it == dir
                        || has_set
                        || (dir.starts_with(it) && source["directory"]["recurse"] == true)
                })
            })
        };
        if dir.read_dir().is_ok_and(|mut entries| entries.next().is_some())
            || dir == self.dir
            || self.world.apps().any(|app| reads_it(&app))
        {
            refuse!("{} is in use", shown(&dir); "name an empty directory for the manifests with --path");
        }
        Ok(dir)
    }
}

/// The directories that an Application reads without Helm.
fn plain_directories(app: &App) -> impl Iterator<Item = &Path> {
    app.sources.iter().filter(|it| it.install.is_none()).filter_map(|it| it.directory.as_deref())
}

/// Takes out of a new Application what it gets last, and gives that as a merge patch.
pub(super) fn defer(body: &mut Value) -> String {
    let take = |pointer: &&'static str| {
        let (parent, key) = pointer.rsplit_once('/')?;
        Some((*pointer, body.pointer_mut(parent)?.as_object_mut()?.remove(key)?))
    };
    let taken: Vec<_> = DEFERRED.iter().filter_map(take).collect();
    if let Some(spec) = body["spec"].as_object_mut() {
        spec.retain(|key, value| key != "syncPolicy" || *value != json!({}));
    }
    if taken.is_empty() { String::new() } else { as_patch(&taken).to_string() }
}

pub(super) fn as_patch(fields: &[(&str, Value)]) -> Value {
    let mut patch = json!({});
    for (pointer, value) in fields {
        *pointer.split('/').skip(1).fold(&mut patch, |at, key| &mut at[key]) = value.clone();
    }
    patch
}

/// A sync that the project forbids would fail only after the old owner has let go.
pub(super) fn check_project(
    world: &World<'_>,
    app: &Application,
    desired: &Desired,
    harms: &mut Harms,
) {
    let namespace = world.settings_of(app).map_or(app.namespace().to_owned(), |it| it.namespace);
    let id = ObjectId::new(GROUP, "AppProject", &namespace, app.project());
    let Some(project) = world.host_object(&id).and_then(Project::from_manifest) else { return };
    let repositories = app.sources().into_iter().map(|source| source["repoURL"].text());
    let repositories = repositories.filter(|url| project.permits_repository(url) == Truth::No);
    let objects = desired.manifests.iter().map(|it| &it.id).filter(|id| {
        let to = tenure_model::argocd::Destination {
            namespace: id.namespace.clone(),
            ..app.destination()
        };
        let is_elsewhere = !id.namespace.is_empty()
            && !to.server.is_empty()
            && project.permits_destination(&to, &[]) == Truth::No;
        is_elsewhere || project.permits_object(id) == Truth::No
    });
    let forbidden = words::list(
        repositories.map(repo_url::without_credentials).chain(objects.map(ObjectId::to_string)),
        3,
    );
    if !forbidden.is_empty() {
        harms.add("project", format!("AppProject {} does not permit {forbidden}", project.name()));
    }
}
