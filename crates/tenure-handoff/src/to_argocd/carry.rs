//! Has the new Application spare what the old owner would not have deleted.

use anyhow::Result;
use tenure_actions::harm::Harms;
use tenure_actions::harm::marks::{self, NO_PRUNE};
use tenure_actions::{MANAGER, Step};
use tenure_model::argocd::{Application, Tracking};
use tenure_model::helm::RESOURCE_POLICY;
use tenure_model::{Manifest, ObjectId, deletion};

use super::declare::Heir;
use crate::job::Job;
use crate::objects;
use crate::proof::Desired;
use crate::verify::Row;

/// The protections that have to go on live objects, since the source does not declare them.
#[derive(Clone)]
pub(super) struct Carried<'j> {
    job: &'j Job<'j>,
    marks: Vec<(ObjectId, Vec<&'j str>)>,
}

impl<'j> Carried<'j> {
    pub(super) fn of(job: &'j Job<'j>, heir: &Heir, desired: &Desired, harms: &mut Harms) -> Self {
        let mut carried = Vec::new();
        for id in job.ids() {
            let mut lacking = job.protections_of(&id);
            let Some(manifest) = desired.get(&id).filter(|_| !lacking.is_empty()) else { continue };
            lacking.retain(|protection| !marks::has(&manifest.body, protection));
            // Each sync writes the options that the source declares over any others.
            if marks::options(&manifest.body).next().is_some() {
                lacking.retain(|protection| is_needed(job, heir, manifest, protection));
                if !lacking.is_empty() {
                    let what = format!(
                        "its old owner would not delete it; add {} to the sync options that its source gives it",
                        lacking.join(",")
                    );
                    harms.unguards(&id, what);
                }
            } else if !lacking.is_empty() {
                carried.push((id, lacking));
            }
        }
        Self { job, marks: carried }
    }

    pub(super) fn step(&self) -> Option<Step<'j>> {
        let details = self.marks.iter().map(|(id, options)| format!("{id}: {}", options.join(",")));
        let (seen, own) = (self.clone(), self.clone());
        let mark = move || {
            let cluster = &own.job.world.cluster;
            own.marks.iter().try_for_each(|(id, options)| marks::add(cluster, id, MANAGER, options))
        };
        let description = "Protect what the old owner would not have deleted, with sync options on the live objects";
        let step = Step::new(description, move || Ok(seen.unmarked()?.is_empty()), mark);
        (!self.marks.is_empty()).then(|| step.details(details))
    }

    pub(super) fn verify(&self) -> Result<Option<Row>> {
        let fine = format!("{} carried over", self.marks.len());
        let row = Row::of("Protections", &fine, "missing on", self.unmarked()?);
        Ok((!self.marks.is_empty()).then_some(row))
    }

    fn unmarked(&self) -> Result<Vec<ObjectId>> {
        let ids: Vec<_> = self.marks.iter().map(|(id, _)| id.clone()).collect();
        let objects = objects::fetch(&self.job.world.cluster, &ids)?.into_iter().zip(&self.marks);
        let unmarked = objects
            .filter(|(it, (_, options))| !options.iter().all(|one| marks::has(&it.body, one)));
        Ok(unmarked.map(|(object, _)| object.id).collect())
    }
}

/// Whether the Application could delete the object in the way that this protection rules out.
fn is_needed(job: &Job<'_>, heir: &Heir, manifest: &Manifest, protection: &str) -> bool {
    let is_crd = deletion::is_crd(&manifest.id);
    if protection == NO_PRUNE {
        // Argo CD marks no CRD, so it prunes one only if the source gives it the label.
        let labels = &manifest.body["metadata"]["labels"];
        let is_labelled =
            labels[&heir.settings.instance_label] == heir.app.instance_name(&heir.settings);
        return !is_crd || (heir.settings.tracking == Tracking::Label && is_labelled);
    }
    let cascades = heir.app.cascades() || Application::has_finalizer(&heir.deferred_patch(job));
    cascades && !is_crd && manifest.annotation(RESOURCE_POLICY) != Some("keep")
}
