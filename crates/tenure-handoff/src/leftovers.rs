//! What the old owner leaves in the cluster, with which it could still delete an object or keep a
//! field alive.

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};
use tenure_actions::harm::marks;
use tenure_actions::{MANAGER, Step, managers, records};
use tenure_model::argocd::ARGOCD_MANAGER;
use tenure_model::live::FieldManager;
use tenure_model::{Json, ObjectId, System, secret, words};

use crate::job::Job;
use crate::objects::{self, ARGO_MARKS, Current, HELM_MARKS};
use crate::verify::Row;

/// The old owner's traces on one object.
struct Traces<'c> {
    job: &'c Job<'c>,
    object: &'c Current,
    /// Once Argo CD applies on the server, what its client-side applies left is stale too.
    is_server_side: bool,
}

impl<'c> Traces<'c> {
    fn on(job: &'c Job<'c>, object: &'c Current) -> Self {
        let applies = |manager: &FieldManager| manager.name == ARGOCD_MANAGER && manager.applied;
        Self { job, object, is_server_side: managers::of(&object.body).iter().any(applies) }
    }

    fn annotations(&self) -> Vec<&'static str> {
        let entry = &self.job.entry;
        let mut keys = match (entry.target_app(), entry.source_app()) {
            (Some(_), _) if !entry.releases.is_empty() => HELM_MARKS.to_vec(),
            (None, Some(_)) => ARGO_MARKS.to_vec(),
            _ => Vec::new(),
        };
        if entry.target_app().is_some() && self.is_server_side {
            keys.push(secret::LAST_APPLIED);
        }
        keys.retain(|key| self.object.annotation(key).is_some());
        keys
    }

    fn is_old(&self, manager: &FieldManager) -> bool {
        let entry = &self.job.entry;
        let to_argo = entry.target_app().is_some();
        let is_new = if to_argo {
            manager.name == ARGOCD_MANAGER
        } else {
            manager.system() == System::Terraform
        };
        manager.subresource.is_empty()
            && match is_new {
                true => to_argo && self.is_server_side && !manager.applied,
                false => {
                    entry.managers.contains(&manager.name)
                        || (to_argo && !entry.releases.is_empty() && objects::is_helms(manager))
                }
            }
    }

    fn names(&self) -> Vec<String> {
        let old = managers::of(&self.object.body).into_iter().filter(|it| self.is_old(it));
        let marks = self.annotations().into_iter().map(str::to_owned);
        marks.chain(old.map(|manager| format!("manager {}", manager.name))).collect()
    }

    fn remove(&self) -> Result<()> {
        let (cluster, id) = (&self.job.world.cluster, &self.object.id);
        if !self.annotations().is_empty() {
            let nulls: Value =
                self.annotations().into_iter().map(|key| (key, Value::Null)).collect();
            let patch = json!({"metadata": {"uid": self.object.uid(), "annotations": nulls}});
            cluster.writer(MANAGER).merge_patch(id, &patch)?;
        }
        managers::drop(cluster, id, |manager| self.is_old(manager)).map(drop)
    }
}

pub(crate) fn has_traces(job: &Job<'_>, objects: &[Current]) -> bool {
    objects.iter().any(|object| !Traces::on(job, object).names().is_empty())
}

/// Removes marks and field managers. No field changes, so nothing restarts. `bundled` are the
/// chart's `crds/`, which count once Argo CD has written them.
pub(crate) fn traces_step<'j>(job: &'j Job<'j>, bundled: &[ObjectId]) -> Step<'j> {
    let (ids, mut bundled) = (job.ids(), bundled.to_vec());
    bundled.retain(|id| !ids.contains(id));
    let fetch = move || {
        let mut objects = objects::fetch(&job.world.cluster, &bundled)?;
        objects.retain(|it| {
            marks::is_marked_by(&it.body, ARGOCD_MANAGER) && it.annotation(HELM_MARKS[0]).is_none()
        });
        objects.extend(objects::fetch(&job.world.cluster, &ids)?);
        anyhow::Ok(objects)
    };
    let seen = fetch.clone();
    let remove = move || {
        let objects = fetch()?;
        let present: Vec<_> = objects.iter().filter(|object| !object.body.is_null()).collect();
        present.par_iter().try_for_each(|object| Traces::on(job, object).remove())
    };
    Step::new(
        "Remove the old owner's annotations and field managers",
        move || Ok(!has_traces(job, &seen()?)),
        remove,
    )
    .details(job.entry.managers.iter().map(|name| format!("manager {name}")))
}

/// The records of the releases that move, the oldest first: the newest tells a later run what the
/// release holds.
fn records(job: &Job<'_>) -> Result<Vec<Value>> {
    let mut records = Vec::new();
    for (namespace, name) in job.entry.releases.iter().filter_map(|it| it.split_once('/')) {
        records.extend(records::list(&job.world.cluster, namespace, name)?);
    }
    Ok(records)
}

/// Only without its records can `helm uninstall` no longer delete the objects.
pub(crate) fn records_step<'j>(job: &'j Job<'j>) -> Step<'j> {
    let delete = || {
        let (cluster, records) = (&job.world.cluster, records(job)?);
        let known: Vec<&ObjectId> = job.releases().flat_map(|release| &release.records).collect();
        if let Some(new) =
            records.iter().map(|it| ObjectId::of(it, "")).find(|id| !known.contains(&id))
        {
            refuse!("somebody has run Helm meanwhile, which wrote {new}"; "run the same command again to take that in");
        }
        records::delete(cluster, &job.entry.subject, &records)
    };
    let releases = words::list(&job.entry.releases, 3);
    Step::new(
        format!("Back up and delete Helm's records of {releases}"),
        || Ok(records(job)?.is_empty()),
        delete,
    )
}

pub(crate) fn verify(job: &Job<'_>, objects: &[Current]) -> Result<Vec<Row>> {
    let traces = objects.iter().flat_map(|object| {
        Traces::on(job, object).names().into_iter().map(|name| format!("{name} on {}", object.id))
    });
    let mut rows = vec![Row::of("Old annotations and managers", "none", "left:", traces)];
    if job.entry.target_app().is_some() && !job.entry.releases.is_empty() {
        let left =
            records(job)?.into_iter().map(|record| record["metadata"]["name"].text().to_owned());
        rows.push(Row::of("Release records", "none", "left:", left));
    }
    if let Some(name) = job.entry.source_app() {
        let old = job
            .world
            .app(name)?
            .map(|app| job.world.handle(&app.spec.manifest.id).try_get())
            .transpose()?
            .flatten();
        let listed = old.iter().flat_map(|app| app.resources()).map(|resource| resource.id);
        let held = listed.filter(|id| objects.iter().any(|object| object.id == *id));
        let fine = if old.is_some() { "holds none of them" } else { "gone, with its finalizer" };
        rows.push(Row::of(format!("Application {name}"), fine, "still holds", held));
    }
    Ok(rows)
}
