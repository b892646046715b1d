//! One Argo CD. A cluster can have several, each in a namespace of its own.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Application, RegisteredCluster, Settings};
use crate::{Json, Manifest};

#[derive(Clone, Debug, Default)]
pub struct Installation {
    pub settings: Arc<Settings>,
    /// Whether its `argocd-cm` was seen in the cluster.
    pub is_live: bool,
    pub clusters: Vec<RegisteredCluster>,
    /// By name. Where no `argocd-cm` tells two installations apart, both their projects are here.
    pub projects: BTreeMap<String, Vec<Manifest>>,
}

impl Installation {
    /// Which of one cluster's installations reconciles an Application or an ApplicationSet.
    pub fn running<'i>(
        manifest: &Manifest,
        candidates: impl Iterator<Item = &'i Self> + Clone,
    ) -> Option<&'i Self> {
        let app = Application { manifest: manifest.clone(), generated_by: None };
        let is_home = |it: &&Self| it.settings.namespace == app.controller_namespace();
        let admits = |it: &&Self| {
            let project = it.project(&app).map(|project| &project.body["spec"]);
            let admitted = project.map_or(&[][..], |spec| spec["sourceNamespaces"].items());
            admitted.iter().any(|pattern| super::glob::matches(pattern.text(), app.namespace()))
        };
        let mut any = candidates.clone();
        candidates.clone().find(is_home).or_else(|| candidates.clone().find(admits)).or(any.next())
    }

    pub fn project(&self, app: &Application) -> Option<&Manifest> {
        let namesakes = self.projects.get(app.project())?;
        let own = namesakes.iter().find(|it| it.id.namespace == app.controller_namespace());
        own.or(namesakes.first())
    }
}
