//! `tenure pause` and `tenure resume`, as plans.

mod hold;
mod own;

use std::time::Duration;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::Value;
use tenure_actions::{
    LiveApp, MANAGER, Plan, Step, list_argocd, managers, refuse, stop_short, until_no_conflict,
    user,
};
use tenure_cluster::Cluster;
use tenure_model::argocd::Application;
use tenure_model::pause::{self, Pause};
use tenure_model::{ObjectId, words};
use tenure_sync::SyncWindow;

pub use self::hold::{Holding, holding};
pub use self::own::{begin, end, pauses_for};

/// A second `pause` for the same reason changes nothing, unless it moves the end by more than this.
const SAME_END: Duration = Duration::from_secs(300);

pub fn pause_plan<'a>(
    app: &'a LiveApp,
    holding: &'a Holding,
    length: Duration,
    reason: &str,
    timeout: Duration,
) -> Result<Plan<'a>> {
    let since = Timestamp::from_second(Timestamp::now().as_second())?;
    let until = since.checked_add(length)?;
    let mut plan = Plan::new(format!("Pause {} until {until}", app.id));
    plan.lock(&app.cluster, &app.id);
    for note in &holding.notes {
        plan.note(note);
    }
    if app.get()?.is_busy() {
        plan.note("A sync is in flight. An automatic one stands still until the resume, or until `tenure pin` ends it.");
    }
    let parents =
        holding.parents.iter().rev().map(|(parent, _)| (parent, Some(app.id.qualified_name())));
    let mut by_hand = "A sync by hand still works. ";
    for (paused, on_behalf_of) in parents.chain([(app, None)]) {
        let (id, project) = (paused.project_id()?, paused.project()?);
        let mut windows = SyncWindow::all_for(&project, &paused.get()?).into_iter();
        let freeze = windows.find(|window| window.is_freeze() && !holding.lifts_freeze);
        if let Some(window) = freeze {
            plan.note(format!(
                "{id} lets {} sync only in {window}. A pause would hide that, so this one stops syncs by hand too, at all hours.",
                paused.name()
            ));
            by_hand = "";
        }
        let (namespace, application) = (paused.id.namespace.clone(), paused.name().to_owned());
        let pause = Pause {
            namespace,
            application,
            by: user(),
            reason: reason.to_owned(),
            since,
            until,
            on_behalf_of,
            stops_manual_syncs: freeze.is_some(),
            purpose: holding.purpose.clone(),
        };
        plan.step(add_window(&app.cluster, id, pause));
    }
    plan.step(Step::check("See that the pause holds", move || {
        for keeper in &holding.keepers {
            keeper.refresh(timeout)?;
        }
        match app.is_paused()? {
            true => Ok(()),
            false => Err(stop_short(
                "something has removed the sync window again",
                "`tenure who` on the AppProject shows what",
            )),
        }
    }));
    plan.afterwards(format!(
        "{by_hand}The pause does not end by itself: tenure resume {}",
        app.name()
    ));
    Ok(plan)
}

fn add_window(cluster: &Cluster, project: ObjectId, pause: Pause) -> Step<'_> {
    let description = format!("Add a deny sync window for {} to {project}", pause.application);
    let is_same = |a: &Pause, b: &Pause| {
        (&a.namespace, &a.application, &a.on_behalf_of)
            == (&b.namespace, &b.application, &b.on_behalf_of)
    };
    let (id, wanted) = (project.clone(), pause.clone());
    let is_done = move || {
        let project = read(cluster, &id)?;
        let says_it = |other: &Pause| {
            is_same(other, &wanted)
                && (&other.reason, &other.purpose) == (&wanted.reason, &wanted.purpose)
                && other.stops_manual_syncs == wanted.stops_manual_syncs
                && !other.is_overdue(wanted.since)
                && other.until.duration_until(wanted.until).unsigned_abs() <= SAME_END
        };
        Ok(pause::is_paused(&project, &wanted.application)
            && Pause::recorded(&project)?.iter().any(says_it))
    };
    Step::new(description, is_done, move || {
        change(cluster, &project, |pauses| {
            pauses.retain(|other| !is_same(other, &pause));
            pauses.push(pause.clone());
        })
    })
}

/// What a resume was judged to do, by the revisions that Argo CD had last read.
#[derive(Default)]
pub struct Resuming {
    /// The live edits that a sync would undo.
    pub reverts: Vec<String>,
    pub at_risk: Vec<Value>,
    /// The Applications that would sync by themselves, as they were when judged.
    pub judged: Vec<(LiveApp, Application)>,
}

/// `app` need not exist any more. `loses` judges an Application again, if its source has moved on.
pub fn resume_plan<'a>(
    app: &'a LiveApp,
    Resuming { reverts, at_risk, judged }: Resuming,
    loses: &'a dyn Fn(&LiveApp) -> Result<bool>,
    timeout: Duration,
) -> Result<Plan<'a>> {
    let subject = app.id.qualified_name();
    let mut plan = Plan::new(format!("Resume {}", app.id));
    plan.lock(&app.cluster, &app.id);
    plan.steps(tenure_actions::harm::backup_step(&app.cluster, at_risk));
    let all = recorded(&app.cluster, &app.id.namespace)?;
    let mut ending: Vec<_> =
        all.iter().filter(|(_, pause)| pause.subject() == subject).cloned().collect();
    // Its own window goes before those of the parents that keep it in place.
    ending.sort_by_key(|(_, pause)| pause.on_behalf_of.is_some());
    let others = all
        .iter()
        .filter(|(_, pause)| pause.application == app.name() && pause.subject() != subject);
    let others = words::list(others.map(|(_, pause)| pause.subject()), 5);
    match ending.first() {
        Some((_, Pause { by, since, until, reason, .. })) => {
            plan.note(format!("Paused by {by} from {since} until {until}: {reason}"));
            for line in reverts {
                plan.note(line);
            }
        }
        None if others.is_empty() => drop(plan.note("It is not paused.")),
        None => {}
    }
    if !others.is_empty() {
        plan.note(format!("It stays paused for the sake of {others}; resume that."));
    }
    let is_woken = !ending.is_empty() && app.try_get()?.is_some();
    for (woken, before) in judged.into_iter().filter(|_| !ending.is_empty()) {
        let description =
            format!("Check that no newer commit would make {} lose data", woken.name());
        plan.step(Step::check(description, move || {
            let now = woken.refresh(timeout)?;
            if now.status().compared() != before.status().compared() && loses(&woken)? {
                let why = format!("the source of {} has changed since this plan", woken.id);
                return Err(refuse(why, "run the command again"));
            }
            Ok(())
        }));
    }
    for (project, pause) in ending {
        let description =
            format!("Remove the sync window for {} from {project}", pause.application);
        let (id, ended) = (project.clone(), pause.clone());
        let is_done = move || Ok(!Pause::recorded(&read(&app.cluster, &id)?)?.contains(&ended));
        plan.step(Step::new(description, is_done, move || {
            change(&app.cluster, &project, |pauses| pauses.retain(|other| *other != pause))
        }));
    }
    if is_woken {
        plan.step(Step::check("Have Argo CD look at it again", || app.request_refresh()));
    }
    Ok(plan)
}

/// The parents that were paused for this Application's sake, and that its resume sets going too.
pub fn paused_for(app: &LiveApp) -> Result<Vec<LiveApp>> {
    let all = recorded(&app.cluster, &app.id.namespace)?.into_iter().map(|(_, pause)| pause);
    let subject = app.id.qualified_name();
    let parents = all.filter(|it| it.on_behalf_of.is_some() && it.subject() == subject);
    Ok(parents.map(|it| LiveApp::new(&app.cluster, &it.namespace, &it.application)).collect())
}

/// Finds an Application by its pause, so that one that was deleted meanwhile can be resumed too.
pub fn find(cluster: &Cluster, wanted: &str) -> Result<LiveApp> {
    LiveApp::find(cluster, wanted).or_else(|error| {
        let mut pauses =
            recorded(cluster, cluster.default_namespace())?.into_iter().map(|(_, pause)| pause);
        let pause = pauses.find(|pause| {
            pause.on_behalf_of.is_none()
                && (pause.application == wanted || pause.subject() == wanted)
        });
        let app = pause.map(|pause| LiveApp::new(cluster, &pause.namespace, &pause.application));
        app.filter(|app| matches!(app.try_get(), Ok(None))).ok_or(error)
    })
}

fn recorded(cluster: &Cluster, likely_namespace: &str) -> Result<Vec<(ObjectId, Pause)>> {
    let mut all = Vec::new();
    for project in list_argocd(cluster, "AppProject", "", likely_namespace)? {
        let id = ObjectId::of(&project, "");
        all.extend(
            Pause::recorded(&project)
                .context(id.clone())?
                .into_iter()
                .map(|pause| (id.clone(), pause)),
        );
    }
    Ok(all)
}

fn read(cluster: &Cluster, project: &ObjectId) -> Result<Value> {
    cluster.get_raw(project)?.with_context(|| format!("{project} does not exist"))
}

fn change(cluster: &Cluster, id: &ObjectId, edit: impl Fn(&mut Vec<Pause>)) -> Result<()> {
    let none_left = until_no_conflict(|| {
        let project = read(cluster, id)?;
        let mut pauses = Pause::recorded(&project)?;
        let lapsed: Vec<Pause> = pauses
            .iter()
            .filter(|p| !pause::is_paused(&project, &p.application))
            .cloned()
            .collect();
        // A pause whose window somebody removed must not come back with this write.
        pauses.retain(|pause| !lapsed.contains(pause));
        edit(&mut pauses);
        let none_left = pauses.is_empty();
        let mut patch = pause::patch(&project, pauses);
        patch["metadata"]["resourceVersion"] = project["metadata"]["resourceVersion"].clone();
        cluster.writer(MANAGER).merge_patch(id, &patch)?;
        Ok(none_left)
    })?;
    if none_left {
        managers::drop(cluster, id, |entry| entry.name == MANAGER && !entry.applied)?;
    }
    Ok(())
}
