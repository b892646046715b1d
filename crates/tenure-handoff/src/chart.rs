//! Where a release's chart comes from.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tenure_files::{MAX_SOURCE_BYTES, read_text};
use tenure_git::WorkTree;
use tenure_manifest::yaml;
use tenure_model::helm::{ChartInstall, ChartSource, ValuesLayer};
use tenure_model::live::Release;
use tenure_model::terraform::Declaration;
use tenure_model::{Json, unknown, words};

use crate::moves::Move;
use crate::proof;

/// The deployed chart with the deployed values, once those are known to be fit for Git.
/// Helm's record does not say where a chart came from.
pub(crate) fn chart_of(moving: &Move<'_>, release: &Release) -> Result<ChartInstall> {
    let declarations = moving
        .resources()
        .flat_map(|it| it.declared.iter().chain(&it.recorded).map(move |d| (it, d)));
    let mut installs = declarations.filter_map(|(resource, declaration)| match declaration {
        Declaration::Release { install, .. }
            if (&install.namespace, &install.release) == (&release.namespace, &release.name) =>
        {
            Some((resource, install))
        }
        _ => None,
    });
    let declared = installs.next();
    if let Some((resource, state)) = declared.and_then(|(it, _)| Some((it, it.state.as_ref()?)))
        && (!state["set_sensitive"].items().is_empty() || !state["set_wo_revision"].is_null())
    {
        let names =
            words::list(state["set_sensitive"].items().iter().map(|it| it["name"].text()), 5);
        refuse!("{} sets sensitive values ({names}), which would be written into Git", resource.address; "{}", proof::SUPPLY);
    }
    let remote = |repository: &str| ChartSource::Remote {
        repository: repository.into(),
        name: release.chart.clone(),
        version: release.chart_version.clone(),
    };
    let chart = match (&moving.world.request.chart, declared.map(|(_, install)| &install.chart)) {
        (Some(url), _) if url.contains("://") => remote(url.trim_end_matches('/')),
        (Some(dir), _) => ChartSource::Local(
            Path::new(dir).canonicalize().with_context(|| format!("cannot read {dir}"))?,
        ),
        (None, Some(ChartSource::Local(dir))) => ChartSource::Local(dir.clone()),
        (None, Some(ChartSource::Remote { repository, .. }))
            if repository.contains("://") && unknown::is_known(repository) =>
        {
            remote(repository)
        }
        _ => ChartSource::Local(find_chart(moving, release)?),
    };
    let install = ChartInstall {
        release: release.name.clone(),
        namespace: release.namespace.clone(),
        chart,
        values: vec![ValuesLayer {
            values: release.values.entries().map(|(k, v)| (k.as_str(), v.clone())).collect(),
            location: None,
        }],
        skip_crds: declared.is_some_and(|(_, install)| install.skip_crds),
        ..ChartInstall::default()
    };
    proof::require_public_values(moving.world, &install)?;
    Ok(install)
}

/// The one chart in the checkout that has the release's chart name and version.
fn find_chart(moving: &Move<'_>, release: &Release) -> Result<PathBuf> {
    let mut found = WorkTree::around(moving.world.config_dir())
        .map(|git| git.files_named("Chart.yaml"))
        .transpose()?
        .unwrap_or_default();
    found.retain(|file| {
        let chart = read_text(file, MAX_SOURCE_BYTES)
            .ok()
            .and_then(|text| yaml::value(&text).ok())
            .unwrap_or_default();
        chart["name"] == release.chart && chart["version"] == release.chart_version
    });
    match &found[..] {
        [file] => Ok(file.with_file_name("").components().collect()),
        _ => refuse!(
            "Helm does not record where chart {} {} came from", release.chart, release.chart_version;
            "name its repository's URL or its directory with --chart"
        ),
    }
}
