//! `tenure map --live` on a large cluster.

use std::io;

use anyhow::Result;
use rayon::prelude::*;
use tenure_lab::Api;

use super::{Case, ensure_nothing_skipped};
use crate::bench::Bench;
use crate::bench::comparison::{Comparison, Contender};
use crate::bench::inputs::cluster::{api_root, request_pool};

pub(super) const CASE: Case = Case { name: "map", prepare };

const METADATA: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

fn prepare(bench: &Bench) -> Result<Comparison<'_>> {
    let cluster = bench.cluster()?;
    let lab = &cluster.lab;
    let map = || cluster.command(&bench.tenure, &["map", "--live"]);
    ensure_nothing_skipped(map(), cluster.declared_objects)?;

    let kinds = lab
        .kubectl(&["api-resources", "--verbs=list", "-o", "name"])
        .lines()
        .collect::<Vec<_>>()
        .join(",");
    let by_hand = |format| {
        [
            cluster
                .command("kubectl", &["get", &kinds, "-A", "-o", format, "--show-managed-fields"]),
            cluster.command("helm", &["list", "-A", "--max", &cluster.objects.to_string()]),
        ]
    };

    let (collections, pool) = (collections(lab.api())?, request_pool()?);
    let fetch = |path: &String| -> Result<()> {
        io::copy(&mut lab.api().stream(path, METADATA)?, &mut io::sink())?;
        Ok(())
    };
    Ok(Comparison {
        title: format!("Mapping a cluster of {} objects", cluster.objects),
        contenders: vec![
            Contender::commands("`tenure map --live`", [map()]),
            Contender::commands(
                "`kubectl get -o yaml` of every kind, `helm list -A`",
                by_hand("yaml"),
            ),
            Contender::commands("The same with `-o json`", by_hand("json")),
            Contender::function("Fetching all metadata as JSON, unparsed", move || {
                pool.install(|| collections.par_iter().try_for_each(fetch))
            }),
        ],
    })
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
