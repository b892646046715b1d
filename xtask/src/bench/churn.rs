//! `tenure controller` on the large cluster: its memory through ten minutes of churn and a restart
//! of the API server. It takes too long to run unless it is named, and reads Linux's `/proc`.

use std::fmt::Write;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tenure_lab::{Api, Component, Process, http_get, wait_for};

use super::Bench;
use super::inputs::cluster::{Cluster, Shape};
use super::inputs::service::Service;

pub(super) const NAME: &str = "churn";

const SERVICES: usize = 1_000;
const MINUTES: u64 = 10;
/// Each round is four writes.
const ROUND: Duration = Duration::from_millis(200);
const CHART: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../charts/tenure");

pub(super) fn run(bench: &Bench<'_>) -> Result<String> {
    let shape = Shape::services(SERVICES);
    let cluster = Cluster::start(shape)?;
    let lab = &cluster.lab;
    let groups: Vec<_> = shape.custom_groups().collect();
    let values = format!("rbac.readSecrets=true,rbac.extraApiGroups={{{}}}", groups.join(","));
    lab.helm(&["install", "tenure", CHART, "--namespace", "default", "--set", &values]);
    let address = lab.spare_address().to_string();
    let mut command = cluster.command(&bench.tenure, &format!("controller --listen {address}"));
    command.arg("--kubeconfig").arg(lab.kubeconfig_for("default", "tenure"));
    let started = Instant::now();
    let controller = Process::spawn(command, &lab.scratch_dir("controller").join("log"))?;
    let sum = |family: &str| -> Result<f64> {
        let text = http_get(&format!("http://{address}/metrics"))?;
        let values = text.lines().filter(|line| line.starts_with(family));
        values.map(|line| Ok(line.rsplit(' ').next().unwrap_or_default().parse::<f64>()?)).sum()
    };
    let caught_up = |since: f64| {
        wait_for("the controller to see everything", || {
            ensure!(sum("tenure_survey_timestamp")? > since, "the rules have not run");
            ensure!(sum("tenure_blind_spots")? == 0.0, "it has blind spots");
            Ok(())
        });
    };
    caught_up(0.0);
    let seen = sum("tenure_objects")? as usize;
    ensure!(seen * 100 >= cluster.objects * 98, "it holds {seen} objects of {}", cluster.objects);

    let mut table = format!(
        "### The controller on {} objects, ready in {:.1} s\n\n\
         | After | Objects received | Memory | Peak so far | Processor time |\n|---|--:|--:|--:|--:|\n",
        cluster.objects,
        started.elapsed().as_secs_f64(),
    );
    let mut row = |when: &str| -> Result<()> {
        let row =
            format!("| {when} | {} | {} |", sum("tenure_changes_total")?, usage(controller.id())?);
        eprintln!("{row}");
        Ok(writeln!(table, "{row}")?)
    };
    row("the start")?;
    let (churning, mut round) = (Instant::now(), 0);
    for minute in 1..=MINUTES {
        while churning.elapsed().as_secs() < minute * 60 {
            churn(lab.api(), round)?;
            round += 1;
            sleep((ROUND * round as u32).saturating_sub(churning.elapsed()));
        }
        row(&format!("{minute} min of churn"))?;
    }
    let kinds = sum("tenure_watched_kinds")?;
    lab.restart(Component::ApiServer);
    wait_for("the watches to come back", || {
        ensure!(sum("tenure_watched_kinds")? == kinds, "some have not");
        Ok(())
    });
    caught_up(sum("tenure_survey_timestamp")?);
    row("a restart of the API server")?;
    Ok(table)
}

/// Changes a Deployment and a Pod, and has a ConfigMap take the place of the one before.
fn churn(api: &Api, round: usize) -> Result<()> {
    let Service { name, namespace, .. } = &Service::new(round % SERVICES);
    let touch = json!({"metadata": {"annotations": {"churn": round.to_string()}}});
    let deployment = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
    api.merge_patch(&format!("{deployment}?fieldManager=writer-{}", round / SERVICES % 2), &touch)?;
    api.merge_patch(&format!("/api/v1/namespaces/{namespace}/pods/{name}-3-0"), &touch)?;
    let passing = "/api/v1/namespaces/default/configmaps";
    api.create(passing, &json!({"metadata": {"name": format!("churn-{round}")}}))?;
    match round.checked_sub(1) {
        Some(last) => api.delete(&format!("{passing}/churn-{last}")),
        None => Ok(()),
    }
}

/// Table cells: resident memory, its peak, and processor time.
fn usage(process: u32) -> Result<String> {
    const TICKS_PER_SECOND: f64 = 100.0;
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let mib = |key: &str| {
        let kib = status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
        anyhow::Ok(kib.context("the controller has ended")?.parse::<f64>()? / 1024.0)
    };
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    let ticks: f64 =
        stat.split(' ').skip(13).take(2).filter_map(|field| field.parse::<f64>().ok()).sum();
    Ok(format!(
        "{:.0} MiB | {:.0} MiB | {:.0} s",
        mib("VmRSS:")?,
        mib("VmHWM:")?,
        ticks / TICKS_PER_SECOND
    ))
}
