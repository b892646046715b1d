//! The addresses of the resources with which Terraform takes over.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tenure_files::shown;
use tenure_model::ObjectId;
use tenure_model::argocd::RenderedSource;
use tenure_model::config::handoff::Handoff;
use tenure_model::estate::App;
use tenure_model::helm::ChartInstall;
use tenure_model::terraform::{Declaration, Root};

use crate::render::render_application;
use crate::world::World;

const RELEASE: &str = "helm_release";

/// The root's resources that claim the subject already, or else the addresses of new ones.
pub(super) fn choose(world: &World<'_>, entry: &mut Handoff) -> Result<()> {
    let root = world.root().context("found no Terraform root")?;
    let app = entry.source_app().map(|name| world.app(name)).transpose()?.flatten();
    let sources = app.map(|app| rendered(world, app)).transpose()?.unwrap_or_default();
    let named = |install: &ChartInstall| format!("{}/{}", install.namespace, install.release);
    let releases: Vec<_> = entry
        .releases
        .iter()
        .cloned()
        .chain(sources.iter().filter_map(|it| it.install.as_ref()).map(named))
        .collect();
    let claims = |declaration: &Declaration| match declaration {
        Declaration::Release { install, .. } => releases.contains(&named(install)),
        Declaration::Object { manifest, .. } => {
            entry.objects.contains_key(&Handoff::object_key(&manifest.id))
        }
        _ => false,
    };
    let claiming: Vec<_> =
        root.resources.iter().filter(|it| it.declared.iter().any(claims)).collect();
    if let Some(name) = releases.iter().find(|it| app.is_some() && world.release(it).is_some())
        && !claiming.iter().any(|resource| resource.state.is_some())
    {
        let (namespace, name) = name.split_once('/').unwrap_or_default();
        refuse!(
            "Helm still has a record of release {namespace}/{name}, under which Terraform could not install";
            "clear it with `tenure handoff release/{name} -n {namespace} --to argocd`, then run this again"
        );
    }
    entry.to = "terraform".into();
    entry.creates = claiming.is_empty();
    entry.addresses = match claiming.is_empty() {
        false => claiming.iter().map(|resource| resource.address.clone()).collect(),
        true if app.is_none() || sole_chart(&sources).is_some() => {
            vec![format!("{RELEASE}.{}", label(subject_name(entry)))]
        }
        true => entry.object_uids().map(|(id, _)| manifest_address(entry, &id)).collect(),
    };
    if let Some(taken) =
        root.resources.iter().find(|it| entry.creates && entry.addresses.contains(&it.address))
    {
        refuse!("{} has another {} already", shown(&root.path), taken.address; "write the new resource yourself, under a name of your choice, and run this again");
    }
    Ok(())
}

/// The file for the blocks of a subject with this name.
pub(crate) fn file_for(root: &Root, name: &str) -> PathBuf {
    root.path.join(format!("{}.tf", label(name)))
}

fn label(name: &str) -> String {
    let label = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if label.starts_with(|c: char| c.is_ascii_digit()) { format!("_{label}") } else { label }
}

pub(crate) fn subject_name(entry: &Handoff) -> &str {
    entry.subject.rsplit('/').next().unwrap_or_default()
}

pub(crate) fn manifest_address(entry: &Handoff, id: &ObjectId) -> String {
    let is_namesake = |other: &ObjectId| {
        other != id && (&other.kind, label(&other.name)) == (&id.kind, label(&id.name))
    };
    let place = entry
        .object_uids()
        .position(|(other, _)| other == *id)
        .filter(|_| entry.object_uids().any(|(it, _)| is_namesake(&it)));
    let suffix = place.map(|index| format!("_{index}")).unwrap_or_default();
    format!(
        "kubernetes_manifest.{}{suffix}",
        label(&format!("{}_{}_{}", subject_name(entry), id.kind, id.name))
    )
}

/// The sources of an Application, if they come down to one chart.
pub(crate) fn sole_chart(sources: &[RenderedSource]) -> Option<&ChartInstall> {
    let mut deploying =
        sources.iter().filter(|it| it.install.is_some() || !it.rendering.manifests.is_empty());
    deploying.next()?.install.as_ref().filter(|_| deploying.next().is_none())
}

pub(crate) fn rendered(world: &World<'_>, app: &App) -> Result<Vec<RenderedSource>> {
    let live = app.live.as_ref().context("the Application is not in the cluster")?;
    render_application(world, live, &live.status().compared().owned_names())
}
