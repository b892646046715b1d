//! The process: its threads, what they share, and its end.

mod lease;
mod server;
mod survey;

use std::net::TcpListener;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail};
use tenure_cluster::Cluster;
use tenure_model::config::Config;
#[cfg(unix)]
use tokio::signal::unix::{Signal as Stream, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC, CtrlShutdown, ctrl_c, ctrl_shutdown};

use crate::gate::{Scheduler, Services};
use crate::http::Endpoint;
use crate::metrics::{self, Metrics};
use crate::{Prometheus, lock, log};

use lease::Election;
use survey::Survey;

/// The watches count as stalled when their thread has not come round for this long.
const STALL: Duration = Duration::from_secs(600);
/// How long a gate may take to finish its step at shutdown.
const GRACE: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_millis(200);

pub struct Options {
    /// The Lease lives in its default namespace.
    pub cluster: Cluster,
    pub listen: String,
    pub lease: String,
    pub lease_duration: Duration,
    pub prometheus: Option<Prometheus>,
    pub webhook: Option<String>,
    pub config: Config,
}

pub(crate) struct Shared {
    pub(crate) metrics: Metrics,
    pub(crate) stop: Signal,
    /// The connection that knows the newest kinds.
    cluster: Mutex<Cluster>,
    leads_until: Mutex<Option<Instant>>,
    heartbeat: Mutex<Instant>,
    ready: AtomicBool,
}

#[derive(Default)]
pub(crate) struct Signal(Mutex<bool>, Condvar);

impl Signal {
    fn raise(&self) {
        *lock(&self.0) = true;
        self.1.notify_all();
    }

    /// Says whether it was raised.
    pub(crate) fn wait(&self, longest: Duration) -> bool {
        let waited = self.1.wait_timeout_while(lock(&self.0), longest, |raised| !*raised);
        *waited.unwrap_or_else(PoisonError::into_inner).0
    }
}

impl Shared {
    pub(crate) fn cluster(&self) -> Cluster {
        lock(&self.cluster).clone()
    }

    pub(crate) fn leads(&self) -> bool {
        lock(&self.leads_until).is_some_and(|until| Instant::now() < until)
    }

    /// Runs one piece of work, whose failure must not take the others down with it.
    pub(crate) fn attempt<T>(&self, part: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(work));
        let outcome = outcome.unwrap_or_else(|_| Err(anyhow!("it panicked; please report this")));
        self.metrics.count(metrics::ERRORS, &[part], u8::from(outcome.is_err()).into());
        outcome
    }

    fn is_alive(&self) -> bool {
        lock(&self.heartbeat).elapsed() < STALL
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ready.load(Ordering::Relaxed)
    }
}

/// Runs until SIGTERM or SIGINT.
pub fn run(options: Options) -> Result<()> {
    let Options { cluster, listen, lease, lease_duration, prometheus, webhook, config } = options;
    let webhook = webhook.map(|url| Endpoint::new("the webhook", &url)).transpose()?;
    let argocd = tenure_argocd::api::Client::from_environment()?;
    let listener =
        TcpListener::bind(&listen).with_context(|| format!("cannot listen on {listen}"))?;
    let signals = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut terminate, mut interrupt) = signals.block_on(async { requests_to_stop() })?;
    log::info("controller", &format!("listening on {}", listener.local_addr()?));

    let shared = Arc::new(Shared {
        metrics: Metrics::default(),
        stop: Signal::default(),
        cluster: Mutex::new(cluster.clone()),
        leads_until: Mutex::default(),
        heartbeat: Mutex::new(Instant::now()),
        ready: AtomicBool::new(false),
    });
    shared.metrics.set(metrics::BUILD, &[env!("CARGO_PKG_VERSION")], 1.0);
    let scheduler = Arc::new(Scheduler::new(Services { prometheus, argocd, webhook }));
    let mut survey = Survey::new(&cluster, config, scheduler.clone())?;
    let mut election = Election::new(&cluster, &lease, lease_duration);
    let serving = spawn(&shared, move |shared| {
        let served = server::serve(listener, shared).map_err(Into::into);
        log::Repeating::default().report("server", &served)
    });
    let surveying = spawn(&shared, move |shared| survey.run(shared));
    let gating = spawn(&shared, move |shared| scheduler.run(shared));
    let electing = spawn(&shared, move |shared| {
        election.run(shared);
        election
    });

    let has_crashed = || {
        [&serving, &surveying, &gating].iter().any(|t| t.is_finished()) || electing.is_finished()
    };
    while !has_crashed() {
        let signalled = signals.block_on(async {
            tokio::select! {
                _ = terminate.recv() => true,
                _ = interrupt.recv() => true,
                () = tokio::time::sleep(TICK) => false,
            }
        });
        if signalled {
            shut_down(&shared, &gating, electing);
            return Ok(());
        }
    }
    bail!("a part of the controller has crashed")
}

#[cfg(unix)]
fn requests_to_stop() -> Result<(Stream, Stream)> {
    Ok((signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?))
}

#[cfg(windows)]
fn requests_to_stop() -> Result<(CtrlShutdown, CtrlC)> {
    Ok((ctrl_shutdown()?, ctrl_c()?))
}

fn spawn<T: Send + 'static>(
    shared: &Arc<Shared>,
    work: impl FnOnce(&Arc<Shared>) -> T + Send + 'static,
) -> JoinHandle<T> {
    let shared = shared.clone();
    thread::spawn(move || work(&shared))
}

fn shut_down(shared: &Shared, gating: &JoinHandle<()>, electing: JoinHandle<Election>) {
    shared.stop.raise();
    let deadline = Instant::now() + GRACE;
    while !gating.is_finished() && Instant::now() < deadline {
        thread::sleep(TICK);
    }
    if let Ok(election) = electing.join() {
        *lock(&shared.leads_until) = None;
        log::Repeating::default().report("lease", &election.resign());
    }
    log::info("controller", "stopped");
}
