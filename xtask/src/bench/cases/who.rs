//! `tenure who` for one Deployment of a large cluster.

use anyhow::{Result, ensure};
use tenure_lab::Run;

use super::Case;
use crate::bench::Bench;
use crate::bench::comparison::{Comparison, Contender};
use crate::bench::inputs::cluster::HELM_SERVICE;
use crate::bench::inputs::service::Service;

pub(super) const CASE: Case = Case { name: "who", prepare };

fn prepare(bench: &Bench) -> Result<Comparison<'_>> {
    let cluster = bench.cluster()?;
    let Service { name, namespace, .. } = &Service::new(HELM_SERVICE);
    let deployment = format!("deploy/{name}");
    let who = || cluster.command(&bench.tenure, &["who", &deployment, "-n", namespace]);
    let release = format!("{namespace}/{name}");
    ensure!(
        who().args(["-o", "json"]).try_run()?.contains(&release),
        "tenure does not name release {release}"
    );

    let by_hand = [
        cluster.command(
            "kubectl",
            &["get", &deployment, "-n", namespace, "-o", "yaml", "--show-managed-fields"],
        ),
        cluster.command("helm", &["status", name, "-n", namespace]),
        cluster.command("kubectl", &["get", "applications", "-A"]),
    ];
    Ok(Comparison {
        title: format!("Finding who owns one Deployment among {} objects", cluster.objects),
        contenders: vec![
            Contender::commands("`tenure who`", [who()]),
            Contender::commands(
                "`kubectl get`, `helm status`, `kubectl get applications`",
                by_hand,
            ),
        ],
    })
}
