//! What is wrong with an Argo CD, as far as the Kubernetes API shows.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use tenure_cluster::Cluster;
use tenure_model::argocd::{Application, Phase};
use tenure_model::{ObjectId, words};

use super::restore;
use crate::objects::is_controller;

/// A sync of Argo CD that has run for longer counts as stuck.
const LONGEST_SYNC: SignedDuration = SignedDuration::from_mins(5);

pub(super) struct Diagnosis {
    pub(super) symptoms: Vec<String>,
    /// The controller is missing or scaled to nothing, and no sync is to blame.
    pub(super) is_gone: bool,
}

impl Diagnosis {
    pub(super) fn of(cluster: &Cluster, app: &Application, ids: &[ObjectId]) -> Result<Self> {
        let unready = restore::unready(cluster, ids)?;
        let (missing, broken): (Vec<_>, Vec<_>) =
            unready.iter().partition(|(_, live)| live.is_none());
        let mut gone: Vec<&ObjectId> = missing.iter().map(|(id, _)| *id).collect();
        for id in ids.iter().filter(|id| is_controller(id)) {
            if cluster.get_raw(id)?.is_some_and(|live| live["spec"]["replicas"] == 0) {
                gone.push(id);
            }
        }
        let mut symptoms = Vec::new();
        if !broken.is_empty() {
            symptoms
                .push(format!("Not ready: {}.", words::list(broken.iter().map(|(id, _)| id), 5)));
        }
        let state = app.status().operation_state();
        let is_old =
            state.started_at().is_some_and(|at| Timestamp::now().duration_since(at) > LONGEST_SYNC);
        match state.phase() {
            Phase::Failed if !app.status().is_synced() => {
                symptoms.push("Its last sync failed.".into())
            }
            Phase::Running if is_old => symptoms.push("Its sync is stuck.".into()),
            _ => {}
        }
        let is_gone = !gone.is_empty() && symptoms.is_empty();
        if !gone.is_empty() {
            symptoms.push(format!("Not running: {}.", words::list(gone, 5)));
        }
        Ok(Self { symptoms, is_gone })
    }
}
