use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use tenure_files::relative;
use tenure_git::Repositories;
use tenure_manifest::{RenderOptions, Renderer};
use tenure_model::argocd::{Application, RenderedSource, Settings};
use tenure_model::config::Config;
use tenure_model::estate::Estate;
use tenure_model::helm::{Capabilities, Rendering};
use tenure_model::live::LiveCluster;
use tenure_model::{BlindSpot, repo_url};

use crate::base::Mirror;
use crate::identity::{self, Symbols};
use crate::installations::Installations;
use crate::terraform::{self, Terraform};
use crate::tree::{self, Loose, Renders};
use crate::{code_owners, files, merge};

/// How often generators may be fed with what the round before found.
const MAX_ROUNDS: usize = 6;

/// What to read, apart from clusters.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    pub paths: Vec<PathBuf>,
    pub repositories: Vec<(String, PathBuf)>,
    pub vars: Vec<(String, String)>,
    pub var_files: Vec<PathBuf>,
    pub states: Vec<PathBuf>,
    pub plans: Vec<PathBuf>,
    pub fetch: bool,
    /// Where downloads and renders are kept.
    pub cache: Option<PathBuf>,
    /// Render everything afresh, as commands that write must.
    pub bypass_render_cache: bool,
    pub config: Config,
}

/// The sources, opened. Revisions exported from Git last as long as this does.
pub struct Reader {
    pub sources: Sources,
    pub repositories: Arc<Repositories>,
    pub renderer: Renderer,
    /// Set when the sources are a copy of the checkout at an earlier commit.
    pub(crate) mirror: Option<Mirror>,
    blind_spots: Vec<BlindSpot>,
}

/// Everything that is read once, before Applications are followed.
pub(crate) struct Seen {
    pub(crate) terraform: Terraform,
    pub(crate) loose: Loose,
    pub(crate) live: Vec<Arc<LiveCluster>>,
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

    /// Reads the sources while `live` reads the clusters.
    pub fn read(
        &self,
        live: impl FnOnce() -> Result<Vec<Arc<LiveCluster>>> + Send,
    ) -> Result<Estate> {
        let (on_disk, live) = std::thread::scope(|scope| {
            let live = scope.spawn(live);
            (self.read_disk(), live.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
        });
        let ((terraform, loose), live) = (on_disk?, live?);
        terraform.roots.iter().for_each(|root| tenure_model::secret::remember(&root.sensitive));
        let seen = Seen { terraform, loose, live };
        self.require_something(&seen)?;

        let renders = Renders::new(self);
        let mut symbols = Symbols::default();
        let mut installations = Installations::default();
        let mut round = 1;
        loop {
            let mut tree = tree::grow(&seen, &installations, &renders, &mut symbols, &self.sources);
            let identity = identity::resolve(&seen, &tree, &symbols, &self.sources);
            let found = Installations::find(&seen, &tree, &symbols, &identity);
            let settled = found.render_alike(&installations);
            installations = found;
            if !settled && round == MAX_ROUNDS {
                tree.blind_spots.push(BlindSpot::new(
                    "clusters that generated Applications register",
                    format!("new ones still turned up after {MAX_ROUNDS} rounds"),
                    "look for an ApplicationSet that feeds its own cluster generator",
                ));
            }
            if settled || round == MAX_ROUNDS {
                tree.blind_spots.extend(self.blind_spots.iter().cloned());
                let (paths, comments) = (self.sources.paths.clone(), seen.loose.comments.clone());
                let config = Config { comments, paths, ..self.sources.config.clone() };
                let estate = merge::estate(seen, &tree, &installations, &symbols, identity, config);
                crate::secrets::learn(&estate);
                return Ok(Estate { code_owners: code_owners::read(self), ..estate });
            }
            round += 1;
        }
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

    fn read_disk(&self) -> Result<(Terraform, Loose)> {
        let (files, unreadable) = files::list(&self.sources)?;
        let (terraform, mut loose) = rayon::join(
            || terraform::read(&files, self),
            || Loose::scan(&files, self.repositories.sandbox()),
        );
        loose.blind_spots.extend(unreadable);
        Ok((terraform?, loose))
    }

    /// Finding nothing must never pass for finding nothing wrong.
    fn require_something(&self, seen: &Seen) -> Result<()> {
        let applications = !seen.loose.applications.is_empty() || !seen.loose.charts.is_empty();
        let may_be_empty = self.mirror.is_some();
        if may_be_empty || applications || !seen.terraform.roots.is_empty() || !seen.live.is_empty()
        {
            return Ok(());
        }
        let paths = self.sources.paths.iter().map(|path| relative(path).display().to_string());
        let paths = tenure_model::words::list(paths, 3);
        match seen.terraform.blind_spots.iter().chain(&seen.loose.blind_spots).next() {
            Some(spot) => bail!("nothing in {paths} could be read: {}: {}", spot.what, spot.why),
            None => bail!(
                "found no Terraform root and no Argo CD Application in {paths}; \
                 name the directory that holds them, or add --live or --state"
            ),
        }
    }
}

impl Sources {
    pub(crate) fn downloads(&self) -> Option<PathBuf> {
        self.cache.clone().filter(|_| self.fetch)
    }

    /// Whether the user named `path` or a directory above it. `tenure.toml` may be a stranger's,
    /// so it cannot widen what is read.
    pub(crate) fn covers(&self, path: &std::path::Path) -> bool {
        path.canonicalize().is_ok_and(|real| self.paths.iter().any(|given| real.starts_with(given)))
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
