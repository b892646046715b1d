//! What a gate's steps read and write outside: Prometheus, Argo CD's API and the Application.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use serde_json::Value;
use tenure_actions::{LiveApp, SyncRequest};
use tenure_argocd::api::{ApiError, Client};
use tenure_intervene::pin::{self, Author};
use tenure_model::Manifest;
use tenure_model::argocd::Application;
use tenure_model::pin::{MANAGER, Pin};

use super::machine::{Hold, World};
use super::reconcile::Pass;
use super::resource::{Spec, Status, Timing, Why};
use super::version::{Version, same_settings, sources_of, targets};
use crate::Prometheus;
use crate::burn::{Counts, Point, Policy};
use crate::http::Endpoint;
use crate::prometheus::Range;

/// Who a gate's pin says that it is by. A person's pin has the same field manager.
pub(super) const AUTHOR: &str = "RolloutGate";

const GIVE_ACCESS: &str = "restart the controller with ARGOCD_SERVER and a valid ARGOCD_AUTH_TOKEN \
                           (the chart's argocd.server and argocd.tokenSecret)";

const SCRAPE_INTERVAL_LIFETIME: Duration = Duration::from_secs(600);

pub(crate) struct Services {
    pub(crate) prometheus: Option<Prometheus>,
    pub(crate) argocd: Option<Client>,
    pub(crate) webhook: Option<Endpoint>,
}

/// What is kept from one pass to the next to save requests. Losing it changes nothing.
#[derive(Default)]
pub(super) struct Memory {
    scrape_interval: Remembered<Duration>,
    /// That the queries run, and that Argo CD renders the Application.
    pub(super) queries: Remembered<()>,
    pub(super) access: Remembered<()>,
    /// That the gate is armed.
    pub(super) armed: Remembered<()>,
    pub(super) checks: Cell<u32>,
    /// How often each outcome was announced.
    pub(super) outcomes: RefCell<BTreeMap<String, f64>>,
}

#[derive(Default)]
pub(super) struct Remembered<T>(RefCell<Option<(Instant, T)>>);

impl<T: Clone> Remembered<T> {
    /// Only a success is remembered.
    pub(super) fn or<E>(
        &self,
        lifetime: Duration,
        find: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        let known = self.0.borrow().clone().filter(|(found, _)| found.elapsed() < lifetime);
        if let Some((_, value)) = known {
            return Ok(value);
        }
        let value = find()?;
        self.0.replace(Some((Instant::now(), value.clone())));
        Ok(value)
    }
}

impl Memory {
    pub(super) fn forget(&self) {
        self.scrape_interval.0.take();
        for remembered in [&self.queries, &self.access, &self.armed] {
            remembered.0.take();
        }
    }
}

pub(super) struct Live<'a> {
    pub(super) pass: &'a Pass<'a>,
    pub(super) spec: &'a Spec,
    pub(super) timing: Timing,
    pub(super) status: &'a Status,
    pub(super) handle: &'a LiveApp,
    pub(super) app: &'a Application,
}

impl Live<'_> {
    pub(super) fn prometheus(&self) -> Result<&Prometheus> {
        self.pass
            .services
            .prometheus
            .as_ref()
            .context("the controller was started without --prometheus")
    }

    pub(super) fn ask_argocd<T>(
        &self,
        ask: impl FnOnce(&Client) -> Result<T, ApiError>,
    ) -> Result<T> {
        let argocd = self.pass.services.argocd.as_ref();
        let argocd = argocd.with_context(|| {
            format!("the controller has no access to Argo CD's API; {GIVE_ACCESS}")
        })?;
        ask(argocd).map_err(|error| {
            anyhow!("{}; {}", error.why, if error.is_of_login { GIVE_ACCESS } else { error.help })
        })
    }

    /// With no revisions, at those that the Application follows.
    pub(super) fn render(
        &self,
        app: &Application,
        revisions: &[impl AsRef<str>],
    ) -> Result<Vec<Manifest>> {
        let revisions: Vec<&str> = revisions.iter().map(AsRef::as_ref).collect();
        let mut manifests = self.ask_argocd(|argocd| argocd.manifests(app, &revisions))?;
        manifests.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(manifests)
    }
}

impl World for Live<'_> {
    fn scrape_interval(&self) -> Result<Option<Duration>> {
        if self.timing.scrape.is_some() {
            return Ok(self.timing.scrape);
        }
        let measure = || {
            let measured = self
                .prometheus()
                .and_then(|p| p.scrape_interval(&self.spec.total, Timestamp::now()));
            measured.map_err(Some)?.ok_or(None)
        };
        match self.pass.memory.scrape_interval.or(SCRAPE_INTERVAL_LIFETIME, measure) {
            Ok(interval) => Ok(Some(interval)),
            Err(error) => error.map_or(Ok(None), Err),
        }
    }

    fn points(&self, policy: &Policy, range: Range) -> Result<Vec<Point>> {
        let values = |query| self.prometheus()?.values(query, policy.window(), range);
        let (errors, total) = (values(&self.spec.errors)?, values(&self.spec.total)?);
        Ok(errors
            .into_iter()
            .zip(total)
            .map(|(errors, total)| Counts::from_answers(errors, total))
            .collect())
    }

    fn blocker(&self) -> Result<Option<Why>> {
        match self.obstacle(self.status.last_good.as_ref())? {
            None => self.hazard(),
            obstacle => Ok(obstacle),
        }
    }

    fn hold(&self, good: &Version) -> Result<Hold> {
        let sources = sources_of(self.app);
        Ok(match Pin::of(self.app)? {
            Some(pin) if pin.by == AUTHOR => {
                let holds =
                    same_settings(&sources, &good.sources) && targets(&sources) == good.revisions;
                if holds { Hold::Holds } else { Hold::Overwritten }
            }
            _ => Hold::Gone,
        })
    }

    fn pin(&self, good: &Version, reason: &str) -> Result<()> {
        self.pass.ensure_leader()?;
        pin::pin(self.handle, good, Author { manager: MANAGER, by: AUTHOR, reason }).map(drop)
    }

    fn sync(&self, good: &Version) -> Result<()> {
        let state = self.app.status().operation_state();
        let pinned = Pin::of(self.app)?.map(|pin| pin.since.as_second());
        let is_since = state.started_at().map(Timestamp::as_second) > pinned;
        if !is_since && Version::of(&state.revision()).as_ref() != Some(good) {
            self.pass.ensure_leader()?;
            self.handle
                .start_sync(&SyncRequest { prune: self.app.prunes(), ..SyncRequest::default() })?;
        }
        Ok(())
    }

    fn unpin(&self, good: &Version) -> Result<()> {
        let sources = match self.hold(good)? {
            Hold::Holds => Some(self.wanted_sources()?),
            Hold::Overwritten => self.news_from_parent()?,
            // A person's pin stays. Otherwise only the field manager's entry can be left.
            Hold::Gone if Pin::of(self.app)?.is_some() => return Ok(()),
            Hold::Gone => None,
        };
        self.pass.ensure_leader()?;
        pin::unpin(self.handle, sources.as_deref(), MANAGER).map(drop)
    }

    fn declared_at(&self, time: Timestamp) -> Result<Vec<Value>> {
        Ok(self.wanted_by_parent(Some(time))?.unwrap_or_default())
    }

    fn has_changed(&self, bad: &Version) -> Result<bool> {
        let wanted = self.wanted_sources()?;
        self.differs(bad, &wanted, &targets(&wanted))
    }

    fn deploys_the_same(&self, bad: &Version, new: &Version) -> Result<bool> {
        let revisions: Vec<&str> = new.revisions.iter().map(String::as_str).collect();
        Ok(!self.differs(bad, &new.sources, &revisions)?)
    }

    fn unseen_fixes(&self, bad: &Version) -> Vec<String> {
        self.blind_to(bad)
    }
}
