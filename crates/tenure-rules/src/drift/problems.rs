//! Applications that Argo CD cannot compare or sync, gathered by what they share.

use std::collections::BTreeMap;

use tenure_model::argocd::Application;
use tenure_model::drift::Failure;
use tenure_model::estate::{Estate, OwnerId};
use tenure_model::{Json, repo_url, words};

#[derive(Clone, Debug)]
pub struct Problem {
    pub failure: &'static Failure,
    /// The repository, cluster or webhook that the Applications have in common; may be empty.
    pub subject: String,
    pub apps: Vec<OwnerId>,
}

pub(super) fn find(estate: &Estate, owners: impl Iterator<Item = OwnerId>) -> Vec<Problem> {
    let mut shared = BTreeMap::<_, Vec<OwnerId>>::new();
    for owner in owners {
        let Some(app) = estate.app(owner).and_then(|app| app.live.as_ref()) else { continue };
        for message in errors(app) {
            let (failure, words) = Failure::of(message);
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
    let status = &app.manifest.body["status"];
    let conditions = status["conditions"].items().iter();
    let conditions = conditions.filter(|condition| condition["type"].text().ends_with("Error"));
    let mut messages: Vec<&str> = conditions.map(|condition| condition["message"].text()).collect();
    let (operation, sync) = (&status["operationState"], status["sync"]["status"].text());
    let has_failed = matches!(operation["phase"].text(), "Failed" | "Error")
        || (operation["phase"] == "Running" && operation["retryCount"].is_number());
    let is_healthy = status["health"]["status"] == "Healthy";
    if has_failed && !(sync == "Synced" && is_healthy) {
        messages.push(operation["message"].text());
    }
    if messages.is_empty() && !["Synced", "OutOfSync"].contains(&sync) {
        messages.push("");
    }
    let is_known = |message: &&str| !Failure::of(message).1.is_empty();
    if messages.iter().any(is_known) {
        messages.retain(is_known);
    }
    messages
}

fn subject(app: &Application, failure: &Failure, words: &str) -> String {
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
