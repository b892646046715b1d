//! Which version a person means.

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tenure_actions::refuse;
use tenure_model::argocd::{Application, Phase};
use tenure_model::pin::{Pin, Version};
use tenure_model::{Json, repo_url, words};

const SHORTEST_COMMIT_PREFIX: usize = 7;

pub enum Target {
    /// What it deployed before the version that it runs or is trying to run.
    Previous,
    /// A commit, tag or chart version.
    Revision(String),
    /// An id from `argocd app history`.
    History(u64),
}

/// The version, and a sentence that says where it comes from.
pub fn choose(app: &Application, target: &Target) -> Result<(Version, String)> {
    super::require_pinnable(app)?;
    let entries = app.status().history().rev();
    let history: Vec<_> = entries.filter_map(|entry| Some((entry, entry.version()?))).collect();
    let found = match target {
        Target::History(id) => history.iter().find(|(entry, _)| entry.id() == *id),
        Target::Revision(wanted) => {
            let is_it = |revision: &String| {
                revision == wanted || (is_commit_prefix(wanted) && revision.starts_with(wanted))
            };
            match history.iter().find(|(_, version)| version.revisions.iter().any(is_it)) {
                None => return Ok((
                    at_revision(app, wanted)?,
                    "That revision is not in its history, so its other settings stay as they are. \
                     If it does not exist, Argo CD deploys nothing until it is unpinned."
                        .into(),
                )),
                found => found,
            }
        }
        // Otherwise a second run would go back again, to the version that the first one left.
        Target::Previous if Pin::in_force(app).is_some() => {
            let sources: Vec<Value> = app.sources().into_iter().cloned().collect();
            let revisions =
                sources.iter().map(|source| source["targetRevision"].text().to_owned()).collect();
            return Ok((
                Version { revisions, sources },
                "It is pinned there already; --to or --history moves the pin.".into(),
            ));
        }
        Target::Previous => {
            let state = app.status().operation_state();
            let failing = state.revision().version().filter(|_| state.phase() != Phase::Succeeded);
            let current = failing.as_ref().or(history.first().map(|(_, version)| version));
            history.iter().find(|(_, version)| {
                current.is_some_and(|current| !version.deploys_same_as(current, app))
            })
        }
    };
    let Some((entry, version)) = found else {
        let known = words::list(
            history.iter().map(|(entry, version)| format!("{} ({version})", entry.id())),
            10,
        );
        return Err(refuse(
            match target {
                Target::History(id) if !known.is_empty() => {
                    format!("the history of {} has no entry {id}, only {known}", app.name())
                }
                _ => format!("the history of {} has no earlier version", app.name()),
            },
            "name a commit, tag or chart version with --to",
        ));
    };
    let origin = format!(
        "That is history entry {}, deployed at {}. Argo CD does not record whether it was healthy.",
        entry.id(),
        entry.deployed_at().unwrap_or_default()
    );
    Ok((version.clone(), origin))
}

fn is_commit_prefix(text: &str) -> bool {
    text.len() >= SHORTEST_COMMIT_PREFIX && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Sources of one repository must all be at one revision, so they move together.
fn at_revision(app: &Application, revision: &str) -> Result<Version> {
    let is_expression = revision.contains(['~', '^', ' ', '{', '*']) || revision.starts_with('-');
    ensure!(
        !revision.is_empty() && !is_expression,
        "--to takes a commit hash, a tag or a chart version"
    );
    let sources: Vec<Value> = app.sources().into_iter().cloned().collect();
    let origin =
        |source: &Value| (repo_url::normalize(source["repoURL"].text()), source["chart"].clone());
    if sources.iter().any(|source| origin(source) != origin(&sources[0])) {
        bail!(
            "{} has sources in several repositories, and {revision} is not in its history; use --history ID",
            app.name()
        );
    }
    Ok(Version { revisions: vec![revision.to_owned(); sources.len()], sources })
}
