//! Applications as a handoff meets them: under a parent, and as the side that lets go.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tenure_actions::{
    Backup, Edits, LiveApp, MANAGER, Poll, Step, SyncRequest, progress, stop_short, wait_for,
};
use tenure_cluster::{Cause, Deletion, Propagation};
use tenure_manifest::yaml::Edit;
use tenure_model::argocd::Application;
use tenure_model::estate::App;
use tenure_model::{FieldPath, Json, ObjectId};

use crate::job::{Job, Stage};
use crate::world::World;
use crate::{files, proof};

/// With one of these, deleting an Application runs its hooks.
const HOOK_FINALIZERS: &[&str] = &["pre-delete-finalizer.argocd", "post-delete-finalizer.argocd"];

/// Has Argo CD compare again, and stops unless it could.
pub(crate) fn refresh(world: &World<'_>, id: &ObjectId) -> Result<Application> {
    let app = world.handle(id).refresh(world.request.timeout)?;
    let failure = app
        .status()
        .conditions()
        .map(|it| it.kind)
        .find(|kind| ["ComparisonError", "InvalidSpecError", "UnknownError"].contains(kind));
    match failure {
        Some(kind) => Err(stop_short(
            format!("Argo CD cannot compare Application {}: it reports a {kind}", id.name),
            format!(
                "`argocd app get {}` has its message; mend that and run the same command again",
                id.name
            ),
        )),
        None => Ok(app),
    }
}

/// Whether the source that Argo CD last compared has this object.
pub(crate) fn declares(app: &Application, id: &ObjectId) -> bool {
    app.resources().iter().any(|it| it.id == *id && !it.requires_pruning)
}

pub(crate) fn not_merged(what: String) -> anyhow::Error {
    stop_short(
        what,
        "merge the edits into the revision that it follows, and run the same command again",
    )
}

pub(crate) fn require_idle(app: &App) -> Result<()> {
    let Some(live) = &app.live else { return Ok(()) };
    let name = live.name();
    if !live.manifest.body["metadata"]["deletionTimestamp"].is_null() && live.cascades() {
        refuse!("Application {name} is being deleted with its objects"; "to stop that, remove its finalizer now");
    }
    if live.is_busy() {
        refuse!(
            "Application {name} has an operation in flight";
            "let it finish, or end it with `argocd app terminate-op {name}`"
        );
    }
    Ok(())
}

/// The Application that declares this one, if an Application does.
pub(crate) fn parent_of<'w>(world: &'w World<'_>, app: &App) -> Option<&'w App> {
    world.estate.app(app.parent?).filter(|parent| parent.owner != app.owner)
}

/// Gets a change that was merged from a parent into its child.
pub(crate) fn pass_down(world: &World<'_>, parent: &ObjectId, child: &ObjectId) -> Result<()> {
    let compared = refresh(world, parent)?;
    if !declares(&compared, child) {
        return Err(not_merged(format!(
            "Application {} does not declare {child} yet",
            parent.name
        )));
    }
    // A sync of ours would use up the one automatic attempt that the revision gets.
    if compared.auto_sync() {
        return Ok(());
    }
    let sync = SyncRequest { resources: vec![child.clone()], ..SyncRequest::default() };
    world.handle(parent).sync(&sync, world.request.timeout)
}

/// The plain YAML file that declares an Application.
pub(crate) fn file_of(app: &App) -> Result<Option<PathBuf>> {
    let Some(location) = app.spec.manifest.location.as_ref().filter(|_| app.declared) else {
        return Ok(None);
    };
    let found = files::find(&mut Edits::new(""), &location.file, &app.spec.manifest.id)?;
    Ok(found.map(|_| location.file.to_path_buf()))
}

/// An Application that gives up all its objects, and goes.
pub(crate) struct Leaving<'j> {
    job: &'j Job<'j>,
    pub(crate) app: &'j App,
    pub(crate) file: Option<PathBuf>,
}

impl<'j> Leaving<'j> {
    /// `None` unless the subject is a whole Application that is still live or declared.
    pub(crate) fn of(job: &'j Job<'j>) -> Result<Option<Self>> {
        let Some(name) = job.entry.source_app().filter(|_| job.entry.only.is_empty()) else {
            return Ok(None);
        };
        let Some(app) = job.world.app(name)? else { return Ok(None) };
        let file = file_of(app)?;
        let maker = app.parent.map(|parent| job.world.estate.owner(parent));
        if let Some(maker) = maker.filter(|_| file.is_none() && (app.declared || job.is_new)) {
            refuse!(
                "{maker} makes Application {name}, and not from a plain YAML file in the paths given";
                "name its checkout with --repo; or remove the Application's finalizer there, and detach it from {maker} without deleting it"
            );
        }
        let finalizers =
            app.live.iter().flat_map(|live| live.manifest.body["metadata"]["finalizers"].items());
        if finalizers
            .into_iter()
            .any(|it| HOOK_FINALIZERS.iter().any(|start| it.text().starts_with(start)))
        {
            refuse!("deleting Application {name} would run its delete hooks"; "take those hooks out of its source first");
        }
        Ok(Some(Self { job, app, file }))
    }

    fn id(&self) -> &'j ObjectId {
        &self.app.spec.manifest.id
    }

    /// The finalizer goes in a commit of its own: a parent that saw both changes at once would
    /// prune the Application with the finalizer still on it.
    pub(crate) fn disarm_steps(&self) -> Result<Vec<Step<'j>>> {
        let (job, app, id) = (self.job, self.app, self.id());
        let mut edits = job.edits(Stage::Disarm);
        if let Some(file) = self.file.as_ref().filter(|_| app.spec.cascades()) {
            let field = FieldPath::parse("/metadata/finalizers");
            let edit = match other_finalizers(&app.spec) {
                others if others.is_empty() => Edit::Remove(field),
                others => Edit::Set(field, others.into()),
            };
            files::change(&mut edits, file, id, &[edit])?;
            // The Application under its new name is to get the finalizer back.
            let is_renamed = job.entry.creates && job.entry.target_app().is_some();
            let finalizer = json!({"metadata": {"finalizers": [Application::FINALIZER]}});
            job.record(&mut edits, is_renamed.then(|| finalizer.to_string()))?;
        }
        let mut steps = job.publishing_steps(edits, Stage::Disarm)?;
        let (world, handle) = (job.world, job.world.handle(id));
        if let Some(parent) = parent_of(world, app) {
            steps.push(Step::check(
                format!(
                    "Check that Application {} gives {} no finalizer",
                    parent.spec.name(),
                    id.name
                ),
                move || {
                    let compared = refresh(world, &parent.spec.manifest.id)?;
                    let sources = proof::render_application(
                        world,
                        &compared,
                        &compared.status().compared().owned_names(),
                    )?;
                    let desired =
                        proof::Desired::of(sources.iter().map(|source| &source.rendering));
                    if desired
                        .get(id)
                        .cloned()
                        .and_then(Application::from_manifest)
                        .is_some_and(|it| it.cascades())
                    {
                        return Err(not_merged(format!(
                            "Application {} still gives {} its finalizer",
                            compared.name(),
                            id.name
                        )));
                    }
                    // A sync of the revision before would put it back.
                    world
                        .handle(&compared.manifest.id)
                        .wait("to be idle", world.request.timeout, |it| !it.is_busy())
                        .map(drop)
                },
            ));
        }
        let seen = handle.clone();
        steps.push(Step::new(
            format!(
                "Remove the finalizer with which Application {} would delete its objects",
                id.name
            ),
            move || Ok(seen.try_get()?.is_none_or(|live| !live.cascades())),
            move || {
                handle
                    .update(MANAGER, |live| {
                        Ok(Some(json!({"metadata": {"finalizers": other_finalizers(live)}})))
                    })
                    .map(drop)
            },
        ));
        Ok(steps)
    }

    /// `edits` are those that the plan shows; they are made afresh once the finalizer is gone.
    pub(crate) fn move_step(
        &self,
        edits: &Edits,
        afresh: impl Fn(Option<&Leaving<'_>>) -> Result<Edits> + 'j,
    ) -> Result<Step<'j>> {
        let (job, is_written) = (self.job, edits.is_empty());
        let late = move || afresh(Leaving::of(job)?.as_ref());
        Ok(job
            .late_step(Stage::Move, "Edit the files", move || Ok(is_written), late)
            .details(edits.diff()?))
    }
}

/// Deletes an Application that its parent no longer declares, and none of its objects.
pub(crate) fn delete_step<'w>(world: &'w World<'_>, app: &'w App) -> Step<'w> {
    let id = &app.spec.manifest.id;
    let delete = move || {
        if let Some(parent) = parent_of(world, app)
            && declares(&refresh(world, &parent.spec.manifest.id)?, id)
        {
            return Err(not_merged(format!(
                "Application {} still declares {id}",
                parent.spec.name()
            )));
        }
        delete_alone(world, &world.handle(id))
    };
    let description = format!("Back up Application {} and delete it, leaving its objects", id.name);
    Step::new(description, move || Ok(world.handle(id).try_get()?.is_none()), delete)
}

fn other_finalizers(app: &Application) -> Vec<Value> {
    let all = app.manifest.body["metadata"]["finalizers"].items().iter();
    all.filter(|name| !name.text().starts_with(Application::FINALIZER)).cloned().collect()
}

/// Deletes an Application only in the very version that was seen to have no finalizer.
fn delete_alone(world: &World<'_>, handle: &LiveApp) -> Result<()> {
    let id = &handle.id;
    if let Some(app) = handle.try_get()? {
        let file = Backup::create(&id.name, Some(&world.host))?
            .objects(&[Value::clone(&app.manifest.body)])?;
        progress(format!("{id} is backed up in {}", file.display()));
    }
    wait_for(&format!("{id} to be deleted"), world.request.timeout, || {
        let Some(app) = handle.try_get()? else { return Ok(Poll::Ready(())) };
        if app.cascades() {
            refuse!("{id} has a finalizer, so deleting it would delete its objects"; "find what puts it there: tenure who application/{}", id.name);
        }
        let metadata = &app.manifest.body["metadata"];
        if app.is_busy() || !metadata["deletionTimestamp"].is_null() {
            return Ok(Poll::Pending("an operation or another finalizer holds it".into()));
        }
        let version = Some(metadata["resourceVersion"].text().to_owned());
        let deletion =
            Deletion { resource_version: version, propagation: Propagation::Background, uid: None };
        match world.host.writer(MANAGER).delete(id, &deletion) {
            Err(error) if !matches!(error.cause, Cause::Conflict | Cause::NotFound) => {
                Err(error).context("cannot delete it")
            }
            _ => Ok(Poll::Pending("it is still there".into())),
        }
    })
}
