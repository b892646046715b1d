//! Applications that Argo CD cannot compare or sync, gathered by what they share.

use std::collections::BTreeMap;

use tenure_model::argocd::{Application, Phase};
use tenure_model::estate::{Estate, OwnerId};
use tenure_model::{Json, repo_url, words};
use tenure_sync::SyncFailure;

#[derive(Clone, Debug)]
pub struct Problem {
    pub failure: &'static SyncFailure,
    /// The repository, cluster or webhook that the Applications have in common; may be empty.
    pub subject: String,
    pub apps: Vec<OwnerId>,
}

pub(super) fn find(estate: &Estate, owners: impl Iterator<Item = OwnerId>) -> Vec<Problem> {
    let mut shared = BTreeMap::<_, Vec<OwnerId>>::new();
    for owner in owners {
        let Some(app) = estate.app(owner).and_then(|app| app.live.as_ref()) else { continue };
        for message in errors(app) {
            let (failure, words) = SyncFailure::of(message);
            let apps = shared.entry((failure, subject(app, failure, words))).or_default();
            if apps.last() != Some(&owner) {
                apps.push(owner);
            }
        }
    }
    shared
        .into_iter()
        .map(|((failure, subject), apps)| Problem { failure, subject, apps })
        .collect()
}

fn errors(app: &Application) -> Vec<&str> {
    let (status, state) = (app.status(), app.status().operation_state());
    let errors = status.conditions().filter(|condition| condition.kind.ends_with("Error"));
    let mut messages: Vec<&str> = errors.map(|condition| condition.message).collect();
    let has_failed =
        state.phase() == Phase::Failed || (state.phase() == Phase::Running && state.is_retry());
    if has_failed && !(status.is_synced() && status.is_healthy()) {
        messages.push(state.message());
    }
    if messages.is_empty() && !status.is_compared() {
        messages.push("");
    }
    let is_known = |message: &&str| !SyncFailure::of(message).1.is_empty();
    if messages.iter().any(is_known) {
        messages.retain(is_known);
    }
    messages
}

fn subject(app: &Application, failure: &SyncFailure, words: &str) -> String {
    let destination = app.destination();
    match failure.name {
        "repository-access" | "missing-revision" => {
            let sources = app.sources().into_iter();
            words::list(
                sources.map(|source| repo_url::without_credentials(source["repoURL"].text())),
                3,
            )
        }
        "cluster-credentials" if destination.server.is_empty() => destination.name,
        "cluster-credentials" => repo_url::without_credentials(&destination.server).to_string(),
        "project" => format!("AppProject {}", app.project()),
        "broken-webhook" | "admission-denied" | "missing-kind" | "missing-namespace" => {
            words.replace('\\', "")
        }
        _ => String::new(),
    }
}
