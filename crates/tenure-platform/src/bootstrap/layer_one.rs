//! Terraform's part: a saved plan that the rules have passed, and its apply.

use std::cell::RefCell;
use std::sync::Arc;

use anyhow::{Context, Result};
use tenure_actions::{SavedPlan, Step, progress, refuse};
use tenure_cluster::Selection;
use tenure_model::live::LiveCluster;
use tenure_model::terraform::{Action, Resource};
use tenure_model::{Finding, words};

use super::preflight::already_installed;
use super::site::Site;
use super::{NAMESPACE, ROOT, mark};

/// How many of a plan's changes are listed.
const MOST_CHANGES_SHOWN: usize = 100;

pub(super) fn read_live(site: &Site) -> Result<Vec<Arc<LiveCluster>>> {
    let selection = Selection { bodies: tenure_rules::bodies_needed(), ..Selection::default() };
    site.cluster().iter().map(|cluster| Ok(Arc::new(cluster.read(&selection)?))).collect()
}

/// `live` is the cluster as it is now, if there is one.
pub(super) fn step<'a>(site: &'a Site, live: Vec<Arc<LiveCluster>>) -> Result<Step<'a>> {
    let program = site.terraform.program();
    let has_release = releases(&live).any(|name| name == "argocd" || name == ROOT);
    // State that is kept in the cluster is created by `init`, so a first plan waits for consent.
    let shown = (site.creates_cluster || has_release).then(|| plan(site, &live)).transpose()?;
    let details: Vec<String> = match &shown {
        Some(plan) => plan.changes().take(MOST_CHANGES_SHOWN).map(describe).collect(),
        None => vec!["It goes on only if the plan does nothing but create.".into()],
    };
    let is_done = shown.is_some() && details.is_empty();
    let shown = RefCell::new(shown);
    let run = move || {
        let saved = match shown.take() {
            Some(saved) => saved,
            None => {
                let saved = plan(site, &live)?;
                refuse_unless(&saved, |it| action(it) == Action::Create)?;
                saved
            }
        };
        apply(site, &saved)
    };
    let description =
        format!("Run {program} init, plan, `tenure check --plan`, and apply that plan");
    Ok(Step::new(description, move || Ok(is_done), run).details(details))
}

/// In place of [`step`], after an apply that did not end.
pub(super) fn resumed_step(site: &Site) -> Step<'_> {
    let is_ours = |address: &str| {
        ["helm_release.argocd", "helm_release.root"].iter().any(|name| address.contains(name))
    };
    let run = move || {
        let cluster = site.cluster().context("there is no cluster")?;
        site.init()?;
        site.terraform.plan_after_interruption(&cluster, is_ours, &[])?;
        // The rules have to see the cluster as that has left it.
        let saved = plan(site, &read_live(site)?)?;
        refuse_unless(&saved, |it| action(it) == Action::Create || is_ours(&it.address))?;
        apply(site, &saved)
    };
    let description = format!("Finish the interrupted {} apply", site.terraform.program());
    Step::new(description, || Ok(false), run).details([
        "Helm's record of an unfinished install is backed up and removed; its objects stay.",
        "It goes on only if the plan does nothing but create, or update the two releases.",
    ])
}

fn apply(site: &Site, saved: &SavedPlan) -> Result<()> {
    let approved = saved.approve(|finding| is_reinstall(saved, finding))?;
    progress(format!("  applying {}", words::count(saved.changes().count(), "change")));
    mark::set(site)?;
    site.terraform.apply(&approved)?;
    mark::remove(site)?;
    site.reconnect()
}

fn plan(site: &Site, live: &[Arc<LiveCluster>]) -> Result<SavedPlan> {
    if !site.creates_cluster {
        site.init()?;
    }
    let saved = site.terraform.plan(&[], live)?;
    let installs = saved.changes().any(|resource| {
        resource.address.contains("helm_release.argocd") && action(resource) == Action::Create
    });
    if installs && releases(live).any(|name| name == "argocd") {
        return Err(already_installed(site, NAMESPACE, "argocd"));
    }
    refuse_unless(&saved, |it| matches!(action(it), Action::Create | Action::Update))?;
    saved.approve(|finding| is_reinstall(&saved, finding))?;
    Ok(saved)
}

/// After `recover` has reinstalled Argo CD, Terraform records its release again, with Git's values.
fn is_reinstall(plan: &SavedPlan, finding: &Finding) -> bool {
    let resources = finding.owners.iter().filter_map(|&owner| plan.estate.resource(owner));
    let actions: Vec<_> = resources.map(|(_, resource)| action(resource)).collect();
    finding.rule == "destructive-plan" && actions == [Action::Create]
}

fn refuse_unless(plan: &SavedPlan, allowed: impl Fn(&Resource) -> bool) -> Result<()> {
    let others = plan.changes().filter(|it| action(it) != Action::NoOp && !allowed(it));
    match words::list(others.map(describe), 5) {
        changes if changes.is_empty() => Ok(()),
        changes => Err(refuse(
            format!("the plan does more than bring the cluster up: {changes}"),
            "plan by hand, judge it with `tenure check --plan`, apply it, and run this again",
        )),
    }
}

fn releases(live: &[Arc<LiveCluster>]) -> impl Iterator<Item = &str> {
    let releases = live.iter().flat_map(|cluster| &cluster.releases);
    releases.filter(|it| it.namespace == NAMESPACE).map(|it| it.name.as_str())
}

fn action(resource: &Resource) -> Action {
    resource.change.as_ref().map_or(Action::NoOp, |change| change.action)
}

fn describe(resource: &Resource) -> String {
    format!("{} {}", format!("{:?}", action(resource)).to_lowercase(), resource.address)
}
