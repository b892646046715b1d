//! The steps by which an Application takes over.

mod declare;
mod home;
mod manifests;
pub(crate) mod protection;

use std::rc::Rc;

use anyhow::{Context, Result};
use serde_json::Value;
use tenure_actions::{Console, Edits, LiveApp, MANAGER, Plan, Step, SyncRequest, stop_short};
use tenure_manifest::yaml::Edit;
use tenure_model::argocd::{self, Application, Settings, Tracking};
use tenure_model::{FieldPath, Json, ObjectId, words};

use self::declare::Heir;
pub(crate) use self::manifests::{SYNC_OPTIONS, without_defaults};
use crate::application::{self, Leaving, compared_revisions, declares, refresh};
use crate::job::{Job, Stage};
use crate::objects::{self, Current, short_name};
use crate::proof::{self, Desired, Differences, Writer};
use crate::verify::{self, Row};
use crate::{files, leftovers, terraform};

pub(crate) fn steps<'j>(
    job: &'j Job<'j>,
    plan: &mut Plan<'j>,
    console: &'j dyn Console,
) -> Result<()> {
    let (world, entry) = (job.world, &job.entry);
    let leaving = Leaving::of(job)?;
    let (edits, heir, desired) = declare::draft(job, leaving.as_ref())?;
    let adoption = Rc::new(Adoption { job, heir });
    plan.lock(&world.host, adoption.id());
    plan.note(tenure_actions::proof::destination_is(
        &adoption.heir.app,
        &world.host,
        &world.cluster,
    )?);
    let source = job.source()?;
    if job.is_new {
        source.into_iter().chain(job.target()?).try_for_each(application::require_idle)?;
    }
    let is_adopted = !job.is_new && adoption.is_done()?;
    if !is_adopted {
        adoption.prove_draft(&edits, &desired, plan)?;
    }

    terraform::kept_namespaces(job).into_iter().for_each(|line| _ = plan.note(line));

    let moves_files = source.is_some() && !(entry.creates && entry.only.is_empty());
    if let Some(source) = source.filter(|_| moves_files) {
        plan.step(protection::protect_step(job, source)?);
    }
    let has_entry = !job.is_new || !edits.is_empty();
    match &leaving {
        Some(leaving) => {
            plan.steps(leaving.disarm_steps()?);
            plan.step(leaving.move_step(&edits, |leaving| Ok(declare::draft(job, leaving)?.0)));
        }
        None => _ = plan.steps(job.publishing_steps(edits, Stage::Move)?),
    }
    if has_entry && !(is_adopted && world.root().is_none()) {
        plan.step(Step::check("Check that the edits are merged", || job.require_merged()));
    }
    plan.step(adoption.clone().create_step());
    // The old owner lets go only once Argo CD is seen to be able to take over.
    if (world.root().is_some() && !job.is_applied()) || source.is_some() && !is_adopted {
        let adoption = adoption.clone();
        plan.step(Step::check("Prove it again with the revision that Argo CD reads", move || {
            adoption.prove_merged().map(drop)
        }));
    }
    plan.steps(world.root().map(|_| terraform::apply_step(job)));
    match (&leaving, source) {
        (Some(leaving), _) => _ = plan.step(application::delete_step(world, leaving.app)),
        (None, Some(source)) => _ = plan.step(protection::let_go_step(job, source)),
        (None, None) => {}
    }
    plan.step(adoption.clone().sync_step());
    plan.steps(entry.source_app().map(|_| protection::lift_step(job, source)));
    plan.step(leftovers::traces_step(job));
    plan.steps((!entry.releases.is_empty()).then(|| leftovers::records_step(job)));
    let verified = adoption.clone();
    plan.step(verify::step(job, console, move |objects| verified.verify(objects))?);
    if has_entry {
        plan.steps(adoption.finishing_steps());
    }
    Ok(())
}

struct Adoption<'j> {
    job: &'j Job<'j>,
    heir: Heir,
}

impl<'j> Adoption<'j> {
    fn id(&self) -> &ObjectId {
        &self.heir.app.manifest.id
    }

    fn handle(&self) -> LiveApp {
        self.job.world.handle(self.id())
    }

    fn settings(&self) -> &Settings {
        &self.heir.settings
    }

    fn prove_draft(&self, edits: &Edits, desired: &Desired, plan: &mut Plan<'_>) -> Result<()> {
        let (job, mut differences) = (self.job, Differences::default());
        let writer = Writer::Application {
            app: &self.heir.app,
            settings: self.settings(),
            is_new: self.heir.is_new,
        };
        proof::compare(job, desired, writer, &mut differences)?;
        home::check_project(job.world, &self.heir.app, desired, &mut differences);
        plan.note(format!(
            "A server-side dry run has compared {} with what it renders.",
            words::count(job.entry.objects.len(), "object")
        ));
        // A later run plans for real before it applies, or leaves that to the pipeline.
        if job.world.root().is_some() && !job.is_applied() && (job.is_new || !edits.is_empty()) {
            plan.note(terraform::prove(job, edits, &mut differences)?);
        }
        differences.settle(job)?.into_iter().for_each(|line| _ = plan.note(line));
        Ok(())
    }

    /// The proof, with the Application and the revisions that Argo CD has. Gives the sync it allows.
    fn prove_merged(&self) -> Result<SyncRequest> {
        let (job, world) = (self.job, self.job.world);
        let app = refresh(world, self.id())?;
        tenure_actions::proof::destination_is(&app, &world.host, &world.cluster)?;
        let revisions = compared_revisions(&app);
        let sources = proof::render_application(world, &app, &revisions)?;
        let desired = Desired::of(sources.iter().map(|source| &source.rendering));
        let mut differences = Differences::default();
        proof::compare(
            job,
            &desired,
            Writer::Application { app: &app, settings: self.settings(), is_new: self.heir.is_new },
            &mut differences,
        )?;
        differences.settle(job)?;
        let mut resources = self.taken(&app);
        if let Some(id) = resources.iter().find(|id| !declares(&app, id)) {
            refuse!("Argo CD does not render {id} for Application {}, though tenure does", app.name(); "compare with `argocd app manifests {}`", app.name());
        }
        if resources.is_empty() {
            refuse!("Application {} would take over nothing", app.name(); "name the right one with --to argocd:APP");
        }
        // Only a whole sync enters the history, but it would run hooks and touch what is not ours.
        if app.resources().len() == resources.len()
            && !desired.manifests.iter().any(argocd::is_hook)
        {
            resources.clear();
        }
        Ok(SyncRequest { resources, revisions, ..SyncRequest::default() })
    }

    /// The subject's objects, less those that the user has agreed to leave with no owner.
    fn taken(&self, app: &Application) -> Vec<ObjectId> {
        let mut ids = self.job.ids();
        ids.retain(|id| {
            !self.job.accepts(&format!("left:{}", short_name(id))) || declares(app, id)
        });
        ids
    }

    fn untracked(&self, app: &Application, objects: &[Current]) -> Vec<ObjectId> {
        let (instance, taken) = (app.instance_name(self.settings()), self.taken(app));
        // Where argocd-cm names no method, this Application may be the first to show which it is.
        let shown =
            if app.suggests_argocd_2() { Tracking::Label } else { self.settings().tracking };
        let candidates = [Tracking::Annotation, shown].map(|tracking| {
            let mut settings = self.settings().clone();
            settings.assume_tracking(tracking);
            settings
        });
        let is_tracked = |it: &Current| {
            candidates.iter().any(|settings| it.is_tracked_by(&instance, settings))
                && declares(app, &it.id)
        };
        objects
            .iter()
            .filter(|it| taken.contains(&it.id) && !is_tracked(it))
            .map(|it| it.id.clone())
            .collect()
    }

    /// Synced proves nothing. Tracking does not either while the old owner is on the objects,
    /// unless this revision was synced: a field that Argo CD never applied cannot be removed by it.
    fn is_done(&self) -> Result<bool> {
        let Some(app) = self.handle().try_get()? else { return Ok(false) };
        let objects = objects::fetch(&self.job.world.cluster, &self.job.ids())?;
        let state = &app.manifest.body["status"]["operationState"];
        let result = &state["syncResult"];
        let was_synced = |id: &ObjectId| {
            result["resources"]
                .items()
                .iter()
                .any(|it| it["kind"] == id.kind && it["name"] == id.name)
        };
        let has_synced = state["phase"] == "Succeeded"
            && application::revisions(&app, result) == compared_revisions(&app)
            && self.taken(&app).iter().all(was_synced);
        Ok(self.untracked(&app, &objects).is_empty()
            && (has_synced || !leftovers::has_traces(self.job, &objects)))
    }

    fn create_step(self: Rc<Self>) -> Step<'j> {
        let (world, handle, name) = (self.job.world, self.handle(), self.id().name.clone());
        let description = match &self.heir.parent {
            Some(parent) => format!("Have Application {} create Application {name}", parent.name),
            None => format!("Create Application {name}"),
        };
        Step::new(
            description,
            move || Ok(handle.try_get()?.is_some()),
            move || {
                match (&self.heir.parent, &self.heir.maker) {
                    (Some(parent), _) => application::pass_down(world, parent, self.id())?,
                    (None, Some(maker)) => {
                        return Err(stop_short(
                            format!("{maker} has not made Application {name} yet"),
                            "have it do so, then run the same command again",
                        ));
                    }
                    (None, None) => {
                        let mut body = Value::clone(&self.heir.app.manifest.body);
                        body["metadata"]["namespace"] = self.id().namespace.clone().into();
                        world.host.writer(MANAGER).create(&body)?;
                    }
                }
                self.handle().wait("to be created", world.request.timeout, |_| true).map(drop)
            },
        )
    }

    fn sync_step(self: Rc<Self>) -> Step<'j> {
        let seen = self.clone();
        Step::new(
            format!("Sync Application {}, even if it is Synced", self.id().name),
            move || seen.is_done(),
            move || {
                let (handle, world) = (self.handle(), self.job.world);
                handle.sync(&self.prove_merged()?, world.request.timeout)?;
                let objects = objects::fetch(&world.cluster, &self.job.ids())?;
                match self.untracked(&handle.get()?, &objects) {
                    none if none.is_empty() => Ok(()),
                    ids => Err(stop_short(
                        format!(
                            "Application {} has synced, but does not track {}",
                            handle.name(),
                            words::list(ids, 3)
                        ),
                        "`tenure who` shows who else writes to them; end that, then run the same command again",
                    )),
                }
            },
        )
    }

    fn verify(&self, objects: &[Current]) -> Result<Row> {
        let app = self.handle().get()?;
        let fine = format!("{} of {}", self.taken(&app).len(), objects.len());
        Ok(Row::of(
            format!("Tracked by {}", app.name()),
            &fine,
            "not",
            self.untracked(&app, objects),
        ))
    }

    /// Automatic sync and the finalizer come last, when nothing is left for them to fight or lose.
    fn finishing_steps(self: Rc<Self>) -> Vec<Step<'j>> {
        let (job, world) = (self.job, self.job.world);
        let deferred = match serde_json::from_str::<Value>(
            self.heir.deferred.as_deref().unwrap_or(&job.entry.deferred),
        ) {
            Ok(patch) => {
                DEFERRED.iter().filter_map(|at| Some((*at, patch.pointer(at)?.clone()))).collect()
            }
            Err(_) => Vec::new(),
        };
        let mut steps = Vec::new();
        let (handle, wanted) = (self.handle(), deferred.clone());
        let has_policy = move |app: &Application| {
            wanted.iter().all(|(at, _)| app.manifest.body.pointer(at).is_some())
        };
        if !deferred.is_empty() && self.heir.parent.is_none() {
            let (seen, has_policy, patch) =
                (handle.clone(), has_policy.clone(), home::as_patch(&deferred));
            let handle = handle.clone();
            steps.push(Step::new(
                format!("Give Application {} its sync policy", handle.name()),
                move || Ok(seen.try_get()?.is_some_and(|app| has_policy(&app))),
                move || handle.update(MANAGER, |_| Ok(Some(patch.clone()))).map(drop),
            ));
        }
        let (adoption, is_deferred) = (self.clone(), !deferred.is_empty());
        let edits = move || {
            let mut edits = job.without_entry(Stage::Finish)?;
            if is_deferred {
                let file =
                    adoption.heir.file.as_ref().context("the new Application's file is gone")?;
                let changes = deferred
                    .iter()
                    .map(|(at, value)| Edit::Set(FieldPath::parse(at), value.clone()));
                files::change(&mut edits, file, adoption.id(), &changes.collect::<Vec<_>>())?;
            }
            Ok(edits)
        };
        let what = if is_deferred {
            "Write its sync policy, remove the entry from tenure.toml"
        } else {
            "Remove the entry from tenure.toml"
        };
        let is_written =
            move || Ok(handle.try_get()?.is_some() && job.recorded()?.is_none() && !job.is_new);
        steps.push(job.late_step(Stage::Finish, what, is_written, edits));
        if let Some(parent) = self.heir.parent.clone().filter(|_| is_deferred && world.request.push)
        {
            let (seen, was_given) = (self.handle(), has_policy.clone());
            steps.push(Step::new(
                format!("Have Application {} pass that policy on", parent.name),
                move || Ok(seen.try_get()?.is_some_and(|app| was_given(&app))),
                move || {
                    application::pass_down(world, &parent, self.id())?;
                    self.handle()
                        .wait("to get its sync policy", world.request.timeout, &has_policy)
                        .map(drop)
                },
            ));
        }
        steps
    }
}

/// The parts of a new Application that it gets only once it owns the objects.
const DEFERRED: &[&str] = &["/metadata/finalizers", "/spec/syncPolicy/automated"];
