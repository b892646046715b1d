//! What has to be true before anything is installed.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use serde_json::json;
use tenure_actions::{MANAGER, refuse};
use tenure_cluster::{Cause, Cluster};
use tenure_git::WorkTree;
use tenure_model::argocd::GROUP;
use tenure_model::live::LiveCluster;
use tenure_model::{ObjectId, words};

use super::site::Site;
use super::{NAMESPACE, ROOT, mark};
use crate::objects::{SETTINGS, applications};

/// Minor versions of Kubernetes 1: the least that the charts take, and what Argo CD 3.4 is tested on.
const OLDEST_KUBERNETES: u32 = 27;
const TESTED_KUBERNETES: RangeInclusive<u32> = 32..=35;

/// Terraform reads the working tree and Argo CD reads the remote, so the two have to agree.
pub(super) fn require_pushed(site: &Site) -> Result<()> {
    let Site { name, branch, .. } = site;
    let help = format!("commit the files and push them to {branch}, which Argo CD reads");
    let Some(commit) = WorkTree::here().published(branch)? else {
        return Err(refuse(format!("no remote of this checkout has a branch {branch}"), help));
    };
    let (own, terraform) = (format!("clusters/{name}"), format!(":!clusters/{name}/terraform"));
    match &WorkTree::here().differing_from(&commit, &[&own, &terraform, "charts", "platform"])?[..]
    {
        [] => Ok(()),
        files => Err(refuse(format!("{branch} differs in {}", words::list(files, 3)), help)),
    }
}

/// Kubernetes lets only those who hold every right create a role that grants them all.
pub(super) fn require_administrator(cluster: &Cluster) -> Result<()> {
    let role = json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole",
        "metadata": {"generateName": "tenure-access-"},
        "rules": [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}],
    });
    match cluster.writer(MANAGER).dry_run(true).create(&role) {
        Err(error) if error.cause == Cause::Forbidden => Err(refuse(
            format!("the user of context {} may not grant Argo CD its role", cluster.context()),
            "use a context that has cluster-admin",
        )),
        result => Ok(result.map(drop)?),
    }
}

/// A sentence about a server's version, unless it is too old.
pub(super) fn judge_version(version: &str) -> Result<String> {
    let digits = version.split('.').nth(1).and_then(|minor| minor.parse::<u32>().ok());
    let minor = digits.with_context(|| format!("cannot read the server's version, {version}"))?;
    let (from, to) = TESTED_KUBERNETES.into_inner();
    if minor < OLDEST_KUBERNETES {
        let help = format!("upgrade it to 1.{OLDEST_KUBERNETES} or later");
        return Err(refuse(format!("the cluster runs Kubernetes {version}"), help));
    }
    Ok(match TESTED_KUBERNETES.contains(&minor) {
        true => format!("It runs Kubernetes {version}."),
        false => {
            format!("It runs Kubernetes {version}; Argo CD 3.4 is tested on 1.{from} to 1.{to}.")
        }
    })
}

/// Refuses an Argo CD that somebody else installed, where Helm would say "cannot re-use a name".
pub(super) fn require_no_other_argocd(
    site: &Site,
    cluster: &Cluster,
    live: &LiveCluster,
) -> Result<()> {
    let apps = applications(cluster)?;
    let own_path = format!("clusters/{}/apps", site.name);
    if let Some(root) = apps.iter().find(|app| app.namespace() == NAMESPACE && app.name() == ROOT) {
        return match root.spec()["source"]["path"] == own_path {
            true => Ok(()),
            false => Err(refuse(
                format!("{} exists, and does not deploy {own_path}", root.manifest.id),
                "see that the context is this cluster's",
            )),
        };
    }
    let release = live.releases.iter().find(|release| {
        release.chart == "argo-cd" || (release.namespace == NAMESPACE && release.name == "argocd")
    });
    let mut settings = live.objects.iter().map(|object| &object.id);
    let settings = settings.find(|id| id.is("", "ConfigMap") && id.name == SETTINGS);
    // One that Terraform installed may be this root's own, which the plan will show.
    let is_terraforms = release.is_some_and(|it| it.installer.starts_with("terraform"));
    if site.installs_argocd && !is_terraforms {
        match (release, settings) {
            (Some(it), _) => return Err(already_installed(site, &it.namespace, &it.name)),
            // An interrupted run's objects, whose record has been cleared.
            (None, Some(id)) if id.namespace == NAMESPACE && mark::is_set(site)? => {}
            (None, Some(id)) => {
                return Err(refuse(
                    format!("Argo CD is installed in namespace {}, without Helm", id.namespace),
                    "the chart cannot adopt it, since their selectors differ; `tenure check --live` and the other commands work with it as it is",
                ));
            }
            (None, None) => {}
        }
    }
    if let Some(other) = release.filter(|it| it.namespace != NAMESPACE || it.name != "argocd") {
        return Err(already_installed(site, &other.namespace, &other.name));
    }
    let default = ObjectId::new(GROUP, "AppProject", NAMESPACE, "default");
    let users = apps.iter().filter(|app| app.project() == default.name);
    match words::list(users.map(|app| app.name()), 5) {
        names if names.is_empty() => Ok(()),
        names => Err(refuse(
            format!("the root Application closes {default}, which would stop {names}"),
            "move them to a project of their own first",
        )),
    }
}

pub(super) fn already_installed(site: &Site, namespace: &str, release: &str) -> anyhow::Error {
    let dir = format!("clusters/{}", site.name);
    let why = format!("Argo CD is already installed, as release {namespace}/{release}");
    if (namespace, release) != (NAMESPACE, "argocd") {
        let help = format!(
            "this repository deploys release argocd/argocd, which would start a second one; \
             to let yours manage itself, run `tenure handoff release/{release} --to argocd`"
        );
        return refuse(why, help);
    }
    refuse(
        why,
        format!(
            "hand it over. Copy its values (`helm get values -n {namespace} {release}`) into \
             {dir}/values/argocd.yaml and its version into {dir}/apps/argocd.yaml; set \
             install_argocd = false on module argocd in {dir}/terraform/main.tf; push; bootstrap \
             again; and then run `tenure handoff release/{release} --to argocd:argocd`"
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_old_server_is_refused_and_an_untested_one_is_named() {
        assert!(judge_version("v1.26.15").unwrap_err().is::<tenure_actions::Stop>());
        assert_eq!(judge_version("v1.34.3-eks-1").unwrap(), "It runs Kubernetes v1.34.3-eks-1.");
        assert!(judge_version("v1.36.0").unwrap().contains("tested on 1.32 to 1.35"));
    }
}
