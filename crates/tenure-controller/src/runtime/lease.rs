//! Elects the one process that writes, with a Lease, by client-go's rules.

use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use tenure_cluster::{Cause, Cluster};
use tenure_model::{Json, ObjectId};

use super::Shared;
use crate::{lock, log, metrics};

const MANAGER: &str = "tenure";

pub(super) struct Election {
    cluster: Cluster,
    id: ObjectId,
    identity: String,
    duration: Duration,
    /// The record as last seen, and since when. Other machines' clocks are not trusted.
    seen: (Value, Instant),
}

impl Election {
    pub(super) fn new(cluster: &Cluster, name: &str, duration: Duration) -> Self {
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| MANAGER.to_owned());
        Self {
            id: ObjectId::new("coordination.k8s.io", "Lease", cluster.default_namespace(), name),
            cluster: cluster.clone().with_timeout(duration / 2),
            identity: format!("{host}_{:x}", Timestamp::now().as_nanosecond()),
            duration,
            seen: (Value::Null, Instant::now()),
        }
    }

    pub(super) fn run(&mut self, shared: &Shared) {
        let (mut failures, mut led) = (log::Repeating::default(), false);
        loop {
            let asked = Instant::now();
            let outcome = shared.attempt("lease", || self.take_or_renew());
            match outcome {
                // The last third is the margin for a write that is already on its way.
                Ok(true) => *lock(&shared.leads_until) = Some(asked + self.duration * 2 / 3),
                Ok(false) => *lock(&shared.leads_until) = None,
                Err(_) => {}
            }
            failures.report("lease", &outcome);
            if std::mem::replace(&mut led, shared.leads()) != led {
                log::info(
                    "lease",
                    if led { "this process leads" } else { "this process no longer leads" },
                );
            }
            shared.metrics.set(metrics::LEADER, &[], u8::from(led).into());
            if shared.stop.wait(self.duration / 7) {
                return;
            }
        }
    }

    /// Lets the next process take over at once.
    pub(super) fn resign(&self) -> Result<()> {
        let lease = self.cluster.get_raw(&self.id)?;
        if let Some(mut lease) =
            lease.filter(|lease| lease["spec"]["holderIdentity"] == self.identity)
        {
            lease["spec"]["holderIdentity"] = "".into();
            self.cluster.writer(MANAGER).replace(&lease)?;
        }
        Ok(())
    }

    fn take_or_renew(&mut self) -> Result<bool> {
        let found = self.cluster.get_raw(&self.id)?;
        let exists = found.is_some();
        let metadata = json!({"namespace": self.id.namespace, "name": self.id.name});
        let mut lease = found.unwrap_or_else(
            || json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata}),
        );
        let spec = &mut lease["spec"];
        if self.seen.0 != *spec {
            self.seen = (spec.clone(), Instant::now());
        }
        let now = json!(format!("{:.6}", Timestamp::now()));
        if spec["holderIdentity"] != self.identity {
            let lasts =
                spec["leaseDurationSeconds"].as_u64().map_or(self.duration, Duration::from_secs);
            if !spec["holderIdentity"].text().is_empty() && self.seen.1.elapsed() < lasts {
                return Ok(false);
            }
            spec["leaseTransitions"] =
                spec["leaseTransitions"].as_u64().map_or(0, |n| n + 1).into();
            spec["holderIdentity"] = self.identity.clone().into();
            spec["acquireTime"] = now.clone();
        }
        spec["leaseDurationSeconds"] = self.duration.as_secs().into();
        spec["renewTime"] = now;
        let writer = self.cluster.writer(MANAGER);
        match if exists { writer.replace(&lease) } else { writer.create(&lease) } {
            Ok(_) => Ok(true),
            Err(error) if error.cause == Cause::Conflict => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}
