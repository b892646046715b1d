//! The flags that say what to read, shared by every command.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rayon::prelude::*;
use tenure_cluster::{Cluster, Selection, Target};
use tenure_estate::{Reader, Sources, load_config};
use tenure_model::estate::Estate;
use tenure_model::live::LiveCluster;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Sources")]
pub(crate) struct SourceFlags {
    /// A checkout for a Git repository, a module source or a chart repository
    #[arg(long = "repo", value_name = "URL=DIR", value_parser = url_and_directory)]
    pub(crate) repositories: Vec<(String, PathBuf)>,

    /// A Terraform variable
    #[arg(long = "var", value_name = "NAME=VALUE")]
    pub(crate) vars: Vec<String>,

    /// A file of Terraform variables
    #[arg(long = "var-file", value_name = "FILE")]
    pub(crate) var_files: Vec<PathBuf>,

    /// Download charts, modules and other repositories into the cache
    #[arg(long)]
    pub(crate) fetch: bool,

    /// A Terraform state, raw or `show -json`; for a directory, what `state pull` gives
    #[arg(long = "state", value_name = "FILE|DIR")]
    pub(crate) states: Vec<PathBuf>,

    /// A saved Terraform plan, or its JSON
    #[arg(long = "plan", value_name = "FILE")]
    pub(crate) plans: Vec<PathBuf>,

    /// Read the current cluster
    #[arg(long)]
    pub(crate) live: bool,

    /// Read the cluster of this kubeconfig context; may be repeated
    #[arg(long = "context", value_name = "NAME")]
    pub(crate) contexts: Vec<String>,

    /// The kubeconfig to use, in place of KUBECONFIG and ~/.kube/config
    #[arg(long, value_name = "FILE")]
    pub(crate) kubeconfig: Option<PathBuf>,

    /// The configuration to use, in place of the nearest tenure.toml
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,
}

impl SourceFlags {
    /// Reads `paths` and whatever the flags name. With nothing named, the working directory.
    pub(crate) fn read(&self, paths: &[PathBuf], selection: &Selection) -> Result<Estate> {
        self.reader(self.paths_or_default(paths))?.read(|| self.read_clusters(selection))
    }

    pub(crate) fn paths_or_default(&self, paths: &[PathBuf]) -> Vec<PathBuf> {
        let names_more = self.wants_cluster() || !self.states.is_empty() || !self.plans.is_empty();
        if paths.is_empty() && !names_more { vec![".".into()] } else { paths.to_vec() }
    }

    pub(crate) fn reader(&self, paths: Vec<PathBuf>) -> Result<Reader> {
        Reader::new(self.sources(paths)?)
    }

    pub(crate) fn sources(&self, paths: Vec<PathBuf>) -> Result<Sources> {
        Ok(Sources {
            config: load_config(self.config.as_deref(), &paths)?,
            paths,
            repositories: self.repositories.clone(),
            vars: self.vars.iter().map(|var| name_and_value(var)).collect::<Result<_>>()?,
            var_files: self.var_files.clone(),
            states: self.states.clone(),
            plans: self.plans.clone(),
            fetch: self.fetch,
            cache: cache_dir(),
            bypass_render_cache: false,
        })
    }

    pub(crate) fn wants_cluster(&self) -> bool {
        self.live || !self.contexts.is_empty()
    }

    /// Connects to the named contexts, or else to the current one.
    pub(crate) fn connect(&self) -> Result<Vec<Cluster>> {
        let mut contexts: Vec<Option<String>> = self.contexts.iter().cloned().map(Some).collect();
        contexts.dedup();
        contexts.resize(contexts.len().max(1), None);
        let target = |context| Target { kubeconfig: self.kubeconfig.clone(), context };
        contexts.into_iter().map(|context| Ok(Cluster::connect(&target(context))?)).collect()
    }

    pub(crate) fn read_clusters(&self, selection: &Selection) -> Result<Vec<Arc<LiveCluster>>> {
        if !self.wants_cluster() {
            return Ok(Vec::new());
        }
        read_all(&self.connect()?, selection)
    }
}

pub(crate) fn read_all(
    clusters: &[Cluster],
    selection: &Selection,
) -> Result<Vec<Arc<LiveCluster>>> {
    clusters.par_iter().map(|cluster| Ok(Arc::new(cluster.read(selection)?))).collect()
}

/// The working directory, for commands that take no path. A home directory is nobody's platform
/// repository, and takes long to walk.
pub(crate) fn working_directory() -> Vec<PathBuf> {
    let here = std::env::current_dir().ok();
    let too_wide = |here: &PathBuf| std::env::home_dir().is_some_and(|home| home.starts_with(here));
    here.into_iter().filter(|here| !too_wide(here)).collect()
}

fn cache_dir() -> Option<PathBuf> {
    let chosen = std::env::var_os("TENURE_CACHE_DIR").map(PathBuf::from);
    chosen.or_else(|| Some(dirs::cache_dir()?.join("tenure")))
}

fn url_and_directory(argument: &str) -> Result<(String, PathBuf), &'static str> {
    let (url, directory) = argument.rsplit_once('=').ok_or("expected URL=DIR")?;
    Ok((url.to_owned(), directory.into()))
}

/// Not a clap parser, whose errors would repeat a value that may be secret.
fn name_and_value(argument: &str) -> Result<(String, String)> {
    let (name, value) =
        argument.split_once('=').ok_or(anyhow::anyhow!("--var takes NAME=VALUE"))?;
    Ok((name.to_owned(), value.to_owned()))
}
