//! Keeps a pin, or its end, from deleting data on the way to the other version.
//!
//! A pin needs no checkout, so what a version lacks is often not known beforehand. All that holds
//! data is therefore marked `Prune=false` first, and unmarked once Argo CD shows that it stays.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tenure_argocd::Context;
use tenure_argocd::api::Client;
use tenure_cluster::Cause;
use tenure_estate::{Reader, Sources};
use tenure_model::argocd::{Application, StatusResource};
use tenure_model::pin::{Change, changes};
use tenure_model::{Json, Manifest, ObjectId, deletion, words};

use super::plan::has_compared;
use crate::harm::marks::{self, NO_PRUNE};
use crate::harm::{Exposed, Harms, Outline, at_stake, backup_step, exposed_to_prune};
use crate::{LiveApp, Plan, Step, progress};

/// By this field manager a later run knows the marks that are a pin's own.
const MANAGER: &str = "tenure-pin";

/// What a pin may use to find out what a version holds, and what it may lose.
#[derive(Clone, Copy)]
pub struct Care<'a> {
    /// The checkout, if the command runs in one.
    pub sources: Option<&'a Sources>,
    pub accepted: &'a [String],
}

/// Adds the step that protects the Application's data before it becomes `next`, and refuses a loss
/// that no mark can prevent. `is_next` says whether it has become that.
pub(super) fn protect<'a>(
    plan: &mut Plan<'a>,
    app: &'a LiveApp,
    next: &Application,
    care: Care<'_>,
    timeout: Duration,
    is_next: impl Fn(&Application) -> bool + 'a,
) -> Result<()> {
    let now = app.get()?;
    if is_next(&now) {
        return Ok(());
    }
    let (markable, unmarkable) = sort(app, &now)?;
    let lost = lost(app, &now, next, &unmarkable, care, plan)?;
    plan.steps(backup_step(app, lost));
    if markable.is_empty() {
        return Ok(());
    }
    let is_done = move || {
        let now = app.get()?;
        Ok(is_next(&now) || sort(app, &now)?.0.is_empty())
    };
    let mark = move || {
        for id in sort(app, &app.get()?)?.0 {
            marks::add_to_extra(&app.cluster, &id, MANAGER, &[NO_PRUNE])?;
        }
        app.refresh(timeout).map(drop)
    };
    let description = format!("Mark what holds data {NO_PRUNE}, in case that version lacks it");
    plan.step(
        Step::new(description, is_done, mark).details(markable.iter().map(|it| it.to_string())),
    );
    Ok(())
}

/// The step that takes the marks off whatever the source has. `is_next` is as for [`protect`].
pub(super) fn lift_step<'a>(
    app: &'a LiveApp,
    timeout: Duration,
    is_next: impl Fn(&Application) -> bool + 'a,
) -> Result<Option<Step<'a>>> {
    let now = app.get()?;
    if marked(app, &now)?.is_empty() && (is_next(&now) || sort(app, &now)?.0.is_empty()) {
        return Ok(None);
    }
    let is_done = move || {
        let now = app.get()?;
        // Until Argo CD has compared the new source, its status is about the old one.
        let is_lacked = |it: &StatusResource| it.requires_pruning && has_compared(&now);
        Ok(is_next(&now) && marked(app, &now)?.iter().all(is_lacked))
    };
    let lift = move || {
        let now = app.refresh(timeout)?;
        // While Argo CD cannot render the source, it does not say what that lacks.
        if now.manifest.body["status"]["sync"]["status"] == "Unknown" {
            progress("Argo CD cannot render the source, so the marks stay until the next unpin.");
            return Ok(());
        }
        let (kept, declared): (Vec<_>, Vec<_>) =
            marked(app, &now)?.into_iter().partition(|it| it.requires_pruning);
        declared.iter().try_for_each(|it| marks::lift(&app.cluster, &it.id, MANAGER))?;
        if !kept.is_empty() {
            let kept = words::list(kept.iter().map(|it| &it.id), 10);
            progress(format!("Kept, though this version lacks it: {kept}"));
        }
        Ok(())
    };
    Ok(Some(Step::new("Take those marks off all that the version has", is_done, lift)))
}

/// Whether a pin leaves objects of this kind in place. A Secret's values may exist nowhere else.
pub(super) fn is_kept(id: &ObjectId) -> bool {
    deletion::may_lose_data(id, None) || id.is("", "Secret")
}

fn marked(app: &LiveApp, now: &Application) -> Result<Vec<StatusResource>> {
    let mut resources = now.resources();
    resources.retain(|it| {
        let live = (now.deploys_here() && is_kept(&it.id)).then(|| app.cluster.get_raw(&it.id));
        matches!(live, Some(Ok(Some(live))) if marks::is_marked_by(&live, MANAGER))
    });
    Ok(resources)
}

/// Of the data and the Secrets, what a mark can protect and what it cannot.
fn sort(app: &LiveApp, now: &Application) -> Result<(Vec<ObjectId>, Vec<Exposed>)> {
    let mut exposed = exposed_to_prune(now, &app.cluster, || false);
    let secrets = now.resources().into_iter().filter(|it| it.id.is("", "Secret") && !it.hook);
    for StatusResource { id, .. } in secrets.filter(|_| now.prunes() && now.deploys_here()) {
        let live = app.cluster.get_raw(&id).ok().flatten();
        let live = live.filter(|live| !marks::has(live, NO_PRUNE));
        exposed.extend(live.map(|live| Exposed { id, live: Some(live) }));
    }
    let (mut markable, mut unmarkable) = (Vec::new(), Vec::new());
    for object in exposed {
        if can_mark(app, now, &object)? {
            markable.push(object.id);
        } else {
            unmarkable.push(object);
        }
    }
    Ok((markable, unmarkable))
}

/// A sync would undo the mark on an object that it replaces, or whose options Git declares.
fn can_mark(app: &LiveApp, now: &Application, object: &Exposed) -> Result<bool> {
    let has_no_options = object.live.as_ref().is_some_and(|it| marks::options(it).next().is_none());
    if !has_no_options || now.has_sync_option("Replace=true") {
        return Ok(false);
    }
    let patch = serde_json::json!({});
    match app.cluster.writer(MANAGER).dry_run(true).merge_patch(&object.id, &patch) {
        Err(error) if error.cause == Cause::Forbidden => Ok(false),
        answer => Ok(answer.map(|_| true)?),
    }
}

/// The objects that `next` would or may harm in spite of the marks, if the user has agreed to that.
fn lost(
    app: &LiveApp,
    now: &Application,
    next: &Application,
    unmarkable: &[Exposed],
    care: Care<'_>,
    plan: &mut Plan<'_>,
) -> Result<Vec<Value>> {
    let at_stake = at_stake(now, &app.cluster, &app.settings()?);
    if unmarkable.is_empty() && at_stake.is_empty() {
        return Ok(Vec::new());
    }
    let rendered = render(app, now, next, care.sources);
    let find = |id: &ObjectId| {
        // A render cannot tell that a custom kind has no namespace.
        let unscoped = |it: &ObjectId| ObjectId { namespace: String::new(), ..it.clone() };
        rendered.iter().flatten().find(|it| it.id == *id || unscoped(&it.id) == *id)
    };
    let (mut harms, mut lost) = (Harms::default(), Vec::new());
    for object in unmarkable.iter().filter(|it| find(&it.id).is_none()) {
        let what = match rendered {
            Some(_) => "that version lacks it, so it would be pruned",
            None => "it would be pruned if that version lacks it, which nothing here shows",
        };
        harms.loses_data(&object.id, what);
        lost.extend(object.live.clone());
    }
    for object in &at_stake {
        let is_harmed = match find(&object.id) {
            Some(next) => object.judge(&Outline::of(next), "in that version", &mut harms),
            None if rendered.is_none() && object.deletes_claims_when_scaled() => {
                let what = "it deletes claims if that version has fewer replicas, which nothing here shows";
                harms.loses_data(&object.id, what);
                true
            }
            None => false,
        };
        if is_harmed && !lost.contains(&object.live) {
            lost.push(object.live.clone());
        }
    }
    let remedy = match rendered {
        Some(_) => "choose a commit that keeps it as it is",
        None => "run this in the Application's checkout or logged in to Argo CD",
    };
    for line in harms.settle(care.accepted, "this could delete data", remedy)? {
        plan.note(line);
    }
    if rendered.is_none() {
        plan.note("Neither a checkout nor Argo CD's API shows what that version declares for the objects that hold data.");
    }
    Ok(lost)
}

/// All that `next` deploys, if Argo CD's API or the checkout can say.
fn render(
    app: &LiveApp,
    now: &Application,
    next: &Application,
    sources: Option<&Sources>,
) -> Option<Vec<Manifest>> {
    let revisions: Vec<&str> =
        next.sources().iter().map(|it| it["targetRevision"].text()).collect();
    let revisions: Vec<&str> =
        revisions.into_iter().map(|it| if it.is_empty() { "HEAD" } else { it }).collect();
    // The API renders other revisions, but only with the present settings.
    if changes(now, next).iter().all(Change::is_of_revision)
        && let Ok(Some(client)) = Client::from_environment()
        && let Ok(manifests) = client.fresh_manifests(now, &revisions)
    {
        return Some(manifests);
    }
    let Reader { repositories, renderer, .. } = &Reader::new(sources?.clone()).ok()?;
    let context = Context { repositories, renderer, settings: &app.settings().ok()? };
    let rendered = tenure_argocd::render(next, &context);
    let is_whole =
        rendered.iter().all(|it| it.assumption.is_none() && it.rendering.blind_spots.is_empty());
    is_whole.then(|| rendered.into_iter().flat_map(|it| it.rendering.manifests).collect())
}
