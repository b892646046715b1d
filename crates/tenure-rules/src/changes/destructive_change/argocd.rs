//! What Argo CD deletes or redirects once a change is merged.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;
use tenure_model::argocd::{self, Application};
use tenure_model::estate::{App, Claim, Estate, Object, OwnerId, Role};
use tenure_model::words::{self, count, shell_word};
use tenure_model::{Finding, Json, ObjectId, Severity, Unread, unknown};

use super::Sides;
use crate::changes::harm::{Blame, Harm, some};
use crate::deployer::argocd::has_sync_option;
use crate::deployer::{Removal, deployer};

pub(super) fn check(sides: &Sides<'_>) -> Vec<Finding> {
    let owners = (0..sides.before.owners.len()).map(OwnerId);
    let pairs: Vec<_> = owners.filter_map(|old| Some((old, sides.successor(old)?))).collect();
    let mut findings: Vec<Finding> = Vec::new();
    // Applications of one set share its template, and so the cause.
    let mut by_set: BTreeMap<OwnerId, usize> = BTreeMap::new();
    let mut reported = BTreeSet::new();
    for &(old, new) in &pairs {
        let Some(finding) = removal(sides, old, new) else { continue };
        reported.insert(new);
        let parent = sides.after.app(new).and_then(|app| app.parent);
        let set = parent.filter(|&parent| sides.after.owner(parent).role == Role::ApplicationSet);
        match set.map(|set| *by_set.entry(set).or_insert(findings.len())) {
            Some(first) if first < findings.len() => absorb(&mut findings[first], finding),
            _ => findings.push(finding),
        }
    }
    let unreported = pairs.iter().filter(|(_, new)| !reported.contains(new));
    let apps = unreported.filter_map(|&(old, new)| sides.before.app(old).zip(sides.after.app(new)));
    findings.extend(redirections(sides, apps));
    findings
}

fn absorb(first: &mut Finding, mut other: Finding) {
    const MOST_NOTES: usize = 10;
    if other.severity > first.severity {
        std::mem::swap(first, &mut other);
    }
    first.objects.append(&mut other.objects);
    first.owners.append(&mut other.owners);
    if first.notes.len() < MOST_NOTES {
        first.notes.push(format!("likewise, {}", other.message));
    }
}

/// What an Application prunes, or a set deletes, because it no longer declares it.
fn removal(sides: &Sides<'_>, old: OwnerId, new: OwnerId) -> Option<Finding> {
    let (mut dropped, app) = (sides.dropped(old, new), sides.after.app(new));
    let assumptions = match app {
        _ if dropped.is_empty() => return None,
        Some(app) => pruning(sides, sides.before.app(old)?, app, &mut dropped)?,
        None => set_deleting(sides, old, new)?,
    };
    let fallout = sides.deletions.of_declared(&dropped);
    let harm = sides.harm(&fallout);
    let cascades =
        !harm.cascaded.is_empty() || (!harm.unlisted.is_empty() && !fallout.ended.is_empty());
    (harm.is_grave() || cascades).then_some(())?;

    let owner = sides.after.owner(new);
    let direct = fallout.losses.iter().filter(|loss| loss.with.is_none());
    let direct: Vec<&Object> = direct.map(|loss| loss.object).collect();
    let deed = match app {
        Some(_) if direct.len() == fallout.losses.len() && harm.unlisted.is_empty() => {
            format!("this change sets off a prune in {owner}")
        }
        Some(_) => format!("this change makes {owner} prune {}", some(&direct)),
        None => format!("this change makes {owner} delete {}", some(&direct)),
    };
    let gone = words::list(direct.iter().map(|object| &object.id), 3);
    let mut finding = harm.finding(sides.after, &deed).assuming(assumptions);
    finding =
        finding.blaming(Some(new), owner.location.clone(), format!("no longer declares {gone}"));
    finding.objects = sides.renumbered(&harm.lost);
    if app.is_none() {
        finding = finding.note("prune: false does not stop a cascade");
    }
    if let Some((old, new)) = sides.before.app(old).zip(app) {
        finding
            .notes
            .extend(redirection(&old.spec, &new.spec).map(|how| format!("it moves {how}")));
    }
    Some(finding.help(remedy(&harm, &direct, app.is_none())))
}

/// Leaves the objects that a prune deletes, and says what must be assumed for it to happen.
fn pruning(
    sides: &Sides<'_>,
    old: &App,
    new: &App,
    dropped: &mut Vec<(&Object, &Claim)>,
) -> Option<Vec<String>> {
    // An Application that cannot be rendered is not synced, and one that is sent to another
    // cluster no longer sees the old one.
    (new.fully_rendered() && sides.is_same_cluster(old.cluster, new.cluster)).then_some(())?;
    let has = |(object, claim): &(&Object, &Claim), option| {
        has_sync_option(sides.before, object, claim, option)
    };
    dropped
        .retain(|(object, claim)| deployer(sides.before, claim).deletes(object, Removal::OfObject));
    let is_emptied = sides.after.claims_of(new.owner).all(|(_, claim)| claim.desired.is_none());
    let refuses = is_emptied && new.spec.spec()["syncPolicy"]["automated"]["allowEmpty"] != true;
    let waits = new.spec.has_sync_option("Prune=confirm")
        || dropped.iter().all(|held| has(held, "Prune=confirm"));
    let name = new.spec.name();
    Some(if !new.spec.prunes() || refuses {
        vec![format!("somebody syncs {name} with pruning")]
    } else if waits {
        vec![format!("somebody confirms the pruning in {name}")]
    } else {
        Vec::new()
    })
}

/// What must be assumed for a set to delete what it no longer generates; `None` if it never does.
fn set_deleting(sides: &Sides<'_>, old: OwnerId, set: OwnerId) -> Option<Vec<String>> {
    let owner = sides.after.owner(set);
    let id = ObjectId::new(argocd::GROUP, "ApplicationSet", &owner.scope, &owner.name);
    let held = || sides.after.named(&id).iter().find_map(|object| sides.after.body(object));
    // A set that is applied by hand is nobody's object, and shows only in what it generates.
    let body = set_body(sides.after, set).or_else(held).or_else(|| set_body(sides.before, old));
    let policy = body.map_or("", |body| body["spec"]["syncPolicy"]["applicationsSync"].text());
    (!matches!(policy, "create-only" | "create-update")).then_some(())?;
    let is_blind = sides.has_gone_blind(&Unread::Generators(id.clone().into()));
    Some(
        is_blind
            .then(|| "the generators that could not be read do not give it".to_owned())
            .into_iter()
            .collect(),
    )
}

fn set_body(estate: &Estate, set: OwnerId) -> Option<&Value> {
    let generated = estate.apps.iter().find(|app| app.declared && app.parent == Some(set))?;
    Some(&generated.set.as_ref()?.body)
}

fn remedy(harm: &Harm<'_>, direct: &[&Object], is_set: bool) -> String {
    let app = direct.iter().find(|object| object.id.is(argocd::GROUP, "Application"));
    match app {
        _ if is_set => "first merge preserveResourcesOnDeletion: true and see the finalizers go, then make this change".to_owned(),
        Some(app) if !harm.wanted.is_empty() => format!(
            "first merge the removal of its finalizer, or move it with: tenure handoff {} --to argocd:NEW",
            shell_word(&format!("app/{}", app.id.name))
        ),
        Some(_) => "to keep what it deploys, first merge the removal of its finalizer".to_owned(),
        None => "to keep it, first merge the annotation argocd.argoproj.io/sync-options: Prune=false and sync; tenure handoff moves objects between Applications".to_owned(),
    }
}

/// One finding for each parent whose children change project or destination.
fn redirections<'e>(
    sides: &Sides<'_>,
    apps: impl Iterator<Item = (&'e App, &'e App)>,
) -> Vec<Finding> {
    let mut by_parent: BTreeMap<OwnerId, Vec<(&App, String)>> = BTreeMap::new();
    for (old, new) in apps.filter(|(old, _)| old.declared) {
        if let Some((parent, how)) = new.parent.zip(redirection(&old.spec, &new.spec)) {
            by_parent.entry(parent).or_default().push((new, how));
        }
    }
    let finding = |(parent, moved): (OwnerId, Vec<(&App, String)>)| {
        let message = match &moved[..] {
            [(app, how)] => format!("this change moves Application {} {how}", app.spec.name()),
            _ => format!(
                "this change moves {} of {} to another project or destination",
                count(moved.len(), "Application"),
                sides.after.owner(parent)
            ),
        };
        let mut finding = Finding::new(Severity::Warning, message)
            .case("move")
            .assuming(["the move is not meant"])
            .owners(moved.iter().map(|(app, _)| app.owner));
        for (app, how) in &moved {
            let field = if how.contains("project") { "/spec/project" } else { "/spec/destination" };
            let location = app.spec.location_of(app.spec.field(field));
            if finding.labels.last().map(|label| &label.location) != location.as_ref() {
                finding = finding.label(location, format!("{} moves {how}", app.spec.name()));
            }
            finding.objects.push((app.host, app.spec.manifest.id.clone()));
        }
        finding
            .note("the parent applies this without Argo CD's access checks, and what was deployed before is pruned or left behind")
            .help("have the owners of both places review it")
    };
    by_parent.into_iter().map(finding).collect()
}

/// How the project or destination changes: "from project a to b".
fn redirection(old: &Application, new: &Application) -> Option<String> {
    let cluster = |app: &Application| {
        let argocd::Destination { server, name, .. } = app.destination();
        match if name.is_empty() { server.trim_end_matches('/') } else { &name } {
            argocd::IN_CLUSTER_SERVER => argocd::IN_CLUSTER_NAME.to_owned(),
            other => other.to_owned(),
        }
    };
    let parts = [
        ("project", old.project().to_owned(), new.project().to_owned()),
        ("cluster", cluster(old), cluster(new)),
        ("namespace", old.destination().namespace, new.destination().namespace),
    ];
    let shown = |name: &str| if name.is_empty() { "none" } else { name }.to_owned();
    let changed = parts.iter().filter(|(_, old, new)| !unknown::may_equal(old, new));
    let changes: Vec<_> = changed
        .map(|(what, old, new)| format!("from {what} {} to {}", shown(old), shown(new)))
        .collect();
    (!changes.is_empty()).then(|| words::list(changes, 3))
}
