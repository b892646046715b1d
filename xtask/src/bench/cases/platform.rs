//! `tenure init`, `bootstrap` and `recover`, with a chart that stands in for Argo CD's.

use std::ffi::OsStr;
use std::process::Command;
use std::thread;

use anyhow::Result;
use tenure_lab::{Component, GitRepo, Lab, Options, Run, wait_for};

use crate::bench::Bench;
use crate::bench::comparison::Contender;
use crate::bench::inputs::in_dir;
use crate::bench::measure::{self, Sample};
use crate::cargo;

const CHART: &str = "crates/tenure/tests/platform/stand-in-chart";
const CONTROLLER: &str = "argocd-application-controller";
const BOOTSTRAP: &str = "bootstrap --apply --yes";

pub(super) fn run(bench: &Bench<'_>, _size: usize) -> Result<()> {
    let with_tenure = || {
        let site = Site::new(bench)?;
        site.while_argocd_starts(&[site.command(&bench.tenure, BOOTSTRAP)])
    };
    let by_hand = || {
        let site = Site::new(bench)?;
        let terraform =
            |words| site.command("terraform", &format!("-chdir=clusters/dev/terraform {words}"));
        let wait = |until| {
            site.command(
                "kubectl",
                &format!("wait -n argocd application/sample --timeout 5m --for {until}"),
            )
        };
        site.while_argocd_starts(&[
            terraform("init"),
            terraform("apply -auto-approve"),
            wait("create"),
            wait("jsonpath={.status.sync.status}=Synced"),
            wait("jsonpath={.status.health.status}=Healthy"),
        ])
    };
    bench.compare(
        "Bringing up a platform",
        &[
            Contender::staged("`tenure bootstrap`", with_tenure),
            Contender::staged("`terraform apply`, `kubectl wait`, with no checks", by_hand),
        ],
    )?;

    let site = Site::new(bench)?;
    site.while_argocd_starts(&[site.command(&bench.tenure, BOOTSTRAP)])?;
    let recover = || {
        site.lab.stop(Component::ApplicationController);
        site.lab.kubectl(&[
            "delete",
            "statefulset",
            CONTROLLER,
            "-n",
            "argocd",
            "--cascade=foreground",
        ]);
        site.while_argocd_starts(&[site.command(&bench.tenure, "recover --fetch --apply --yes")])
    };
    let init = || measure::processes(&[site.init(bench, &site.lab.git_repo("another"))]);
    let alone = |words| {
        Contender::commands(&format!("`tenure {words}`"), [site.command(&bench.tenure, words)])
    };
    bench.compare(
        "Commands that stand in for no other",
        &[
            Contender::staged("`tenure init`", init),
            Contender::staged("`tenure recover`, of a deleted controller", recover),
            alone("gate status"),
            alone("rules"),
            alone("completions bash"),
        ],
    )
}

/// An empty cluster, and a repository that `init` wrote for it.
struct Site {
    lab: Lab,
    repo: GitRepo,
}

impl Site {
    fn new(bench: &Bench<'_>) -> Result<Self> {
        let lab = Lab::start(Options::without_argocd());
        lab.publish_chart(cargo::workspace_root().join(CHART));
        let site = Self { repo: lab.git_repo("platform"), lab };
        site.init(bench, &site.repo).try_run()?;
        site.repo.publish("Add the platform");
        Ok(site)
    }

    fn init(&self, bench: &Bench<'_>, repo: &GitRepo) -> Command {
        let (url, charts) = (repo.url(), self.lab.charts_url());
        let init = format!(
            "init . --platform existing --repo-url {url} --argocd-chart-repo {charts} --yes"
        );
        in_dir(self.lab.command(&bench.tenure), repo.dir(), &init)
    }

    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        in_dir(self.lab.command(program), self.repo.dir(), arguments)
    }

    /// No container runs in the lab, so Argo CD's processes are started when its pod appears.
    fn while_argocd_starts(&self, commands: &[Command]) -> Result<Sample> {
        use Component::{ApplicationController, ArgoServer, Redis, RepoServer};
        thread::scope(|scope| {
            scope.spawn(|| {
                let pod = format!("/api/v1/namespaces/argocd/pods/{CONTROLLER}-0");
                wait_for("Argo CD's pod", || self.lab.api().get(&pod));
                for process in [Redis, RepoServer, ArgoServer, ApplicationController] {
                    self.lab.restart(process);
                }
            });
            measure::processes(commands)
        })
    }
}
