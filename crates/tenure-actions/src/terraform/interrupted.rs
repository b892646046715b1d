//! What an apply of a `helm_release` leaves when it is cut short.
//!
//! Helm writes its record before Terraform writes its state. The next apply then fails on that
//! record or, if the resource was saved as tainted, uninstalls the release.

use std::sync::Arc;

use anyhow::Result;
use serde_json::Value;
use tenure_cluster::Cluster;
use tenure_model::live::LiveCluster;
use tenure_model::terraform::{Action, Change, Declaration};
use tenure_model::{Json, System};

use super::{LOCK_TIMEOUT, SavedPlan, Terraform};
use crate::{managers, progress, records};

impl Terraform {
    /// A plan, made once such leftovers of the resources at `addresses` are cleared. No object is
    /// deleted. The caller must know that no other root installs those releases.
    pub fn plan_after_interruption(
        &self,
        cluster: &Cluster,
        addresses: impl Fn(&str) -> bool,
        live: &[Arc<LiveCluster>],
    ) -> Result<SavedPlan> {
        // Getting the state's lock shows that the apply is no longer running.
        let plan = self.plan(&[], live)?;
        let mut has_cleared = false;
        for resource in plan.changes().filter(|resource| addresses(&resource.address)) {
            let (Some(Declaration::Release { install, .. }), Some(change)) =
                (resource.declaration(), &resource.change)
            else {
                continue;
            };
            if change.reason.as_deref() == Some("replace_because_tainted") {
                self.untaint(&resource.address)?;
                has_cleared = true;
            }
            let all = records::list(cluster, &install.namespace, &install.release)?;
            if let Some(record) = left_behind(change, &all) {
                progress(format!("An interrupted apply left a record of {}.", install.release));
                records::delete(cluster, &resource.address, std::slice::from_ref(record))?;
                has_cleared = true;
            }
        }
        if has_cleared { self.plan(&[], live) } else { Ok(plan) }
    }

    /// Has the next apply upgrade a release whose install failed, and not uninstall it.
    pub fn untaint(&self, address: &str) -> Result<()> {
        let by_hand = format!("untaint {}", tenure_model::words::shell_word(address));
        self.output(&["untaint", "-no-color", LOCK_TIMEOUT, address], &by_hand).map(drop)
    }
}

/// The first revision of a release that the state lacks, or a later one that never ended.
fn left_behind<'r>(change: &Change, records: &'r [Value]) -> Option<&'r Value> {
    let newest = records.last()?;
    let labels = &newest["metadata"]["labels"];
    let is_left = match change.action {
        Action::Create => labels["version"] == "1",
        _ => records.len() > 1 && labels["status"].text().starts_with("pending"),
    };
    let is_terraforms = managers::of(newest).iter().all(|it| it.system() == System::Terraform);
    (is_left && is_terraforms).then_some(newest)
}
