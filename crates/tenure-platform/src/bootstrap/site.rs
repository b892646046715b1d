//! One directory under `clusters/`, and the way to its cluster.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::Value;
use tenure_actions::{AbandonedLock, MANAGER, Terraform, refuse};
use tenure_cluster::{Cluster, Deletion, Target};
use tenure_estate::{Reader, Sources};
use tenure_files::{MAX_SOURCE_BYTES, read_text};
use tenure_manifest::yaml;
use tenure_model::{ClusterHint, Json, ObjectId, words};

const CLUSTERS: &str = "clusters";

pub(super) struct Site {
    pub(super) name: String,
    pub(super) repo_url: String,
    pub(super) branch: String,
    pub(super) terraform: Terraform,
    /// False where Terraform is told that something else has installed Argo CD.
    pub(super) installs_argocd: bool,
    /// Otherwise the cluster is that of a context.
    pub(super) creates_cluster: bool,
    connection: RefCell<Option<Cluster>>,
}

impl Site {
    pub(super) fn open(name: Option<&str>, sources: &Sources, target: &Target) -> Result<Self> {
        let name = choose(name)?;
        let dir = Path::new(CLUSTERS).join(&name);
        let (repo_url, branch) = repository(&dir.join("apps/argocd.yaml"))?;
        let terraform = Terraform::new(&dir.join("terraform"), sources)?
            .with_env("KUBE_CONFIG_PATH", "")
            .with_env("KUBE_CONFIG_PATHS", &kubeconfigs(target)?);

        let offline = Sources { fetch: false, ..sources.clone() };
        let estate = Reader::new(offline)?.read(|| Ok(Vec::new()))?;
        let root = estate.roots.iter().find(|root| root.path == terraform.dir());
        let resources = &root.with_context(|| format!("cannot read the root of {name}"))?.resources;
        let hints = resources.iter().flat_map(|resource| &resource.cluster);
        let context = hints.into_iter().find_map(|hint| match hint {
            ClusterHint::Context(context) => Some(context.clone()),
            _ => None,
        });
        let creates_cluster = resources.iter().any(|resource| resource.creates_cluster());
        let installs_argocd = resources.iter().any(|it| it.address.contains("helm_release.argocd"));

        let main = dir.join("terraform/main.tf");
        if let Some(given) = target.context.as_ref().filter(|it| Some(*it) != context.as_ref()) {
            let used = context.map_or("no context".into(), |it| format!("context {it}"));
            return Err(refuse(
                format!("--context is {given}, and Terraform uses {used}"),
                format!("leave out --context, or change each config_context in {}", main.display()),
            ));
        }
        let connection = match context {
            None if creates_cluster => None,
            None => bail!("the helm provider in {} has no config_context", main.display()),
            context => Some(
                Cluster::connect(&Target { kubeconfig: target.kubeconfig.clone(), context })
                    .with_context(|| format!("cannot use the context of {}", main.display()))?,
            ),
        };
        Ok(Self {
            name,
            repo_url,
            branch,
            terraform,
            installs_argocd,
            creates_cluster: connection.is_none(),
            connection: connection.into(),
        })
    }

    /// `None` until Terraform has created it.
    pub(super) fn cluster(&self) -> Option<Cluster> {
        self.connection.borrow().clone()
    }

    /// Terraform's init. If one was killed while it created the state in the cluster, only removing
    /// the Lease frees that state.
    pub(super) fn init(&self) -> Result<()> {
        let Err(error) = self.terraform.init() else { return Ok(()) };
        let Some((AbandonedLock(id), cluster)) = error.downcast_ref().zip(self.cluster()) else {
            return Err(error);
        };
        for lease in cluster.list_raw("coordination.k8s.io", "Lease", "", "tfstate=true")? {
            if lease["spec"]["holderIdentity"] == *id {
                let resource_version = Some(lease["metadata"]["resourceVersion"].text().to_owned());
                let deletion = Deletion { resource_version, ..Deletion::default() };
                cluster.writer(MANAGER).delete(&ObjectId::of(&lease, ""), &deletion)?;
            }
        }
        self.terraform.init()
    }

    /// Learns what Terraform has made: new kinds, or the cluster itself.
    pub(super) fn reconnect(&self) -> Result<()> {
        let fresh = match self.cluster() {
            Some(cluster) => Some(cluster.rediscover()?),
            None => self.connect_from_state()?,
        };
        self.connection.replace(fresh);
        Ok(())
    }

    /// The state's own output names the server, so this cannot be another cluster.
    fn connect_from_state(&self) -> Result<Option<Cluster>> {
        let state: Value =
            serde_json::from_slice(&self.terraform.pull_state()?).unwrap_or_default();
        let Some(kubeconfig) = state["outputs"]["kubeconfig"]["value"].as_str() else {
            return Ok(None);
        };
        let directory = tenure_files::private_directory()?;
        let file = directory.path().join("kubeconfig");
        std::fs::write(&file, kubeconfig)?;
        Ok(Some(Cluster::connect(&Target { kubeconfig: Some(file), context: None })?))
    }
}

fn choose(wanted: Option<&str>) -> Result<String> {
    let entries = std::fs::read_dir(CLUSTERS).into_iter().flatten().flatten();
    let entries = entries.filter(|entry| entry.path().join("terraform").is_dir());
    let mut names: Vec<String> =
        entries.filter_map(|it| it.file_name().into_string().ok()).collect();
    names.sort();
    match (wanted, &names[..]) {
        (_, []) => bail!("found no {CLUSTERS}/NAME/terraform; run this where `tenure init` wrote"),
        (None, [only]) => Ok(only.clone()),
        (Some(name), _) if names.iter().any(|it| it == name) => Ok(name.to_owned()),
        _ => bail!("name one of the clusters: {}", words::list(&names, 10)),
    }
}

/// The URL and the branch from which Argo CD takes its values.
fn repository(file: &Path) -> Result<(String, String)> {
    let cannot = || format!("cannot read {}", file.display());
    let text = read_text(file, MAX_SOURCE_BYTES).with_context(cannot)?;
    let manifests = yaml::manifests(&text, None, "").with_context(cannot)?;
    let mut sources = manifests.iter().flat_map(|it| it.body["spec"]["sources"].items());
    let source = sources.find(|source| source["ref"].is_string());
    let source = source.with_context(|| format!("{} has no source with a ref", file.display()))?;
    Ok((source["repoURL"].text().to_owned(), source["targetRevision"].text().to_owned()))
}

/// The files that tenure itself reads, as a list that holds from Terraform's directory too.
fn kubeconfigs(target: &Target) -> Result<String> {
    let listed = std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty());
    let files: Vec<PathBuf> = match (&target.kubeconfig, listed) {
        (Some(file), _) => vec![file.clone()],
        (None, Some(list)) => std::env::split_paths(&list).collect(),
        (None, None) => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    let files = files.iter().filter_map(|file| file.canonicalize().ok());
    Ok(std::env::join_paths(files)?.to_string_lossy().into_owned())
}
