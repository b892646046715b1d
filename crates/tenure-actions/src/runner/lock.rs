//! Keeps two runs off one subject: a file lock for this machine and a Lease for the others.
//!
//! Neither outlives a killed run for long. The system frees the file lock, whose file then names
//! the Lease's dead holder; from another machine, a Lease that is not renewed is taken over.

use std::fs::{File, TryLockError};
use std::io::{Seek, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use anyhow::Result;
use jiff::Timestamp;
use serde_json::{Value, json};
use tenure_cluster::{Cause, Cluster, Deletion};
use tenure_model::{Json, ObjectId};

use crate::wait::cause;
use crate::{MANAGER, private, progress, refuse, stop_short};

const LEASE_DURATION: Duration = Duration::from_secs(15);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub(super) struct Lock {
    lease: Option<(Lease, mpsc::Sender<()>, JoinHandle<()>)>,
    _file: File,
}

#[derive(Clone)]
struct Lease {
    cluster: Cluster,
    id: ObjectId,
    holder: String,
}

impl Lock {
    pub(super) fn acquire(cluster: &Cluster, subject: &ObjectId) -> Result<Self> {
        let digest = |text: String| private::fingerprint(text.as_bytes())[..10].to_owned();
        let name =
            format!("tenure-{}-{}", private::slug(&subject.name), digest(subject.to_string()));
        let path =
            private::dir("locks")?.join(format!("{name}-{}", digest(cluster.server().into())));
        let mut file =
            File::options().read(true).write(true).create(true).truncate(false).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => return Err(busy(subject, "this machine")),
            result => result?,
        }
        let predecessor = std::io::read_to_string(&file)?;
        let holder = format!(
            "{} (process {}, since {:.3})",
            private::user(),
            std::process::id(),
            Timestamp::now()
        );
        let namespace =
            if subject.namespace.is_empty() { "kube-system" } else { &subject.namespace };
        let id = ObjectId::new("coordination.k8s.io", "Lease", namespace, &name);
        let lease = Lease { cluster: cluster.clone(), id, holder };
        match lease.take(subject, &predecessor) {
            Ok(()) => {}
            Err(error) if cause(&error) == Some(Cause::Conflict) => {
                return Err(busy(subject, "another machine"));
            }
            // Someone who may only edit Applications must still be able to act in an incident.
            Err(error) if matches!(cause(&error), Some(Cause::Forbidden | Cause::NotFound)) => {
                progress(format!(
                    "No Lease can be made in namespace {namespace}, so only runs on this machine are kept out."
                ));
                return Ok(Self { lease: None, _file: file });
            }
            Err(error) => return Err(error),
        }
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(lease.holder.as_bytes())?;
        let (release, released) = mpsc::channel();
        let renewed = lease.clone();
        let renewer = std::thread::spawn(move || {
            while released.recv_timeout(RENEW_EVERY) == Err(RecvTimeoutError::Timeout) {
                // A failure shows in `require_held`, before the next step.
                let _ = renewed.renew();
            }
        });
        Ok(Self { lease: Some((lease, release, renewer)), _file: file })
    }

    pub(super) fn require_held(&self) -> Result<()> {
        match &self.lease {
            Some((lease, ..)) if lease.held()?.is_none() => Err(stop_short(
                format!("this run lost {} to another", lease.id),
                "run the command again when that one has ended",
            )),
            _ => Ok(()),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let Some((lease, release, renewer)) = self.lease.take() else { return };
        drop(release);
        let _ = renewer.join();
        // A Lease that stays behind expires.
        if let Ok(Some(held)) = lease.held() {
            let resource_version = Some(held["metadata"]["resourceVersion"].text().to_owned());
            let deletion = Deletion { resource_version, ..Deletion::default() };
            let _ = lease.cluster.writer(MANAGER).delete(&lease.id, &deletion);
        }
    }
}

impl Lease {
    /// Clocks differ, so a holder counts as dead only when it is seen not to renew.
    fn take(&self, subject: &ObjectId, predecessor: &str) -> Result<()> {
        let (start, mut first) = (Instant::now(), None);
        while let Some(lease) = self.cluster.get_raw(&self.id)? {
            let holder = lease["spec"]["holderIdentity"].text();
            if holder == predecessor || start.elapsed() > LEASE_DURATION {
                return self.write(Some(&lease));
            }
            if first.is_none() {
                progress(format!(
                    "{subject} is locked by {holder}; looking whether that run is alive."
                ));
            }
            if *first.get_or_insert_with(|| lease["spec"].clone()) != lease["spec"] {
                return Err(busy(subject, holder));
            }
            std::thread::sleep(LOOK_EVERY);
        }
        self.write(None)
    }

    fn renew(&self) -> Result<()> {
        self.held()?.map_or(Ok(()), |held| self.write(Some(&held)))
    }

    fn held(&self) -> Result<Option<Value>> {
        let lease = self.cluster.get_raw(&self.id)?;
        Ok(lease.filter(|lease| lease["spec"]["holderIdentity"] == *self.holder))
    }

    fn write(&self, over: Option<&Value>) -> Result<()> {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
            "metadata": {
                "name": self.id.name, "namespace": self.id.namespace,
                "resourceVersion": over.map(|lease| &lease["metadata"]["resourceVersion"]),
            },
            "spec": {
                "holderIdentity": self.holder, "leaseDurationSeconds": LEASE_DURATION.as_secs(),
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        let writer = self.cluster.writer(MANAGER);
        if over.is_some() { writer.replace(&lease) } else { writer.create(&lease) }?;
        Ok(())
    }
}

fn busy(subject: &ObjectId, holder: &str) -> anyhow::Error {
    refuse(
        format!("another run of tenure is working on {subject}: {holder}"),
        "run the command again when it has ended",
    )
}
