//! The steps by which an Application takes over.

mod carry;
mod declare;
mod finish;
mod home;
mod ignores;
mod manifests;
pub(crate) mod protection;
mod strays;

use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_actions::harm::{Harms, short_name};
use tenure_actions::{Console, Edits, LiveApp, MANAGER, Plan, Step, SyncRequest, stop_short};
use tenure_model::argocd::{
    self, Application, INSTALLATION_ID, Phase, Settings, TRACKING_ID, Tracking, TrackingId,
};
use tenure_model::{ObjectId, words};

use self::carry::Carried;
use self::declare::Heir;
pub(crate) use self::manifests::without_defaults;
use crate::application::{self, Leaving, declares, refresh};
use crate::job::{Job, Stage};
use crate::objects::{self, Current};
use crate::proof::{self, Desired, Writer};
use crate::request::Subject;
use crate::verify::{self, Row};
use crate::{leftovers, terraform};

pub(crate) fn steps<'j>(
    job: &'j Job<'j>,
    plan: &mut Plan<'j>,
    console: &'j dyn Console,
) -> Result<()> {
    let (world, entry) = (job.world, &job.entry);
    let leaving = Leaving::of(job)?;
    let (edits, heir, desired) = declare::draft(job, leaving.as_ref())?;
    let mut harms = Harms::default();
    let carried = Carried::of(job, &heir, &desired, &mut harms);
    let source = job.source()?;
    let namespaces =
        source.map(|it| protection::namespaces_step(job, it, &mut harms)).transpose()?;
    let adoption = Rc::new(Adoption { job, heir, desired });
    plan.lock(&world.host, adoption.id());
    plan.note(tenure_actions::proof::destination_is(
        &adoption.heir.app,
        &world.host,
        &world.cluster,
    )?);
    if job.is_new {
        source.into_iter().chain(job.target()?).try_for_each(application::require_idle)?;
    }
    let is_adopted = !job.is_new && adoption.is_done()?;
    if !is_adopted {
        adoption.prove_draft(&edits, harms, plan)?;
    }

    terraform::kept_namespaces(job).into_iter().for_each(|line| _ = plan.note(line));

    plan.steps(strays::step(job, &adoption.heir, &adoption.desired)?);
    let after_move = edits.followed_by(Stage::Finish.message(world));
    let moves_files = source.is_some() && !(entry.creates && entry.only.is_empty());
    if let Some(source) = source.filter(|_| moves_files) {
        plan.step(protection::protect_step(job, source)?);
    }
    let has_entry = !job.is_new || !edits.is_empty();
    match &leaving {
        Some(leaving) => {
            plan.steps(leaving.disarm_steps()?);
            plan.step(leaving.move_step(&edits, |leaving| Ok(declare::draft(job, leaving)?.0))?);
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
    plan.steps(world.root().map(|_| terraform::apply_step(job, || Ok(()))));
    match (&leaving, source) {
        (Some(leaving), _) => _ = plan.step(application::delete_step(world, leaving.app)),
        (None, Some(source)) => _ = plan.step(protection::let_go_step(job, source)),
        (None, None) => {}
    }
    plan.step(adoption.clone().sync_step());
    plan.steps(entry.source_app().map(|_| protection::lift_step(job, source)));
    plan.steps(carried.step());
    plan.steps(namespaces.flatten());
    plan.step(leftovers::traces_step(job, &adoption.desired.bundled));
    plan.steps((!entry.releases.is_empty()).then(|| leftovers::records_step(job)));
    let verified = adoption.clone();
    plan.step(verify::step(job, console, move |objects| verified.verify(objects, &carried))?);
    if has_entry {
        plan.steps(adoption.finishing_steps(after_move)?);
    }
    Ok(())
}

struct Adoption<'j> {
    job: &'j Job<'j>,
    heir: Heir,
    /// What it renders from the working tree, with the edits.
    desired: Desired,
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

    fn prove_draft(&self, edits: &Edits, mut harms: Harms, plan: &mut Plan<'_>) -> Result<()> {
        let (job, desired) = (self.job, &self.desired);
        let writer = Writer::Application {
            app: &self.heir.app,
            settings: self.settings(),
            is_new: self.heir.is_new,
        };
        proof::compare(job, desired, writer, &mut harms)?;
        self.check_completeness(edits, &mut harms)?;
        ignores::check(job, &self.heir, desired, &mut harms)?;
        home::check_project(job.world, &self.heir.app, desired, &mut harms);
        plan.note(format!(
            "A server-side dry run has compared {} with what it renders.",
            words::count(job.entry.objects.len(), "object")
        ));
        // A later run plans for real before it applies, or leaves that to the pipeline.
        if job.world.root().is_some() && !job.is_applied() && (job.is_new || !edits.is_empty()) {
            plan.note(terraform::prove(job, edits, &mut harms)?);
        }
        job.settle(harms)?.into_iter().for_each(|line| _ = plan.note(line));
        Ok(())
    }

    /// A dry run cannot tell that a new manifest lacks a field, since the live object keeps it.
    fn check_completeness(&self, edits: &Edits, harms: &mut Harms) -> Result<()> {
        let job = self.job;
        if !matches!(job.world.subject, Subject::Objects(_))
            || job.entry.source_app().is_some()
            || edits.is_empty()
        {
            return Ok(());
        }
        for object in objects::fetch(&job.world.cluster, &job.ids())? {
            let manifest = self.desired.get(&object.id);
            for (path, client) in
                manifest.into_iter().flat_map(|it| manifests::left_out(&object, it))
            {
                let what = format!(
                    "{client} wrote it, and Git would not have it; accept if that is a controller"
                );
                harms.add(format!("{}:{path}", short_name(&object.id)), what);
            }
        }
        Ok(())
    }

    /// The proof, with the Application and the revisions that Argo CD has. Gives the sync it allows.
    fn prove_merged(&self) -> Result<SyncRequest> {
        let (job, world) = (self.job, self.job.world);
        let app = refresh(world, self.id())?;
        self.handle().require_syncable()?;
        tenure_actions::proof::destination_is(&app, &world.host, &world.cluster)?;
        let revisions = app.status().compared().owned_names();
        let sources = proof::render_application(world, &app, &revisions)?;
        let desired = Desired::of(sources.iter().map(|source| &source.rendering));
        let mut harms = Harms::default();
        proof::compare(
            job,
            &desired,
            Writer::Application { app: &app, settings: self.settings(), is_new: self.heir.is_new },
            &mut harms,
        )?;
        job.settle(harms)?;
        let mut resources = self.taken(&app);
        if let Some(id) = resources.iter().find(|id| !declares(&app, id)) {
            refuse!("Argo CD does not render {id} for Application {}, though tenure does", app.name(); "compare with `argocd app manifests {}`", app.name());
        }
        if resources.is_empty() {
            refuse!("Application {} would take over nothing", app.name(); "name the right one with --to argocd:APP");
        }
        // Helm's record does not list the `crds/` of a chart's dependencies.
        let bundled = desired.bundled.iter().filter(|id| self.heir.is_new && declares(&app, id));
        let bundled: Vec<_> = bundled.filter(|id| !resources.contains(id)).cloned().collect();
        resources.extend(bundled);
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
        let shown = if app.status().suggests_argocd_2() {
            Tracking::Label
        } else {
            self.settings().tracking
        };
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
        let state = app.status().operation_state();
        let was_synced = |id: &ObjectId| {
            state.results().map(|it| it.id()).any(|it| it.kind == id.kind && it.name == id.name)
        };
        let has_synced = state.phase() == Phase::Succeeded
            && state.revision().names == app.status().compared().names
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
                let sync = self.prove_merged()?;
                self.job.back_up(&self.desired)?;
                handle.sync(&sync, world.request.timeout)?;
                self.mark_what_the_sync_did_not(&handle.get()?)?;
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

    /// Argo CD hides a missing tracking annotation on an object that has the instance label. Where it
    /// respects ignore rules, it takes that for an ignored difference and does not write the mark.
    fn mark_what_the_sync_did_not(&self, app: &Application) -> Result<()> {
        let (settings, cluster) = (self.settings(), &self.job.world.cluster);
        if !app.respects_ignore_rules() || settings.tracking == Tracking::Label {
            return Ok(());
        }
        let objects = objects::fetch(
            cluster,
            &self.untracked(app, &objects::fetch(cluster, &self.job.ids())?),
        )?;
        for object in objects
            .iter()
            .filter(|it| it.annotation(TRACKING_ID).is_none() && declares(app, &it.id))
        {
            let mark = TrackingId::new(app, settings, &object.id).to_string();
            let installation = Some(&settings.installation_id).filter(|id| !id.is_empty());
            let annotations = json!({TRACKING_ID: mark, INSTALLATION_ID: installation});
            let patch = json!({"metadata": {"uid": object.uid(), "annotations": annotations}});
            cluster.writer(MANAGER).merge_patch(&object.id, &patch)?;
        }
        Ok(())
    }

    fn verify(&self, objects: &[Current], carried: &Carried<'_>) -> Result<Vec<Row>> {
        let app = self.handle().get()?;
        let fine = format!("{} of {}", self.taken(&app).len(), objects.len());
        let untracked = self.untracked(&app, objects);
        let mut rows = vec![Row::of(format!("Tracked by {}", app.name()), &fine, "not", untracked)];
        rows.extend(self.heir.is_new.then(|| strays::verify(self.job, &app)).transpose()?);
        rows.extend(carried.verify()?);
        Ok(rows)
    }
}

/// The parts of a new Application that it gets only once it owns the objects.
const DEFERRED: &[&str] = &["/metadata/finalizers", "/spec/syncPolicy/automated"];
