//! What an Argo CD that is gone needs beside its own objects: its namespace, its CRDs, and the
//! Applications from which it makes all the others again.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tenure_actions::{MANAGER, Poll, Step, wait_for};
use tenure_cluster::Cluster;
use tenure_model::argocd::GROUP;
use tenure_model::estate::{App, Estate};
use tenure_model::kinds::CRD;
use tenure_model::{Manifest, ObjectId};
use tenure_sync::Project;

use super::restore::{apply, placed};
use super::version::Render;

pub(super) struct Reinstall {
    namespace: String,
    /// Argo CD's own Application, after its project.
    own: Vec<Manifest>,
    /// The topmost parent, after its project.
    root: Vec<Manifest>,
    /// The objects of releases that Terraform or Helm installs, with that release's namespace and name.
    released: Vec<(ObjectId, String, String)>,
}

impl Reinstall {
    pub(super) fn of(estate: &Estate, app: &App) -> Self {
        let namespace = app.settings.namespace.clone();
        let with_project = |app: &App| {
            let project = app.project.clone();
            let built_in = || {
                (app.spec.project() == "default").then(|| Project::built_in(&namespace).manifest)
            };
            Vec::from_iter(project.or_else(built_in).into_iter().chain([app.spec.manifest.clone()]))
        };
        let parents = std::iter::successors(Some(app), |it| {
            estate.app(it.parent.filter(|p| *p != it.owner)?)
        });
        let top = parents.take(estate.apps.len()).last().filter(|top| top.owner != app.owner);
        let released = estate.claims().filter(|(object, _)| object.cluster == app.host).filter_map(
            |(object, claim)| {
                let release = &estate.releases
                    [claim.release.filter(|_| estate.resource(claim.owner).is_some())?];
                Some((object.id.clone(), release.namespace.clone(), release.name.clone()))
            },
        );
        Self {
            own: with_project(app),
            root: top.map(with_project).unwrap_or_default(),
            released: released.collect(),
            namespace,
        }
    }

    pub(super) fn has_terraform_releases(&self) -> bool {
        !self.released.is_empty()
    }

    /// Before the pause, which needs the Application and its project.
    pub(super) fn foundation_step<'a>(
        &'a self,
        cluster: &'a Cluster,
        render: &'a Render,
        timeout: Duration,
    ) -> Step<'a> {
        let run = move || {
            self.create_namespace(cluster, timeout)?;
            let crds = render.objects().iter().filter(|it| it.id.kind == CRD);
            crds.into_iter().try_for_each(|crd| apply(cluster, crd))?;
            wait_for("Argo CD's CRDs", timeout, || {
                let kinds = cluster.rediscover()?;
                let is_served =
                    |kind| kinds.kinds().iter().any(|it| it.group == GROUP && it.kind == kind);
                Ok(match is_served("Application") && is_served("AppProject") {
                    true => Poll::Ready(()),
                    false => Poll::Pending("the server does not serve them".into()),
                })
            })?;
            create_missing(cluster, &self.own)
        };
        let description =
            format!("Create namespace {}, the CRDs and Argo CD's own Application", self.namespace);
        Step::new(description, || all_exist(cluster, &self.own), run)
    }

    pub(super) fn root_step<'a>(&'a self, cluster: &'a Cluster) -> Option<Step<'a>> {
        Some(Step::new(
            format!("Create {}, whose children adopt the running workloads", self.root.last()?.id),
            || all_exist(cluster, &self.root),
            || create_missing(cluster, &self.root),
        ))
    }

    /// Helm installs over an object only if it has these marks.
    pub(super) fn marks_step<'a>(&'a self, cluster: &'a Cluster, render: &'a Render) -> Step<'a> {
        let unmarked = move || {
            let (cluster, mut unmarked) = (cluster.rediscover()?, Vec::new());
            let made = || render.objects().iter().chain(&self.root);
            for entry in self.released.iter().filter(|(id, ..)| made().any(|it| it.id == *id)) {
                let live = cluster.get_raw(&entry.0)?.unwrap_or_default();
                if live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_null() {
                    unmarked.push(entry);
                }
            }
            anyhow::Ok((cluster, unmarked))
        };
        let run = move || {
            let (cluster, unmarked) = unmarked()?;
            for (id, namespace, name) in unmarked {
                let marks = json!({"metadata": {
                    "labels": {"app.kubernetes.io/managed-by": "Helm"},
                    "annotations": {"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace},
                }});
                cluster.writer(MANAGER).merge_patch(id, &marks)?;
            }
            Ok(())
        };
        Step::new(
            "Mark the objects, so that Terraform can record its releases again",
            move || Ok(unmarked()?.1.is_empty()),
            run,
        )
    }

    fn create_namespace(&self, cluster: &Cluster, timeout: Duration) -> Result<()> {
        let id = ObjectId::new("", "Namespace", "", &self.namespace);
        let exists = wait_for(&format!("the deletion of {id} to end"), timeout, || {
            Ok(match cluster.get_raw(&id)? {
                Some(it) if it["status"]["phase"] == "Terminating" => {
                    Poll::Pending("it still holds objects".into())
                }
                namespace => Poll::Ready(namespace.is_some()),
            })
        })?;
        if !exists {
            let body =
                json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": id.name}});
            cluster.writer(MANAGER).create(&body)?;
        }
        Ok(())
    }
}

fn all_exist(cluster: &Cluster, manifests: &[Manifest]) -> Result<bool> {
    Ok(missing(&cluster.rediscover()?, manifests)?.is_empty())
}

fn create_missing(cluster: &Cluster, manifests: &[Manifest]) -> Result<()> {
    let cluster = cluster.rediscover()?;
    for manifest in missing(&cluster, manifests)? {
        let mut body = placed(manifest);
        body["apiVersion"] = format!("{GROUP}/v1alpha1").into();
        cluster.writer(MANAGER).create(&body)?;
    }
    Ok(())
}

fn missing<'m>(cluster: &Cluster, manifests: &'m [Manifest]) -> Result<Vec<&'m Manifest>> {
    let mut missing = Vec::new();
    for manifest in manifests {
        if cluster
            .get_raw(&manifest.id)?
            .is_none_or(|it| it["metadata"]["deletionTimestamp"].is_string())
        {
            missing.push(manifest);
        }
    }
    Ok(missing)
}
