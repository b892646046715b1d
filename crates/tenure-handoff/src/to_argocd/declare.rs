//! The edits by which the old owner stops declaring the subject and an Application starts to.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tenure_actions::Edits;
use tenure_actions::harm::short_name;
use tenure_git::WorkTree;
use tenure_manifest::yaml::{self, Edit};
use tenure_model::argocd::{Application, RenderedSource, Settings};
use tenure_model::estate::App;
use tenure_model::helm::ChartSource;
use tenure_model::live::Release;
use tenure_model::{FieldPath, Json, Manifest, ObjectId, repo_url, words};

use super::home::{self, Home};
use super::{DEFERRED, manifests};
use crate::application::{Leaving, file_of, parent_of};
use crate::chart::chart_of;
use crate::job::{Job, Stage};
use crate::objects::Current;
use crate::proof::{self, Desired};
use crate::survey::protections::is_undestroyable;
use crate::world::World;
use crate::{files, objects, terraform};

/// The Application that takes over.
pub(super) struct Heir {
    pub(super) app: Application,
    pub(super) settings: Settings,
    pub(super) file: Option<PathBuf>,
    /// The Application that declares it.
    pub(super) parent: Option<ObjectId>,
    /// Whatever declares it.
    pub(super) maker: Option<String>,
    /// Whether all that it renders is deployed because of this handoff.
    pub(super) is_new: bool,
    /// What it gets last, when this run writes it.
    pub(super) deferred: Option<String>,
}

impl Heir {
    /// What it gets last, as a merge patch.
    pub(super) fn deferred_patch(&self, job: &Job<'_>) -> Value {
        serde_json::from_str(self.deferred.as_deref().unwrap_or(&job.entry.deferred))
            .unwrap_or_default()
    }

    fn written(
        world: &World<'_>,
        app: Application,
        home: &Home<'_>,
        file: PathBuf,
        deferred: String,
    ) -> Result<Self> {
        Ok(Self {
            settings: world.settings_of(&app)?,
            app,
            file: Some(file),
            parent: home.parent.map(|parent| parent.spec.manifest.id.clone()),
            maker: None,
            is_new: true,
            deferred: Some(deferred),
        })
    }
}

/// The edits that are still to be made, the Application after them, and what it then renders.
pub(super) fn draft(
    job: &Job<'_>,
    leaving: Option<&Leaving<'_>>,
) -> Result<(Edits, Heir, Desired)> {
    let (world, entry) = (job.world, &job.entry);
    let name = entry.target_app().context("no Application is to take over")?;
    let mut writing = Writing { job, edits: job.edits(Stage::Move) };
    if world.root().is_some() {
        terraform::forget(job, &mut writing.edits)?;
    }
    let (heir, desired) = match (world.app(name)?, leaving) {
        (Some(app), _) => writing.extend(app)?,
        (None, _) if !entry.creates => {
            refuse!("Application {name} no longer exists"; "restore it, or add --abort")
        }
        (None, Some(leaving)) => writing.rename(leaving, name)?,
        (None, None) => writing.create(name)?,
    };
    let mut edits = writing.edits;
    if edits.changed().any(|(path, _)| path.extension().is_some_and(|it| it == "yaml")) {
        for (resource, state) in job.resources().filter_map(|it| Some((it, it.state.as_ref()?))) {
            proof::require_unmarked(resource, &resource.sensitive, state)?;
        }
    }
    if let Some((leaving, file)) = leaving.and_then(|it| Some((it, it.file.as_ref()?))) {
        files::take_out(&mut edits, file, &leaving.app.spec.manifest.id)?;
    }
    // With the old Application gone, only the entry would say what it held.
    if !edits.is_empty() || (entry.source_app().is_some() && job.is_new) {
        job.record(&mut edits, heir.deferred.clone())?;
    }
    Ok((edits, heir, desired))
}

struct Writing<'j> {
    job: &'j Job<'j>,
    edits: Edits,
}

impl Writing<'_> {
    /// An Application that exists gets the objects that it lacks, if it reads plain YAML.
    fn extend(&mut self, app: &App) -> Result<(Heir, Desired)> {
        let world = self.job.world;
        let spec = app.live.as_ref().unwrap_or(&app.spec);
        let sources = proof::render_application(world, spec, &[])?;
        let mut desired = Desired::of(sources.iter().map(|source| &source.rendering));
        let mut lacking = self.plain_objects();
        lacking.retain(|id| {
            desired.get(id).is_none() && !self.job.accepts(&format!("left:{}", short_name(id)))
        });
        let dir = sources.iter().find_map(plain_directory);
        let added =
            self.bring(if dir.is_some() { &lacking } else { &[] }, dir.unwrap_or(Path::new("")))?;
        desired.manifests.extend(added);
        let heir = Heir {
            app: spec.clone(),
            settings: world.settings_of(spec)?,
            file: file_of(app)?,
            parent: parent_of(world, app).map(|parent| parent.spec.manifest.id.clone()),
            maker: app.parent.map(|maker| world.estate.owner(maker).to_string()),
            is_new: self.job.entry.creates || app.live.is_none(),
            deferred: None,
        };
        Ok((heir, desired))
    }

    fn create(&mut self, name: &str) -> Result<(Heir, Desired)> {
        let (job, world) = (self.job, self.job.world);
        let source_app = job.source()?;
        let home = Home::find(world, source_app)?;
        let mut sources = job
            .releases()
            .map(|release| chart_source(job, &home, release))
            .collect::<Result<Vec<_>>>()?;
        let namespaces: BTreeSet<_> =
            job.releases().map(|release| release.namespace.clone()).collect();
        if namespaces.len() > 1 {
            refuse!("one Application cannot hold releases in {}", words::list(&namespaces, 3); "hand them over one by one");
        }
        let namespace = namespaces
            .into_iter()
            .chain(job.ids().into_iter().map(|id| id.namespace))
            .find(|it| !it.is_empty());
        let namespace = namespace.unwrap_or_else(|| "default".into());

        let mut desired = Desired::default();
        if !sources.is_empty() {
            let charts = application(home.application(name, &namespace, sources.clone())?)?;
            desired = Desired::of(
                proof::render_application(world, &charts, &[])?.iter().map(|it| &it.rendering),
            );
        }
        let plain = self.plain_objects();
        if !plain.is_empty() {
            let dir = home.directory_for(name)?;
            sources.push(home.source_for(&dir)?);
            desired.manifests.extend(self.bring(&plain, &dir)?);
        }
        let mut body = home.application(name, &namespace, sources)?;
        super::ignores::carry(job, &desired, &mut body)?;
        // What Terraform would not destroy is not to go with the Application either.
        if job.resources().any(is_undestroyable) {
            body["metadata"].as_object_mut().map(|metadata| metadata.remove("finalizers"));
        }
        let deferred = home::defer(&mut body);
        let file = home.dir.join(format!("{name}.yaml"));
        files::place(&mut self.edits, &file, yaml::to_string(&body))?;
        let heir = Heir::written(world, application(body)?, &home, file, deferred)?;
        Ok((heir, desired))
    }

    /// The same Application under another name, which a chart must not notice.
    fn rename(&mut self, leaving: &Leaving<'_>, name: &str) -> Result<(Heir, Desired)> {
        let (job, world, old) = (self.job, self.job.world, leaving.app);
        let id = &old.spec.manifest.id;
        let mut body = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"namespace": id.namespace}, "spec": old.spec.spec()});
        let mut changes = vec![("/metadata/name".to_owned(), json!(name))];
        for source in proof::render_application(world, &old.spec, &[])? {
            if let Some(install) = source.install {
                changes.push((
                    format!("{}/helm/releaseName", old.spec.source_field(source.index)),
                    json!(install.release),
                ));
            }
        }
        let mut edits: Vec<_> = changes
            .iter()
            .map(|(at, value)| Edit::Set(FieldPath::parse(at), value.clone()))
            .collect();
        edits.extend(DEFERRED.iter().map(|at| Edit::Remove(FieldPath::parse(at))));
        // Its finalizer was taken off before; whether it had one is in what that stage recorded.
        let had_finalizer =
            old.spec.cascades() || job.entry.deferred.contains(Application::FINALIZER);
        if had_finalizer {
            body["metadata"]["finalizers"] = json!([Application::FINALIZER]);
        }
        let deferred = home::defer(&mut body);

        let text = leaving.file.as_ref().map(|file| self.edits.text(file)).transpose()?.flatten();
        let text = match text.filter(|text| yaml::documents(text).is_ok_and(|all| all.len() == 1)) {
            Some(text) => text,
            None if leaving.file.is_some() => yaml::to_string(&old.spec.manifest.body),
            None => {
                proof::require_public_object(id, &body)?;
                body["metadata"]["name"] = name.into();
                yaml::to_string(&body)
            }
        };
        let line = yaml::manifests(&text, Some(&Path::new("").into()), "")?
            .pop()
            .and_then(|it| it.location)
            .map_or(1, |it| it.line);
        let mut text = yaml::edit(&text, line, &edits)?;
        if yaml::value(&text)?["spec"]
            .get("syncPolicy")
            .is_some_and(|it| it.entries().next().is_none())
        {
            text = yaml::edit(&text, 1, &[Edit::Remove(FieldPath::parse("/spec/syncPolicy"))])
                .unwrap_or(text);
        }
        let home = Home::find(world, Some(old))?;
        let file = home.dir.join(format!("{name}.yaml"));
        let app =
            Application::from_manifest(Manifest::new(yaml::value(&text)?, &id.namespace, None))
                .context("it is no Application")?;
        files::place(&mut self.edits, &file, text)?;
        if leaving.file.as_ref().is_some_and(|old| WorkTree::around(old) == WorkTree::around(&file))
        {
            self.edits.mark_as_copied(&file)?;
        }
        let sources = proof::render_application(world, &app, &[])?;
        let heir = Heir::written(world, app, &home, file, deferred)?;
        Ok((heir, Desired::of(sources.iter().map(|source| &source.rendering))))
    }

    /// The subject's objects that no chart of it renders.
    fn plain_objects(&self) -> Vec<ObjectId> {
        let job = self.job;
        // Once the records are gone the objects are adopted, and nothing is left to write.
        if job.releases().count() < job.entry.releases.len() {
            return Vec::new();
        }
        let in_release = |id: &ObjectId| {
            job.releases()
                .any(|it| it.crds.contains(id) || it.manifests.iter().any(|it| it.id == *id))
        };
        job.ids().into_iter().filter(|id| !in_release(id)).collect()
    }

    /// Writes a manifest for each of `ids` into `dir`, and takes the subject out of the old
    /// Application's files.
    fn bring(&mut self, ids: &[ObjectId], dir: &Path) -> Result<Vec<Manifest>> {
        let (job, world) = (self.job, self.job.world);
        let brought = match job.entry.source_app().map(|name| world.app(name)).transpose()? {
            Some(Some(source)) => self.take_from(source, ids, dir)?,
            Some(None) => Vec::new(),
            None => {
                let live = objects::fetch(&world.cluster, ids)?;
                let from_live = |it: &Current| {
                    manifests::from_live(it, &job.entry.managers, &job.protections_of(&it.id))
                };
                let made: Vec<_> = live.iter().map(from_live).collect();
                made.iter().try_for_each(|it| proof::require_public_object(&it.id, &it.body))?;
                made.into_iter()
                    .map(|manifest| (yaml::to_string(&manifest.body), manifest))
                    .collect()
            }
        };
        let has_namesake = |id: &ObjectId| {
            ids.iter().any(|it| it != id && (&it.kind, &it.name) == (&id.kind, &id.name))
        };
        for (text, Manifest { id, location, .. }) in &brought {
            let place = if has_namesake(id) {
                format!("-{}{}", id.namespace, id.group)
            } else {
                String::new()
            };
            let stem = format!("{}-{}{place}", id.kind, id.name)
                .to_lowercase()
                .replace([':', '/', '\\'], "-");
            let file = dir.join(format!("{stem}.yaml"));
            files::place(&mut self.edits, &file, text.clone())?;
            if location
                .as_ref()
                .is_some_and(|it| WorkTree::around(&it.file) == WorkTree::around(&file))
            {
                self.edits.mark_as_copied(&file)?;
            }
        }
        Ok(brought.into_iter().map(|(_, manifest)| manifest).collect())
    }

    /// Gives the text and the manifest of each of `wanted` that the old Application declares.
    fn take_from(
        &mut self,
        source: &App,
        wanted: &[ObjectId],
        to: &Path,
    ) -> Result<Vec<(String, Manifest)>> {
        let (job, world) = (self.job, self.job.world);
        let spec = source.live.as_ref().unwrap_or(&source.spec);
        let leaving = if job.entry.only.is_empty() { wanted.to_vec() } else { job.ids() };
        let mut taken = Vec::new();
        if leaving.is_empty() {
            return Ok(taken);
        }
        for rendered in proof::render_application(world, spec, &[])? {
            for manifest in
                rendered.rendering.manifests.iter().filter(|it| leaving.contains(&it.id))
            {
                let id = &manifest.id;
                let file = manifest
                    .location
                    .as_ref()
                    .map(|it| &*it.file)
                    .filter(|_| plain_directory(&rendered).is_some());
                let Some((file, written)) = file
                    .map(|file| files::find(&mut self.edits, file, id).map(|it| Some((file, it?))))
                    .transpose()?
                    .flatten()
                else {
                    refuse!(
                        "{id} comes from a chart or a kustomization of Application {}, which tenure does not edit", spec.name();
                        "move it from one source to the other in the working tree, and run this again before you merge"
                    );
                };
                if wanted.contains(id) {
                    if WorkTree::around(file) != WorkTree::around(to) {
                        proof::require_public_object(id, &manifest.body)?;
                    }
                    taken.push((
                        moved_text(&self.edits.text(file)?.unwrap_or_default(), &written, id)?,
                        manifest.clone(),
                    ));
                }
                files::take_out(&mut self.edits, file, id)?;
            }
        }
        Ok(taken)
    }
}

/// A document as it was written if it has its file to itself, and with its namespace spelled out.
fn moved_text(file: &str, written: &Manifest, id: &ObjectId) -> Result<String> {
    let is_alone = yaml::documents(file)?.len() == 1 && yaml::value(file)? == *written.body;
    let (text, line) = match written.location.as_ref().filter(|_| is_alone) {
        Some(location) => (file.to_owned(), location.line),
        None => (yaml::to_string(&written.body), 1),
    };
    let namespace = Edit::Set(FieldPath::parse("/metadata/namespace"), id.namespace.clone().into());
    Ok(if id.namespace.is_empty() { text } else { yaml::edit(&text, line, &[namespace])? })
}

fn application(body: Value) -> Result<Application> {
    Application::from_manifest(Manifest::new(body, "", None)).context("it is no Application")
}

fn plain_directory(source: &RenderedSource) -> Option<&Path> {
    source
        .directory
        .as_deref()
        .filter(|dir| source.install.is_none() && files::kustomization(dir).is_none())
}

fn chart_source(job: &Job<'_>, home: &Home<'_>, release: &Release) -> Result<Value> {
    let install = chart_of(job, release)?;
    let mut source = match &install.chart {
        ChartSource::Remote { repository, name, version } => {
            let url = repo_url::without_credentials(repository);
            json!({"repoURL": url.trim_start_matches("oci://"), "chart": name, "targetRevision": version})
        }
        ChartSource::Local(dir) if dir.is_dir() => home.source_for(dir)?,
        _ => {
            refuse!("Argo CD cannot read the chart of release {} from an archive", release.name; "name its repository or directory with --chart")
        }
    };
    source["helm"] = json!({"releaseName": release.name});
    if install.skip_crds {
        source["helm"]["skipCrds"] = true.into();
    }
    // An apply drops a null, with which a value cancels one of the chart's defaults.
    match &release.values {
        values if values.entries().next().is_none() => {}
        values if values.to_string().contains(":null") => {
            source["helm"]["values"] = yaml::to_string(values).into()
        }
        values => source["helm"]["valuesObject"] = values.clone(),
    }
    Ok(source)
}
