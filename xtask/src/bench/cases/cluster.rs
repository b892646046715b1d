//! The commands that read a whole cluster, and `who`, on clusters of several shapes.

use std::io;

use anyhow::{Result, ensure};
use rayon::prelude::*;
use tenure_lab::{Api, Run};

use super::ensure_nothing_skipped;
use crate::bench::Bench;
use crate::bench::comparison::Contender;
use crate::bench::inputs::cluster::{Cluster, HELM_SERVICE, Shape, api_root, request_pool};
use crate::bench::inputs::service::Service;

const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// kubectl holds all that it gets, so for more objects than this it gets one kind at a time.
const OBJECTS_IN_ONE_GET: usize = 100_000;

pub(super) fn services(bench: &Bench<'_>, services: usize) -> Result<()> {
    run(bench, Shape::services(services), &format!("{services} services"), "deploy")
}

pub(super) fn big_objects(bench: &Bench<'_>, services: usize) -> Result<()> {
    run(bench, Shape::big_objects(services), &format!("{} big ones", services * 4), "cm")
}

pub(super) fn custom_kinds(bench: &Bench<'_>, kinds: usize) -> Result<()> {
    run(bench, Shape::custom_kinds(kinds), &format!("{kinds} CRDs"), "deploy")
}

pub(super) fn histories(bench: &Bench<'_>, releases: usize) -> Result<()> {
    run(bench, Shape::histories(releases), &format!("{releases} long histories"), "deploy")
}

fn run(bench: &Bench<'_>, shape: Shape, described: &str, subject: &str) -> Result<()> {
    let cluster = Cluster::start(shape)?;
    let input = format!("{} objects, with {described}", cluster.objects);
    everything(bench, &cluster, &input)?;
    who(bench, &cluster, &input, subject)
}

fn everything(bench: &Bench<'_>, cluster: &Cluster, input: &str) -> Result<()> {
    let lab = &cluster.lab;
    ensure_nothing_skipped(cluster.command(&bench.tenure, "map --live"), cluster.declared_objects)?;
    let tenure = |arguments| {
        let name = format!("`tenure {arguments}`");
        Contender::commands(&name, [cluster.command(&bench.tenure, arguments)])
    };

    let kinds = lab.kubectl(&["api-resources", "--verbs=list", "-o", "name"]);
    let kinds = Vec::from_iter(kinds.lines());
    let gets = kinds.chunks(if cluster.objects > OBJECTS_IN_ONE_GET { 1 } else { kinds.len() });
    let gets =
        gets.map(|kinds| format!("get {} -A -o json --show-managed-fields", kinds.join(",")));
    let releases = cluster.command("helm", &format!("list -A --max {}", cluster.objects));
    let by_hand = gets.map(|get| cluster.command("kubectl", &get)).chain([releases]);

    let (collections, pool) = (collections(lab.api())?, request_pool()?);
    let fetch = |path: &String| -> Result<()> {
        io::copy(&mut lab.api().stream(path, METADATA)?, &mut io::sink())?;
        Ok(())
    };
    bench.compare(
        &format!("Reading a cluster of {input}"),
        &[
            tenure("map --live"),
            Contender::commands("`kubectl get -o json` of every kind, `helm list -A`", by_hand),
            Contender::function("Fetching all metadata as JSON, unparsed", || {
                pool.install(|| collections.par_iter().try_for_each(fetch))
            }),
            tenure("map --live -o json"),
            tenure("map --live -o html"),
            tenure("check --live"),
        ],
    )
}

fn who(bench: &Bench<'_>, cluster: &Cluster, input: &str, kind: &str) -> Result<()> {
    let Service { name, namespace, .. } = &Service::new(HELM_SERVICE);
    let subject = format!("{kind}/{name} -n {namespace}");
    let who = || cluster.command(&bench.tenure, &format!("who {subject}"));
    let release = format!("{namespace}/{name}");
    let said = who().args(["-o", "json"]).try_run()?;
    ensure!(said.contains(&release), "tenure does not name release {release}");

    let by_hand = [
        cluster.command("kubectl", &format!("get {subject} -o yaml --show-managed-fields")),
        cluster.command("helm", &format!("status {name} -n {namespace}")),
        cluster.command("kubectl", "get applications -A"),
    ];
    bench.compare(
        &format!("Finding who owns one of {input}"),
        &[
            Contender::commands("`tenure who`", [who()]),
            Contender::commands(
                "`kubectl get`, `helm status`, `kubectl get applications`",
                by_hand,
            ),
        ],
    )
}

/// The path of every kind that can be listed, in its preferred version.
fn collections(api: &Api) -> Result<Vec<String>> {
    let groups = api.get("/apis")?;
    let groups = groups["groups"].as_array().into_iter().flatten();
    let mut paths = Vec::new();
    for version in
        groups.filter_map(|group| group["preferredVersion"]["groupVersion"].as_str()).chain(["v1"])
    {
        let root = api_root(version);
        for resource in api.get(&root)?["resources"].as_array().into_iter().flatten() {
            let listable =
                resource["verbs"].as_array().is_some_and(|verbs| verbs.contains(&"list".into()));
            paths.extend(
                resource["name"].as_str().filter(|_| listable).map(|name| format!("{root}/{name}")),
            );
        }
    }
    Ok(paths)
}
