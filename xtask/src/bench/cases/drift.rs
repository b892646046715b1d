//! `tenure drift` over every Application, each a directory of plain manifests.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::json;
use tenure_lab::{Lab, Options, Run};

use super::Case;
use crate::bench::Bench;
use crate::bench::comparison::{Comparison, Contender};
use crate::bench::inputs::service::{DECLARED_OBJECTS, Service};

pub(super) const FEW: Case = Case { name: "drift-40", prepare: |bench| prepare(bench, 40) };
pub(super) const MANY: Case = Case { name: "drift-400", prepare: |bench| prepare(bench, 400) };

/// Longer than the case runs, so that Argo CD is idle while it is timed.
const RESYNC_SECONDS: u32 = 24 * 60 * 60;

fn prepare(bench: &Bench, applications: usize) -> Result<Comparison<'_>> {
    let services: Vec<Service> = (0..bench.scaled(applications)).map(Service::new).collect();
    let lab = Lab::start(Options { resync_seconds: RESYNC_SECONDS, ..Options::default() });
    let checkout = deploy(&lab, &services)?;

    let drift = || {
        let mut command = lab.command(&bench.tenure);
        command.args(["drift", "--strict"]);
        command
    };
    let (mut from_api, mut from_checkout) = (drift(), drift());
    from_api.current_dir(lab.scratch_dir("empty"));
    from_checkout.current_dir(checkout).env_remove("ARGOCD_SERVER");
    let objects = services.len() * DECLARED_OBJECTS;
    for command in [&mut from_api, &mut from_checkout] {
        let said = command.try_run()?;
        ensure!(said.starts_with(&format!("No drift in {objects} objects")), "tenure says: {said}");
    }
    let diff = |service: &Service| {
        let mut command = lab.command("argocd");
        command.args(["app", "diff", &service.name]);
        command
    };
    let each: Vec<Command> = services.iter().map(diff).collect();
    Ok(Comparison {
        title: format!("Drift of {} Applications with {objects} objects", services.len()),
        contenders: vec![
            Contender::commands("`tenure drift`, through Argo CD's API", [from_api]),
            Contender::commands("`tenure drift`, from the checkout", [from_checkout]),
            Contender::commands("`argocd app diff` for each", each).keeping(lab),
        ],
    })
}

/// Syncs one Application for each service, and gives the checkout.
fn deploy(lab: &Lab, services: &[Service]) -> Result<PathBuf> {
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
    Ok(repo.dir().to_owned())
}
