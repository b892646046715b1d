//! A restore through the Application: a selective sync of the revision that was compared.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use serde_json::Value;
use tenure_actions::harm::ignored_fields;
use tenure_actions::{LiveApp, Plan, Step, SyncRequest, proof, refuse};
use tenure_model::argocd::{self, ARGOCD_MANAGER, Application, Health};
use tenure_model::live::LiveObject;
use tenure_model::{FieldPath, Manifest, ObjectId, words};
use tenure_rules::drift::{Cause, Difference};

use super::super::publish::are_synced;
use super::super::{Situation, is_added};
use super::{Target, Work, added, why_not};

pub(super) fn steps<'a>(
    plan: &mut Plan<'a>,
    work: &Rc<Work<'a>>,
    app: LiveApp,
    timeout: Duration,
) -> Result<()> {
    let situation = work.situation;
    let Some(seen) = situation.estate.app(situation.owner).and_then(|known| known.live.as_ref())
    else {
        return Ok(());
    };
    proof::destination_is(seen, &app.cluster, work.cluster)?;
    if work.written().next().is_some() {
        app.require_syncable()?;
    }
    if work.cluster.server() != app.cluster.server() {
        plan.lock(work.cluster, &ObjectId { namespace: String::new(), ..app.id.clone() });
    }
    added::step(plan, work)?;
    let mut details = Vec::new();
    for target in work.written() {
        let Some(manifest) = target.pair.manifest() else { continue };
        let has =
            |option| seen.has_sync_option(option) || argocd::has_sync_option(manifest, option);
        if has("Force=true") {
            return Err(refuse(
                format!(
                    "Argo CD syncs {} with Force=true, which deletes and recreates it",
                    manifest.id
                ),
                "sync it yourself if that is acceptable",
            ));
        }
        let applied = target.last_applied().filter(|_| !has("ServerSideApply=true"));
        let was_applied = |added: &Difference| {
            target
                .live()
                .zip(applied.as_ref())
                .is_some_and(|(live, applied)| added.path.counterpart(live, applied).is_some())
        };
        work.require_spared(&manifest.id, |added| has("Replace=true") || was_applied(added))?;
        details.extend(work.rehearse(
            target,
            &as_synced(situation, seen, target, manifest),
            ARGOCD_MANAGER,
            plan,
        )?);
    }
    let resources: Vec<ObjectId> = work.written().map(|target| target.pair.id.clone()).collect();
    if resources.is_empty() {
        return Ok(());
    }
    let description = format!(
        "Sync {} through {}, without hooks or pruning",
        words::count(resources.len(), "object"),
        app.id
    );
    let revisions = seen.status().compared().owned_names();
    let request = SyncRequest { resources, revisions, ..SyncRequest::default() };
    // Argo CD's word alone may be out of date, as it is just after a sync.
    let unexplained: BTreeSet<ObjectId> = work
        .written()
        .filter(|target| target.restored.iter().any(|d| is_unexplained(d)))
        .map(|target| target.pair.id.clone())
        .collect();
    if !unexplained.is_empty() {
        let app = app.clone();
        plan.step(Step::check("Have Argo CD compare again", move || {
            app.refresh(timeout).map(drop)
        }));
    }
    let (looked_at, written, asked) = (work.clone(), work.clone(), app.clone());
    let is_done = move || {
        Ok(looked_at.is_restored_but_for(is_unexplained)?
            && (unexplained.is_empty() || are_synced(&asked.get()?, &unexplained)))
    };
    let sync = move || {
        written.back_up()?;
        app.sync(&request, timeout)
    };
    plan.step(Step::new(description, is_done, sync).details(details));
    Ok(())
}

pub(super) fn settled<'a>(work: &Work<'_>, app: LiveApp, timeout: Duration) -> Step<'a> {
    let situation = work.situation;
    let is_acted_on = |d: &Difference| {
        work.targets
            .iter()
            .flat_map(|t| t.restored.iter().chain(&t.removed))
            .any(|one| std::ptr::eq(*one, d))
    };
    let endures = |d: &&Difference| {
        !d.hidden
            && (d.cause == Cause::Controller
                || (!is_acted_on(d) && why_not(situation, d).is_some()))
    };
    let enduring: BTreeSet<&ObjectId> =
        situation.differences.iter().filter(endures).map(|d| &d.object).collect();
    let awaited: BTreeSet<ObjectId> = work
        .targets
        .iter()
        .map(|target| &target.pair.id)
        .filter(|id| !enduring.contains(id))
        .cloned()
        .collect();

    Step::check("Wait until they are Synced and the Application is Healthy", move || {
        let is_well = |now: &Application| {
            // Objects that were left out of the restore may still be missing.
            [Health::Healthy, Health::Suspended, Health::Missing].contains(&now.status().health())
                && are_synced(now, &awaited)
        };
        app.refresh(timeout)?;
        app.wait("to be Synced and Healthy", timeout, is_well).map(drop)
    })
}

/// The body that a sync sends: where it respects an ignore rule, that has the live value.
fn as_synced(
    situation: &Situation,
    app: &Application,
    target: &Target<'_>,
    manifest: &Manifest,
) -> Value {
    let mut body = Value::clone(&manifest.body);
    let Some((object, live)) = target.pair.live.as_ref().zip(target.live()) else { return body };
    for path in respected(situation, app, object) {
        let place = path
            .counterpart(live, &manifest.body)
            .and_then(|declared| body.pointer_mut(&declared.to_string()));
        if let Some((place, value)) = place.zip(path.get(live)) {
            *place = value.clone();
        }
    }
    body
}

/// The live fields that the Application's syncs do not write.
fn respected(situation: &Situation, app: &Application, object: &LiveObject) -> Vec<FieldPath> {
    if app.respects_ignore_rules() { ignored(situation, app, object) } else { Vec::new() }
}

pub(super) fn ignored(
    situation: &Situation,
    app: &Application,
    object: &LiveObject,
) -> Vec<FieldPath> {
    let (Some(known), Some(body)) = (situation.estate.app(situation.owner), &object.body) else {
        return Vec::new();
    };
    ignored_fields(app, &known.settings, &object.id, body, &object.managers)
}

pub(in crate::resolve) fn is_left_alone(
    situation: &Situation,
    app: &Application,
    difference: &Difference,
) -> bool {
    let live = situation.pair(&difference.object).and_then(|pair| pair.live.as_ref());
    live.is_some_and(|live| {
        respected(situation, app, live).iter().any(|path| difference.path.starts_with(path))
    })
}

/// Whether the Application's next sync changes the field or the object.
pub(in crate::resolve) fn sync_overwrites(situation: &Situation, difference: &Difference) -> bool {
    let Some(pair) = situation.pair(&difference.object) else { return false };
    let target = Target { pair, restored: Vec::new(), removed: Vec::new() };
    let was_applied = target
        .live()
        .zip(target.last_applied())
        .is_some_and(|(live, applied)| difference.path.counterpart(live, &applied).is_some());
    let prunes = situation
        .estate
        .app(situation.owner)
        .and_then(|app| app.live.as_ref())
        .is_some_and(Application::prunes);
    match difference.cause {
        Cause::Extraneous => prunes,
        _ => {
            why_not(situation, difference).is_none()
                && (!is_added(difference) || !difference.hidden || was_applied)
        }
    }
}

/// Whether Argo CD calls the object OutOfSync while no field of it is known to differ.
fn is_unexplained(difference: &Difference) -> bool {
    difference.path.0.is_empty() && difference.cause == Cause::Unknown
}
