use std::sync::Arc;

use super::{ClusterId, OwnerId};
use crate::argocd::{Application, RenderedSource, Settings};

/// An Application of one Argo CD, as Git declares it and as the cluster has it.
#[derive(Clone, Debug)]
pub struct App {
    pub owner: OwnerId,
    /// Where the Application object lives, with the Argo CD that reconciles it.
    pub host: ClusterId,
    /// Where it deploys.
    pub cluster: ClusterId,
    /// Its declaration, or else the live object.
    pub spec: Application,
    /// Whether `spec` comes from Git or Terraform.
    pub declared: bool,
    pub live: Option<Application>,
    /// The Terraform resource, Application or ApplicationSet that makes it.
    pub parent: Option<OwnerId>,
    /// The ApplicationSet that generates it.
    pub set: Option<crate::Manifest>,
    /// Its AppProject, if that was seen.
    pub project: Option<crate::Manifest>,
    /// What `spec` deploys. Empty for an app that is only live and whose source is not at hand.
    pub sources: Arc<Vec<RenderedSource>>,
    /// What must be true for it to exist, as a clause.
    pub condition: Option<Arc<str>>,
    /// Further declarations of the same name, each with its own parent.
    pub duplicates: Vec<(Application, Option<OwnerId>)>,
    pub settings: Arc<Settings>,
}

impl App {
    /// Whether every object that it deploys was worked out.
    pub fn fully_rendered(&self) -> bool {
        let whole = |source: &RenderedSource| source.rendering.blind_spots.is_empty();
        !self.sources.is_empty() && self.sources.iter().all(whole)
    }
}
