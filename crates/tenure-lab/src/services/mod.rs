//! The servers that make up a lab, and keeping track of their processes.

pub(crate) mod argocd;
mod charts;
mod kubelet;
pub(crate) mod kubernetes;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use ring::rand::{SystemRandom, generate};

pub use self::argocd::ARGOCD_NAMESPACE;
pub(crate) use self::charts::ChartServer;
pub(crate) use self::kubelet::Kubelet;
use crate::cleanup::ScratchDir;
use crate::lab::Options;
use crate::ports::{Port, Ports};
use crate::process::Process;
use crate::tools;
use crate::wait::PATIENCE;

/// A starved server may give up on one of its own start-up deadlines.
const START_ATTEMPTS: usize = 4;
const PROBE_INTERVAL: Duration = Duration::from_millis(200);

/// One of a lab's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Component {
    Etcd,
    ApiServer,
    ControllerManager,
    Git,
    Redis,
    RepoServer,
    ApplicationController,
    ApplicationSetController,
    ArgoServer,
    /// A second API server of Argo CD's, with TLS and logins. No lab starts it unasked.
    GuardedArgoServer,
}

pub(crate) struct Servers {
    // First, so that the processes end before their ports and directory are given up.
    running: Mutex<BTreeMap<Component, Process>>,
    pub(crate) options: Options,
    pub(crate) ports: Ports,
    token: String,
    home: ScratchDir,
}

impl Servers {
    pub(crate) fn new(options: Options) -> Result<Self> {
        let home = tools::new_home()?;
        for folder in ["argocd", "charts", "git", "logs"] {
            fs::create_dir(home.path().join(folder))?;
        }
        Ok(Self {
            running: Mutex::default(),
            options,
            ports: Ports::reserve()?,
            token: random_secret()?,
            home,
        })
    }

    pub(crate) fn dir(&self) -> &Path {
        self.home.path()
    }

    pub(crate) fn api_url(&self) -> String {
        format!("https://{}", self.ports.address(Port::ApiServer))
    }

    pub(crate) fn log(&self, component: Component) -> PathBuf {
        self.dir().join(format!("logs/{component:?}.log"))
    }

    pub(crate) fn command(&self, program: &OsStr) -> Command {
        let mut command = tools::command_in(self.dir(), program);
        command.env("KUBE_CONFIG_PATH", self.dir().join(kubernetes::KUBECONFIG));
        if self.options.argocd {
            command.env("ARGOCD_SERVER", self.ports.address(Port::ArgoServer).to_string());
            command.env("ARGOCD_OPTS", "--plaintext");
        }
        command
    }

    /// Starts the components side by side and waits until each serves.
    pub(crate) fn start(&self, components: &[Component]) -> Result<()> {
        components.iter().try_for_each(|&component| self.spawn(component))?;
        components.iter().try_for_each(|&component| self.await_ready(component))
    }

    pub(crate) fn stop(&self, component: Component) {
        self.running().remove(&component);
    }

    pub(crate) fn signal(&self, component: Component, name: &str) {
        self.running()
            .get(&component)
            .unwrap_or_else(|| panic!("{component:?} is not running"))
            .signal(name);
    }

    fn running(&self) -> MutexGuard<'_, BTreeMap<Component, Process>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn spawn(&self, component: Component) -> Result<()> {
        let command = match component {
            Component::Etcd => kubernetes::etcd(self),
            Component::ApiServer => kubernetes::api_server(self),
            Component::ControllerManager => kubernetes::controller_manager(self),
            Component::Git => self.git_daemon(),
            Component::Redis => argocd::redis(self),
            Component::RepoServer => argocd::repo_server(self),
            Component::ApplicationController => argocd::application_controller(self),
            Component::ApplicationSetController => argocd::application_set_controller(self),
            Component::ArgoServer => argocd::api_server(self),
            Component::GuardedArgoServer => argocd::guarded_api_server(self),
        };
        self.running().insert(component, Process::spawn(command, &self.log(component))?);
        Ok(())
    }

    fn probe(&self, component: Component) -> Result<()> {
        let port = match component {
            Component::ApiServer => return kubernetes::probe_api_server(self),
            Component::ControllerManager => return kubernetes::probe_controller_manager(self),
            Component::ArgoServer => return argocd::probe_api_server(self),
            Component::GuardedArgoServer => Port::GuardedArgoServer,
            Component::Etcd => Port::Etcd,
            Component::Git => Port::Git,
            Component::Redis => Port::Redis,
            Component::RepoServer => Port::RepoServer,
            Component::ApplicationController => Port::ControllerMetrics,
            Component::ApplicationSetController => Port::ApplicationSetProbe,
        };
        TcpStream::connect(self.ports.address(port))?;
        Ok(())
    }

    fn await_ready(&self, component: Component) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        let mut attempts = 1;
        while let Err(error) = self.probe(component) {
            let mut running = self.running();
            let process = running.get_mut(&component).context("stopped while it was starting")?;
            let exited = process.has_exited();
            ensure!(
                Instant::now() < deadline && !(exited && attempts == START_ATTEMPTS),
                "{component:?} did not start: {error:#}\n{}",
                process.log_tail()
            );
            drop(running);
            if exited {
                attempts += 1;
                self.spawn(component)?;
            }
            sleep(PROBE_INTERVAL);
        }
        Ok(())
    }

    /// A command that runs in the lab's directory. No word of `line` may hold a space.
    fn server(&self, line: &str) -> Command {
        let mut words = line.split_whitespace();
        let mut command = self.command(words.next().unwrap_or_default().as_ref());
        command.args(words).current_dir(self.dir());
        command
    }

    fn git_daemon(&self) -> Command {
        self.server(&format!(
            "git daemon --listen=127.0.0.1 --port={} --base-path=git --export-all --enable=receive-pack --reuseaddr --max-connections=0",
            self.ports.number(Port::Git)
        ))
    }
}

fn random_secret() -> Result<String> {
    let bytes: [u8; 16] =
        generate(&SystemRandom::new()).ok().context("no random numbers")?.expose();
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}
