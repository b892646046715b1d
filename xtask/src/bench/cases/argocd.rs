//! The commands that explain or change Applications, beside a running Argo CD.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use tenure_lab::{GitRepo, Lab, Options, Run};

use crate::bench::Bench;
use crate::bench::comparison::Contender;
use crate::bench::inputs::in_dir;
use crate::bench::inputs::service::{DECLARED_OBJECTS, Service};

/// Longer than the case runs, so that Argo CD is idle while it is timed.
const RESYNC_SECONDS: u32 = 24 * 60 * 60;

struct Fleet<'a> {
    bench: &'a Bench<'a>,
    lab: Lab,
    repo: GitRepo,
    /// Each is an Application of plain manifests. The writing commands work on the first.
    services: Vec<Service>,
}

pub(super) fn run(bench: &Bench<'_>, applications: usize) -> Result<()> {
    let services: Vec<Service> = (0..applications).map(Service::new).collect();
    let lab = Lab::start(Options { resync_seconds: RESYNC_SECONDS, ..Options::default() });
    let fleet = Fleet { bench, repo: deploy(&lab, &services)?, lab, services };
    fleet.drift()?;
    fleet.restore()?;
    fleet.pause()?;
    fleet.pin()
}

impl Fleet<'_> {
    fn drift(&self) -> Result<()> {
        let elsewhere = |arguments| {
            in_dir(self.lab.command(&self.bench.tenure), &self.lab.scratch_dir("empty"), arguments)
        };
        let mut from_api = elsewhere("drift --strict");
        let mut from_checkout = self.command(&self.bench.tenure, "drift --strict");
        from_checkout.env_remove("ARGOCD_SERVER");
        let objects = self.services.len() * DECLARED_OBJECTS;
        for command in [&mut from_api, &mut from_checkout] {
            let said = command.try_run()?;
            ensure!(
                said.starts_with(&format!("No drift in {objects} objects")),
                "tenure says: {said}"
            );
        }
        let diff =
            |Service { name, .. }: &Service| self.command("argocd", &format!("app diff {name}"));
        self.bench.compare(
            &format!("Drift of {} Applications with {objects} objects", self.services.len()),
            &[
                Contender::commands("`tenure drift`, through Argo CD's API", [from_api]),
                Contender::commands("`argocd app diff` for each", self.services.iter().map(diff)),
                Contender::commands("`tenure drift`, from the checkout", [from_checkout]),
                Contender::commands("`tenure snapshot`", [elsewhere("snapshot evidence")]),
            ],
        )
    }

    fn restore(&self) -> Result<()> {
        let Service { name, namespace, .. } = &self.services[0];
        let edit = || {
            let path = format!("/api/v1/namespaces/{namespace}/configmaps/{name}");
            self.lab.api().merge_patch(&path, &json!({"data": {"FEATURE_0": "by hand"}}))?;
            self.lab.app(name).refresh();
            Ok(())
        };
        self.bench.compare(
            &self.title("Undoing an edit by hand"),
            &[
                self.tenure("`tenure resolve --restore`", &[&format!("resolve {name} --restore")])
                    .after(edit),
                self.argocd("`argocd app sync`", &[&format!("app sync {name}")]).after(edit),
            ],
        )
    }

    fn pause(&self) -> Result<()> {
        let name = &self.services[0].name;
        let pause = format!("pause {name} --for 1h --reason benchmark");
        let window = json!({"kind": "deny", "schedule": "* * * * *", "duration": "1h", "applications": [name]});
        let by_hand = [json!([window]), json!(null)].map(|windows| {
            let mut patch =
                self.command("kubectl", "patch -n argocd appproject default --type merge -p");
            patch.arg(json!({"spec": {"syncWindows": windows}}).to_string());
            patch
        });
        self.bench.compare(
            &self.title("Pausing and resuming"),
            &[
                self.tenure("`tenure pause`, `resume`", &[&pause, &format!("resume {name}")]),
                Contender::commands("`kubectl patch` of the project, twice", by_hand),
            ],
        )
    }

    fn pin(&self) -> Result<()> {
        let Service { name, .. } = &self.services[0];
        let good = self.repo.git(&["rev-parse", "HEAD"]);
        let file = format!("{name}/all.yaml");
        let text = std::fs::read_to_string(self.repo.dir().join(&file))?;
        self.repo
            .write(&file, &text.replace("FEATURE_1:", "RENAMED_1:"))
            .publish("Rename a setting");
        let settle = || {
            self.lab.app(name).refresh().wait_synced();
            Ok(())
        };
        let by_hand = [
            &*format!("app set {name} --revision {good}"),
            &format!("app wait {name} --sync --health --operation"),
            &format!("app set {name} --revision HEAD"),
        ];
        let pin = format!("pin {name} --to {good}");
        self.bench.compare(
            &self.title("Pinning and unpinning"),
            &[
                self.tenure("`tenure pin`, `unpin`", &[&pin, &format!("unpin {name}")])
                    .after(settle),
                self.argocd("`argocd app set`, `wait`, `set`", &by_hand).after(settle),
            ],
        )
    }

    fn title(&self, job: &str) -> String {
        format!("{job}, for one of {} Applications", self.services.len())
    }

    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        in_dir(self.lab.command(program), self.repo.dir(), arguments)
    }

    fn tenure(&self, name: &str, commands: &[&str]) -> Contender<'static> {
        let applied = |words| self.command(&self.bench.tenure, &format!("{words} --apply --yes"));
        Contender::commands(name, commands.iter().map(applied))
    }

    fn argocd(&self, name: &str, commands: &[&str]) -> Contender<'static> {
        Contender::commands(name, commands.iter().map(|words| self.command("argocd", words)))
    }
}

/// Syncs one Application for each service, and gives the checkout.
fn deploy(lab: &Lab, services: &[Service]) -> Result<GitRepo> {
    let repo = lab.git_repo("services");
    for service in services {
        let mut objects = service.declared();
        // Pods are not compared, and would only load the machine.
        objects[0]["spec"]["replicas"] = 0.into();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        repo.write(&format!("{}/all.yaml", service.name), &serde_saphyr::to_string(&list)?);
    }
    repo.publish("Add the services");
    for namespace in BTreeSet::from_iter(services.iter().map(|service| &service.namespace)) {
        lab.api().create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}}))?;
    }
    for Service { name, namespace, .. } in services {
        let mut application = repo.application(name, name, namespace);
        application["spec"]["syncPolicy"] = json!({"automated": {}});
        lab.create_app(&application);
    }
    for service in services {
        let app = lab.app(&service.name);
        // Nothing else asks again for one whose first look at Git failed.
        if app.get()["status"]["sync"]["status"] != "Synced" {
            app.refresh();
        }
        app.wait_synced();
    }
    // The writing commands wait for Healthy, which an Ingress is once it has an address.
    let Service { name, namespace, .. } = &services[0];
    let status =
        format!("/apis/networking.k8s.io/v1/namespaces/{namespace}/ingresses/{name}/status");
    let address = json!({"status": {"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}}});
    lab.api().merge_patch(&status, &address)?;
    lab.app(name).refresh().wait_healthy();
    Ok(repo)
}
