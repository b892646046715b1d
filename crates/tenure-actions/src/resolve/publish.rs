//! The steps that follow an edit of the source, whichever decision made it.

use std::collections::BTreeSet;

use anyhow::Result;
use tenure_files::relative;
use tenure_model::argocd::Application;
use tenure_model::pin::Parent;
use tenure_model::{ObjectId, words};
use tenure_rules::drift::Difference;

use super::{Request, Situation};
use crate::{Edits, LiveApp, Plan, Step, pause, stop_short};

/// Writes and publishes the edits, then waits until Argo CD no longer counts the differences that
/// they settle.
pub(super) fn publish<'a>(
    plan: &mut Plan<'a>,
    situation: &'a Situation,
    request: &Request<'_>,
    edits: Edits,
    settled: &[&Difference],
) -> Result<()> {
    let (Some(app), Some(known)) = (situation.live_app()?, situation.estate.app(situation.owner))
    else {
        return Ok(());
    };
    let declaration = known.spec.manifest.location.as_ref().map(|location| &*location.file);
    let edited_declaration =
        declaration.filter(|file| edits.changed().any(|(path, _)| path == *file));
    plan.steps(edits.steps(request.push)?);

    let is_open = |other: &&Difference| {
        !other.hidden && !settled.iter().any(|one| std::ptr::eq(*one, *other))
    };
    let open: BTreeSet<&ObjectId> =
        situation.differences.iter().filter(is_open).map(|d| &d.object).collect();
    let objects: BTreeSet<ObjectId> =
        settled.iter().map(|d| &d.object).filter(|id| !open.contains(id)).cloned().collect();
    if settled.is_empty() {
        return Ok(());
    }
    let parents = app.parents()?;
    let by_hand = match (edited_declaration, parents.first()) {
        (Some(file), None) => Some(format!(
            "kubectl apply -f {}",
            words::shell_word(&relative(file).to_string_lossy())
        )),
        (Some(_), Some(Parent::Application(parent)))
            if !parent.auto_sync() || pause::is_paused(&app.sibling(parent))? =>
        {
            Some(format!("argocd app sync {}", parent.name()))
        }
        _ => None,
    };
    let timeout = request.timeout;
    plan.step(Step::check("Wait until Argo CD compares with the edited source", move || {
        if let Some(command) = &by_hand {
            return Err(stop_short(
                format!("nothing applies the edit to {} by itself", app.id),
                format!("run `{command}`"),
            ));
        }
        for parent in &parents {
            if let Parent::Application(parent) = parent {
                app.sibling(parent).request_refresh()?;
            }
        }
        app.refresh(timeout)?;
        app.wait("to show them as Synced", timeout, |now| are_synced(now, &objects)).map(drop)
    }));
    Ok(())
}

pub(super) fn are_synced(app: &Application, objects: &BTreeSet<ObjectId>) -> bool {
    let resources = app.resources();
    !LiveApp::is_busy(app)
        && resources
            .iter()
            .all(|resource| resource.status == "Synced" || !objects.contains(&resource.id))
}

/// For an edit that tenure can only describe.
pub(super) fn by_hand<'a>(lines: Vec<String>) -> Step<'a> {
    let stop = || {
        Err(stop_short(
            "the edits above have to be made by hand",
            "make them, then run `tenure drift`",
        ))
    };
    Step::new("Stop, for these edits to be made by hand", || Ok(false), stop).details(lines)
}
