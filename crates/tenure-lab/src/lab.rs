//! One lab: its life, and the programs pointed at it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use crate::api::Api;
use crate::ports::Port;
use crate::run::{Run, or_panic};
use crate::services::{ChartServer, Component, Kubelet, Servers, argocd, kubernetes};

/// What a private lab runs. The default is what [`Lab::shared`] runs.
#[derive(Clone, Debug)]
pub struct Options {
    pub argocd: bool,
    /// The data of `argocd-cm`.
    pub argocd_settings: BTreeMap<String, String>,
    /// Whether Applications and ApplicationSets outside the `argocd` namespace are reconciled.
    pub apps_in_any_namespace: bool,
    /// How often Argo CD looks at Git unasked. [`App::refresh`](crate::App::refresh) makes it look at once.
    pub resync_seconds: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            argocd: true,
            argocd_settings: BTreeMap::new(),
            apps_in_any_namespace: false,
            resync_seconds: 120,
        }
    }
}

impl Options {
    /// Kubernetes, Git and charts only, without even Argo CD's CRDs.
    pub fn without_argocd() -> Self {
        Self { argocd: false, ..Self::default() }
    }

    /// Adds one key to `argocd-cm`.
    pub fn argocd_setting(mut self, key: &str, value: &str) -> Self {
        self.argocd_settings.insert(key.to_owned(), value.to_owned());
        self
    }
}

/// A running lab. Everything in it ends when it is dropped or when this process ends.
pub struct Lab {
    api: Api,
    names_given: AtomicUsize,
    _kubelet: Kubelet,
    pub(crate) charts: ChartServer,
    pub(crate) servers: Servers,
}

impl Lab {
    /// The one lab that a process's tests share. Keep to your own namespaces and names in it.
    pub fn shared() -> &'static Lab {
        static SHARED: LazyLock<Lab> = LazyLock::new(|| Lab::start(Options::default()));
        &SHARED
    }

    /// A lab of one's own, for a test that changes settings or stops a component.
    #[track_caller]
    pub fn start(options: Options) -> Lab {
        or_panic(Self::try_start(options))
    }

    fn try_start(options: Options) -> Result<Lab> {
        let servers = Servers::new(options)?;
        let api = kubernetes::start(&servers)?;
        let charts =
            ChartServer::start(servers.ports.address(Port::Charts), servers.dir().join("charts"))?;
        if servers.options.argocd {
            argocd::start(&servers, &api)?;
        }
        Ok(Lab {
            _kubelet: Kubelet::start(api.clone()),
            api,
            names_given: AtomicUsize::new(0),
            charts,
            servers,
        })
    }

    /// A hermetic command (see [`tools::command`](crate::tools::command)) that is pointed at this lab.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.servers.command(program.as_ref())
    }

    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.command("kubectl").args(arguments).run()
    }

    #[track_caller]
    pub fn helm(&self, arguments: &[&str]) -> String {
        self.command("helm").args(arguments).run()
    }

    #[track_caller]
    pub fn argocd(&self, arguments: &[&str]) -> String {
        self.command("argocd").args(arguments).run()
    }

    #[track_caller]
    pub fn terraform(&self, root: impl AsRef<Path>, arguments: &[&str]) -> String {
        self.command("terraform").current_dir(root).args(arguments).run()
    }

    #[track_caller]
    pub fn tofu(&self, root: impl AsRef<Path>, arguments: &[&str]) -> String {
        self.command("tofu").current_dir(root).args(arguments).run()
    }

    pub fn api(&self) -> &Api {
        &self.api
    }

    /// The API server's URL.
    pub fn server(&self) -> String {
        self.servers.api_url()
    }

    /// The administrator's kubeconfig. Its context is `lab`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.servers.dir().join(kubernetes::KUBECONFIG)
    }

    /// One JSON event for each write, at level Metadata, except those to Events and Leases.
    pub fn audit_log(&self) -> PathBuf {
        self.servers.dir().join(kubernetes::AUDIT_LOG)
    }

    /// The file that holds what a component has printed.
    pub fn log(&self, component: Component) -> PathBuf {
        self.servers.log(component)
    }

    /// Where Argo CD's application controller serves its metrics.
    pub fn argocd_metrics_url(&self) -> String {
        format!("http://{}/metrics", self.servers.ports.address(Port::ControllerMetrics))
    }

    /// Starts [`Component::GuardedArgoServer`], and gives the address that its certificate is for.
    #[track_caller]
    pub fn start_guarded_argocd(&self) -> String {
        self.restart(Component::GuardedArgoServer);
        format!("localhost:{}", self.servers.ports.number(Port::GuardedArgoServer))
    }

    /// One loopback address that is kept free for a server of the test's own.
    pub fn spare_address(&self) -> std::net::SocketAddr {
        self.servers.ports.address(Port::Spare)
    }

    /// `prefix-N`, which this lab gives out once.
    pub fn unique_name(&self, prefix: &str) -> String {
        format!("{prefix}-{}", self.names_given.fetch_add(1, Ordering::Relaxed) + 1)
    }

    /// A new empty directory that goes away with the lab.
    #[track_caller]
    pub fn scratch_dir(&self, prefix: &str) -> PathBuf {
        let dir = self.servers.dir().join("work").join(self.unique_name(prefix));
        or_panic(std::fs::create_dir_all(&dir));
        dir
    }

    /// Freezes a component until [`Lab::resume`]. Its connections stay open and go unanswered.
    pub fn suspend(&self, component: Component) {
        self.servers.signal(component, "STOP");
    }

    pub fn resume(&self, component: Component) {
        self.servers.signal(component, "CONT");
    }

    /// Kills a component, until [`Lab::restart`].
    pub fn stop(&self, component: Component) {
        self.servers.stop(component);
    }

    /// Kills a component if it runs, starts it on the same port and waits until it serves.
    #[track_caller]
    pub fn restart(&self, component: Component) {
        self.servers.stop(component);
        or_panic(self.servers.start(&[component]));
    }
}
