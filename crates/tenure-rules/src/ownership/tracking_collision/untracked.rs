//! Applications that are Synced without having marked their objects.

use std::collections::HashSet;

use tenure_model::argocd::{TRACKING_ID, Tracking};
use tenure_model::estate::{App, Estate, Object, OwnerId};
use tenure_model::words::{self, shell_word};
use tenure_model::{Finding, Severity, kinds};

use crate::argocd::apps::place;

pub(super) fn check(estate: &Estate) -> Vec<Finding> {
    // While an object has two owners, that is the finding, and a sync is no remedy.
    let open = estate.conflicts.iter().filter(|conflict| conflict.settlement.is_none());
    let contested: HashSet<OwnerId> = open.flat_map(|it| it.owners.iter().copied()).collect();
    let apps = estate.apps.iter().filter(|app| !contested.contains(&app.owner));
    apps.filter_map(|app| finding(estate, app)).collect()
}

fn finding(estate: &Estate, app: &App) -> Option<Finding> {
    let live = app.live.as_ref()?;
    let status = live.status();
    // Without a setting, only Argo CD 3 tracks by annotation, and only it reports health this way.
    let by_annotation = app.settings.tracking != Tracking::Label
        && (app.settings.tracking_is_configured || status.suggests_argocd_3());
    if !by_annotation || !status.is_synced() {
        return None;
    }
    let resources = live.resources();
    let unmarked: Vec<&Object> = (resources.iter())
        .filter(|it| !it.hook && !kinds::is_crd(&it.id))
        .filter_map(|resource| estate.object(app.cluster, &resource.id))
        .filter(|it| estate.live_object(it).is_some_and(|it| it.annotation(TRACKING_ID).is_none()))
        .collect();
    if unmarked.is_empty() {
        return None;
    }
    let (name, count) = (app.spec.name(), words::count(unmarked.len(), "object"));
    let message = format!("Application {name} is Synced, but has not adopted {count}");
    let finding = Finding::new(Severity::Error, message)
        .case("untracked")
        .label(place(app, "/metadata/name"), "sees no difference, so it does not sync")
        .objects(unmarked.iter().copied())
        .owners([app.owner])
        .assuming(["something is removed from Git before its next sync"])
        .note(format!("without its mark: {}", words::list(unmarked.iter().map(|it| &it.id), 4)))
        .note("a field or object that is removed from Git stays in the cluster, unnoticed")
        .help(format!("sync it once: argocd app sync {}", shell_word(name)));
    Some(finding)
}
