use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tenure_files::Mirror;
use tenure_git::Repositories;
use tenure_manifest::{RenderOptions, Renderer};
use tenure_model::argocd::{Application, RenderedSource, Settings};
use tenure_model::helm::{Capabilities, Rendering};
use tenure_model::{BlindSpot, repo_url};

use crate::Sources;

/// The sources, opened. Revisions exported from Git last as long as this does.
pub struct Reader {
    pub sources: Sources,
    pub repositories: Arc<Repositories>,
    pub renderer: Renderer,
    /// Set when the sources are a copy of the checkout at an earlier commit.
    pub(crate) mirror: Option<Arc<Mirror>>,
    pub(crate) blind_spots: Vec<BlindSpot>,
}

impl Reader {
    pub fn new(mut sources: Sources) -> Result<Self> {
        for path in &mut sources.paths {
            *path =
                path.canonicalize().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let (mut mapped, blind_spots) = configured_repositories(&sources);
        mapped.retain(|(url, _)| {
            let same =
                |(given, _): &(String, _)| repo_url::normalize(given) == repo_url::normalize(url);
            !sources.repositories.iter().any(same)
        });
        mapped.extend(sources.repositories.iter().cloned());
        let fetch_into = sources.downloads();
        let repositories = Arc::new(Repositories::new(&sources.paths, &mapped, fetch_into)?);
        let renderer = Renderer::new(RenderOptions {
            repositories: repositories.clone(),
            cache: sources.cache.clone().filter(|_| !sources.bypass_render_cache),
            fetch: sources.fetch,
        });
        Ok(Self { sources, repositories, renderer, mirror: None, blind_spots })
    }

    /// What each source of an Application deploys, on a cluster with these capabilities.
    pub fn render(
        &self,
        app: &Application,
        settings: &Settings,
        capabilities: Option<&Capabilities>,
    ) -> Vec<RenderedSource> {
        tenure_argocd::render(app, &self.context(settings, capabilities))
    }

    /// The objects of all its sources. A partial answer is none.
    pub fn render_whole(
        &self,
        app: &Application,
        settings: &Settings,
        capabilities: Option<&Capabilities>,
    ) -> Result<Rendering, BlindSpot> {
        let mut whole = Rendering::default();
        for source in self.render(app, settings, capabilities) {
            if let Some(spot) = source.rendering.blind_spots.into_iter().next() {
                return Err(spot);
            }
            if let Some(assumption) = source.assumption {
                let why = format!("nothing shows that {assumption}");
                return Err(BlindSpot::new("", why, "pass --repo URL=DIR"));
            }
            whole.manifests.extend(source.rendering.manifests);
            whole.unstable.extend(source.rendering.unstable);
        }
        Ok(whole)
    }

    pub fn context<'c>(
        &'c self,
        settings: &'c Settings,
        capabilities: Option<&'c Capabilities>,
    ) -> tenure_argocd::Context<'c> {
        let Self { repositories, renderer, .. } = self;
        tenure_argocd::Context { repositories, renderer, settings, capabilities }
    }
}

fn configured_repositories(sources: &Sources) -> (Vec<(String, PathBuf)>, Vec<BlindSpot>) {
    let (mut mapped, mut blind_spots) = (Vec::new(), Vec::new());
    for (url, dir) in &sources.config.repositories {
        let dir = sources.config.dir().join(dir);
        if sources.covers(&dir) {
            mapped.push((url.clone(), dir));
        } else if !sources.paths.is_empty() {
            blind_spots.push(BlindSpot::new(
                format!("{} in tenure.toml", repo_url::without_credentials(url)),
                "its directory is missing or lies outside the paths given",
                "name that directory as a PATH too",
            ));
        }
    }
    (mapped, blind_spots)
}
