//! What the old owner leaves in the cluster, with which it could still delete an object or keep a
//! field alive.

use anyhow::Result;
use rayon::prelude::*;
use serde_json::{Value, json};
use tenure_actions::harm::marks;
use tenure_actions::{MANAGER, Step, managers, records};
use tenure_cluster::Cluster;
use tenure_model::argocd::ARGOCD_MANAGER;
use tenure_model::config::handoff::{Handoff, Side};
use tenure_model::live::FieldManager;
use tenure_model::{Json, ObjectId, System, secret, words};

use crate::moves::Move;
use crate::objects::{self, ARGO_MARKS, Current, HELM_MARKS};
use crate::table::Row;

/// The old owner's traces on one object.
struct Traces<'c> {
    entry: &'c Handoff,
    object: &'c Current,
    /// Once Argo CD applies on the server, what its client-side applies left is stale too.
    is_server_side: bool,
}

impl<'c> Traces<'c> {
    fn on(entry: &'c Handoff, object: &'c Current) -> Self {
        let applies = |manager: &FieldManager| manager.name == ARGOCD_MANAGER && manager.applied;
        Self { entry, object, is_server_side: managers::of(&object.body).iter().any(applies) }
    }

    fn annotations(&self) -> Vec<&'static str> {
        let entry = self.entry;
        let mut keys = match (entry.from(), entry.to()) {
            _ if ends_releases(entry) => HELM_MARKS.to_vec(),
            (Side::Application(_), Side::Terraform) => ARGO_MARKS.to_vec(),
            _ => Vec::new(),
        };
        if entry.to() != Side::Terraform && self.is_server_side {
            keys.push(secret::LAST_APPLIED);
        }
        keys.retain(|key| self.object.annotation(key).is_some());
        keys
    }

    fn is_old(&self, manager: &FieldManager) -> bool {
        let entry = self.entry;
        let to_argo = entry.to() != Side::Terraform;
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
                        || (ends_releases(entry) && objects::is_helms(manager))
                }
            }
    }

    fn names(&self) -> Vec<String> {
        let old = managers::of(&self.object.body).into_iter().filter(|it| self.is_old(it));
        let marks = self.annotations().into_iter().map(str::to_owned);
        marks.chain(old.map(|manager| format!("manager {}", manager.name))).collect()
    }

    fn remove(&self, cluster: &Cluster) -> Result<()> {
        let id = &self.object.id;
        if !self.annotations().is_empty() {
            let nulls: Value =
                self.annotations().into_iter().map(|key| (key, Value::Null)).collect();
            let patch = json!({"metadata": {"uid": self.object.uid(), "annotations": nulls}});
            cluster.writer(MANAGER).merge_patch(id, &patch)?;
        }
        managers::drop(cluster, id, |manager| self.is_old(manager)).map(drop)
    }
}

pub(crate) fn has_traces(moving: &Move<'_>, objects: &[Current]) -> bool {
    objects.iter().any(|object| !Traces::on(&moving.entry, object).names().is_empty())
}

pub(crate) fn steps<'m>(moving: &'m Move<'m>, bundled: &[ObjectId]) -> Vec<Step<'m>> {
    let records = ends_releases(&moving.entry).then(|| records_step(moving));
    [traces_step(moving, bundled)].into_iter().chain(records).collect()
}

/// A release that goes to Terraform is still Helm's.
fn ends_releases(entry: &Handoff) -> bool {
    entry.to() != Side::Terraform && !entry.releases.is_empty()
}

/// Removes marks and field managers. No field changes, so nothing restarts. `bundled` are the
/// chart's `crds/`, which count once Argo CD has written them.
fn traces_step<'m>(moving: &'m Move<'m>, bundled: &[ObjectId]) -> Step<'m> {
    let (ids, mut bundled) = (moving.ids(), bundled.to_vec());
    bundled.retain(|id| !ids.contains(id));
    let fetch = move || {
        let mut objects = objects::fetch(&moving.world.cluster, &bundled)?;
        objects.retain(|it| {
            marks::is_marked_by(&it.body, ARGOCD_MANAGER) && it.annotation(HELM_MARKS[0]).is_none()
        });
        objects.extend(objects::fetch(&moving.world.cluster, &ids)?);
        anyhow::Ok(objects)
    };
    let seen = fetch.clone();
    let remove = move || {
        let objects = fetch()?;
        let present: Vec<_> = objects.iter().filter(|object| !object.body.is_null()).collect();
        present
            .par_iter()
            .try_for_each(|object| Traces::on(&moving.entry, object).remove(&moving.world.cluster))
    };
    Step::new(
        "Remove the old owner's annotations and field managers",
        move || Ok(!has_traces(moving, &seen()?)),
        remove,
    )
    .details(moving.entry.managers.iter().map(|name| format!("manager {name}")))
}

/// The records of the releases that move, the oldest first: the newest tells a later run what the
/// release holds.
fn records(moving: &Move<'_>) -> Result<Vec<Value>> {
    let mut records = Vec::new();
    for (namespace, name) in moving.entry.releases.iter().filter_map(|it| it.split_once('/')) {
        records.extend(records::list(&moving.world.cluster, namespace, name)?);
    }
    Ok(records)
}

/// Only without its records can `helm uninstall` no longer delete the objects.
fn records_step<'m>(moving: &'m Move<'m>) -> Step<'m> {
    let delete = || {
        let (cluster, records) = (&moving.world.cluster, records(moving)?);
        let known: Vec<&ObjectId> =
            moving.releases().flat_map(|release| &release.records).collect();
        if let Some(new) =
            records.iter().map(|it| ObjectId::of(it, "")).find(|id| !known.contains(&id))
        {
            refuse!("somebody has run Helm meanwhile, which wrote {new}"; "run the same command again to take that in");
        }
        records::delete(cluster, &moving.entry.subject, &records)
    };
    let releases = words::list(&moving.entry.releases, 3);
    Step::new(
        format!("Back up and delete Helm's records of {releases}"),
        || Ok(records(moving)?.is_empty()),
        delete,
    )
}

pub(crate) fn verify(moving: &Move<'_>, objects: &[Current]) -> Result<Vec<Row>> {
    let traces = objects.iter().flat_map(|object| {
        Traces::on(&moving.entry, object)
            .names()
            .into_iter()
            .map(|name| format!("{name} on {}", object.id))
    });
    let mut rows = vec![Row::of("Old annotations and managers", "none", "left:", traces)];
    if ends_releases(&moving.entry) {
        let left =
            records(moving)?.into_iter().map(|record| record["metadata"]["name"].text().to_owned());
        rows.push(Row::of("Release records", "none", "left:", left));
    }
    Ok(rows)
}

/// What Argo CD tracks by, unless it is given another label, and what its chart gives it.
const USUAL_KEYS: [&str; 2] = ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];

/// The labels of an object that name the Application which lets it go.
pub(crate) fn tracking_labels(moving: &Move<'_>, object: &Current) -> Vec<String> {
    let Some(name) = moving.entry.source_app() else { return Vec::new() };
    let configured = moving.world.settings().ok().map(|settings| settings.instance_label);
    // Outside Argo CD's namespace the mark is `namespace_name`.
    let is_mark = |key: &str, value: &str| {
        (USUAL_KEYS.contains(&key) || configured.as_deref() == Some(key))
            && value.rsplit('_').next() == name.rsplit('/').next()
    };
    let labels = object.body["metadata"]["labels"].entries();
    labels.filter(|(key, value)| is_mark(key, value.text())).map(|(key, _)| key.clone()).collect()
}

#[cfg(test)]
mod tests {
    use tenure_model::argocd::TRACKING_ID;

    use super::*;

    #[test]
    fn each_direction_has_its_own_traces() {
        let managers = ["helm", ARGOCD_MANAGER, "keda"]
            .map(|name| json!({"manager": name, "operation": "Apply", "fieldsV1": {}}));
        let annotations = json!({HELM_MARKS[0]: "web", TRACKING_ID: "web"});
        let body = json!({"metadata": {"annotations": annotations, "managedFields": managers}});
        let object = Current { id: ObjectId::default(), body };
        let traces = |subject: &str, to: &str| {
            let is_release = subject.starts_with("release/");
            let entry = Handoff {
                subject: subject.into(),
                to: to.into(),
                releases: Vec::from_iter(is_release.then(|| "prod/web".into())),
                managers: Vec::from_iter((!is_release).then(|| ARGOCD_MANAGER.into())),
                ..Handoff::default()
            };
            Traces::on(&entry, &object).names()
        };
        assert_eq!(traces("release/web", "argocd:web"), [HELM_MARKS[0], "manager helm"]);
        assert_eq!(traces("app/web", "terraform"), [TRACKING_ID, "manager argocd-controller"]);
        assert_eq!(traces("release/web", "terraform"), [""; 0]);
        assert_eq!(traces("app/web", "argocd:other"), [""; 0]);
    }
}
