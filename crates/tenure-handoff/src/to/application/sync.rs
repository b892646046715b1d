//! The sync with which an Application takes over, and whether it has.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_actions::harm::{Harms, short_name};
use tenure_actions::{MANAGER, Step, SyncRequest, stop_short};
use tenure_model::argocd::{
    self, Application, INSTALLATION_ID, Phase, TRACKING_ID, Tracking, TrackingId,
};
use tenure_model::{ObjectId, words};

use super::Adoption;
use crate::application::{self, declares, refresh};
use crate::leftovers;
use crate::objects::{self, Current};
use crate::proof::{self, Applier};
use crate::render::{Desired, render_application};

impl Adoption<'_> {
    /// The proof, with the Application and the revisions that Argo CD has. Gives the sync it allows.
    pub(super) fn prove_merged(&self) -> Result<SyncRequest> {
        let (moving, world) = (self.moving, self.moving.world);
        let app = refresh(world, self.id())?;
        self.handle().require_syncable()?;
        tenure_actions::proof::destination_is(&app, &world.host, &world.cluster)?;
        let revisions = app.status().compared().owned_names();
        let sources = render_application(world, &app, &revisions)?;
        let desired = Desired::of(sources.iter().map(|source| &source.rendering));
        let mut harms = Harms::default();
        proof::compare(
            moving,
            &desired,
            Applier::Application {
                app: &app,
                settings: self.settings(),
                is_new: self.target.is_new,
            },
            &mut harms,
        )?;
        moving.settle(harms)?;
        let mut resources = self.taken(&app);
        if let Some(id) = resources.iter().find(|id| !declares(&app, id)) {
            refuse!("Argo CD does not render {id} for Application {}, though tenure does", app.name(); "compare with `argocd app manifests {}`", app.name());
        }
        if resources.is_empty() {
            refuse!("Application {} would take over nothing", app.name(); "name the right one with --to argocd:APP");
        }
        // Helm's record does not list the `crds/` of a chart's dependencies.
        let bundled = desired.bundled.iter().filter(|id| self.target.is_new && declares(&app, id));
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
    pub(super) fn taken(&self, app: &Application) -> Vec<ObjectId> {
        let mut ids = self.moving.ids();
        ids.retain(|id| {
            !self.moving.accepts(&format!("left:{}", short_name(id))) || declares(app, id)
        });
        ids
    }

    pub(super) fn untracked(&self, app: &Application, objects: &[Current]) -> Vec<ObjectId> {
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
    pub(super) fn is_done(&self) -> Result<bool> {
        let Some(app) = self.handle().try_get()? else { return Ok(false) };
        let objects = objects::fetch(&self.moving.world.cluster, &self.moving.ids())?;
        let state = app.status().operation_state();
        let was_synced = |id: &ObjectId| {
            state.results().map(|it| it.id()).any(|it| it.kind == id.kind && it.name == id.name)
        };
        let has_synced = state.phase() == Phase::Succeeded
            && state.revision().names == app.status().compared().names
            && self.taken(&app).iter().all(was_synced);
        Ok(self.untracked(&app, &objects).is_empty()
            && (has_synced || !leftovers::has_traces(self.moving, &objects)))
    }

    pub(super) fn create_step(&self) -> Step<'_> {
        let (world, handle, name) = (self.moving.world, self.handle(), self.id().name.clone());
        let description = match &self.target.parent {
            Some(parent) => format!("Have Application {} create Application {name}", parent.name),
            None => format!("Create Application {name}"),
        };
        Step::new(
            description,
            move || Ok(handle.try_get()?.is_some()),
            move || {
                match (&self.target.parent, &self.target.maker) {
                    (Some(parent), _) => application::pass_down(world, parent, self.id())?,
                    (None, Some(maker)) => {
                        return Err(stop_short(
                            format!("{maker} has not made Application {name} yet"),
                            "have it do so, then run the same command again",
                        ));
                    }
                    (None, None) => {
                        let mut body = Value::clone(&self.target.app.manifest.body);
                        body["metadata"]["namespace"] = self.id().namespace.clone().into();
                        world.host.writer(MANAGER).create(&body)?;
                    }
                }
                self.handle().wait("to be created", world.request.timeout, |_| true).map(drop)
            },
        )
    }

    pub(super) fn sync_step(&self) -> Step<'_> {
        Step::new(
            format!("Sync Application {}, even if it is Synced", self.id().name),
            || self.is_done(),
            move || {
                let (handle, world) = (self.handle(), self.moving.world);
                let sync = self.prove_merged()?;
                self.moving.back_up(&self.desired)?;
                handle.sync(&sync, world.request.timeout)?;
                self.mark_what_the_sync_did_not(&handle.get()?)?;
                let objects = objects::fetch(&world.cluster, &self.moving.ids())?;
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
        let (settings, cluster) = (self.settings(), &self.moving.world.cluster);
        if !app.respects_ignore_rules() || settings.tracking == Tracking::Label {
            return Ok(());
        }
        let objects = objects::fetch(
            cluster,
            &self.untracked(app, &objects::fetch(cluster, &self.moving.ids())?),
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
}
