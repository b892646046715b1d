//! The `resource` and `import` blocks with which Terraform takes over.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::Value;
use tenure_actions::Edits;
use tenure_git::WorkTree;
use tenure_manifest::yaml;
use tenure_model::argocd::{RenderedSource, is_hook};
use tenure_model::config::handoff::Handoff;
use tenure_model::estate::App;
use tenure_model::helm::{ChartInstall, ChartSource};
use tenure_model::terraform::{Declaration, Resource, Root};
use tenure_model::{Json, Manifest, ObjectId, repo_url};

use super::protection::needs_prevent_destroy;
use crate::application::Leaving;
use crate::chart::chart_of;
use crate::files::{self, shown};
use crate::hcl::{self, Address, quoted};
use crate::job::{Job, Stage};
use crate::proof::{self, Desired};
use crate::survey::protections::is_undestroyable;
use crate::world::World;

const PREVENT_DESTROY: &str = "prevent_destroy = true";
const RELEASE: &str = "helm_release";

/// The file for the blocks of a subject with this name.
pub(crate) fn file_for(root: &Root, name: &str) -> PathBuf {
    root.path.join(format!("{}.tf", label(name)))
}

fn label(name: &str) -> String {
    let label = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if label.starts_with(|c: char| c.is_ascii_digit()) { format!("_{label}") } else { label }
}

fn subject_name(entry: &Handoff) -> &str {
    entry.subject.rsplit('/').next().unwrap_or_default()
}

fn manifest_address(entry: &Handoff, id: &ObjectId) -> String {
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
fn sole_chart(sources: &[RenderedSource]) -> Option<&ChartInstall> {
    let mut deploying =
        sources.iter().filter(|it| it.install.is_some() || !it.rendering.manifests.is_empty());
    deploying.next()?.install.as_ref().filter(|_| deploying.next().is_none())
}

fn rendered(world: &World<'_>, app: &App) -> Result<Vec<RenderedSource>> {
    let live = app.live.as_ref().context("the Application is not in the cluster")?;
    proof::render_application(world, live, &live.status().compared().owned_names())
}

/// The root's resources that claim the subject already, or else the addresses of new ones.
pub(crate) fn choose_addresses(world: &World<'_>, entry: &mut Handoff) -> Result<()> {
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

/// The edits that are still to be made, and what Terraform would write after them.
pub(super) fn draft(job: &Job<'_>, leaving: Option<&Leaving<'_>>) -> Result<(Edits, Desired)> {
    let mut edits = job.edits(Stage::Move);
    let declared: Vec<_> = job.resources().filter(|resource| resource.code.is_some()).collect();
    let (blocks, desired) = match declared.is_empty() {
        true if job.entry.creates => write_new(job, leaving.map(|it| it.app), &mut edits)?,
        true => {
            refuse!("the code no longer has {}", job.entry.addresses.join(", "); "restore it, or add --abort")
        }
        false => adopt_with(job, &declared, &mut edits)?,
    };
    if !blocks.is_empty() {
        hcl::readmit(&mut edits, &job.root()?.path, &job.entry.addresses)?;
        hcl::append(
            &mut edits,
            &file_for(job.root()?, subject_name(&job.entry)),
            &blocks.join("\n\n"),
        )?;
    }
    if let Some((leaving, file)) = leaving.and_then(|it| Some((it, it.file.as_ref()?))) {
        files::take_out(&mut edits, file, &leaving.app.spec.manifest.id)?;
    }
    if !edits.is_empty() || job.is_new {
        job.record(&mut edits, None)?;
    }
    Ok((edits, desired))
}

/// What resources that are written already need in order to take over and not create.
fn adopt_with(
    job: &Job<'_>,
    resources: &[&Resource],
    edits: &mut Edits,
) -> Result<(Vec<String>, Desired)> {
    let root = job.root()?;
    let files = hcl::files_in(edits, &root.path)?;
    let imports = files
        .iter()
        .flat_map(|file| file.body.blocks("import"))
        .filter_map(|it| it.body.attribute("to"));
    let imported: Vec<_> =
        imports.filter_map(|to| Address::parse(to.source.slice(&to.expr.span))).collect();
    let (mut blocks, mut desired) = (Vec::new(), Desired::default());
    for resource in resources {
        let address = Address::parse(&resource.address).context("an address cannot be read")?;
        let needs_import = resource.state.is_none() && !imported.contains(&address);
        let others = desired.manifests.len();
        let dir = hcl::module_dir(&root.path, &address.0[..address.0.len() - 1]);
        let dir = |argument| {
            dir.as_ref().with_context(|| {
                format!("{address} needs {argument}, and its module is not a local one")
            })
        };
        let block = address.last().without_key();
        for declaration in &resource.declared {
            match declaration {
                Declaration::Release { install, .. } => {
                    desired.add_chart(job.world, install)?;
                    let takes = resource
                        .code
                        .as_ref()
                        .is_some_and(|it| !it.attributes["take_ownership"].is_null());
                    if needs_import && job.entry.source_app().is_none() {
                        blocks.push(hcl::import(
                            &resource.address,
                            &format!("{}/{}", install.namespace, install.release),
                        ));
                    } else if needs_import && !takes {
                        let argument = "take_ownership = true";
                        hcl::add_argument(edits, dir(argument)?, &block, argument)?;
                    }
                }
                Declaration::Object { manifest, .. } => {
                    desired.manifests.push(manifest.clone());
                    blocks.extend(needs_import.then(|| {
                        hcl::import(&resource.address, &import_id(&resource.type_name, manifest))
                    }));
                }
                _ => {}
            }
        }
        let own = desired.manifests[others..].iter().map(|manifest| &manifest.id);
        if !is_undestroyable(resource) && needs_prevent_destroy(job, &desired, own) {
            hcl::add_to_lifecycle(edits, dir(PREVENT_DESTROY)?, &block, PREVENT_DESTROY)?;
        }
    }
    Ok((blocks, desired))
}

fn import_id(type_name: &str, manifest: &Manifest) -> String {
    let (version, ObjectId { kind, namespace, name, .. }) =
        (manifest.body["apiVersion"].text(), &manifest.id);
    let within = |text: String| if namespace.is_empty() { String::new() } else { text };
    match type_name {
        "kubernetes_manifest" => format!(
            "apiVersion={version},kind={kind},{}name={name}",
            within(format!("namespace={namespace},"))
        ),
        "kubectl_manifest" => {
            format!("{version}//{kind}//{name}{}", within(format!("//{namespace}")))
        }
        _ => manifest.id.qualified_name(),
    }
}

fn write_new(
    job: &Job<'_>,
    app: Option<&App>,
    edits: &mut Edits,
) -> Result<(Vec<String>, Desired)> {
    let (world, root) = (job.world, job.root()?);
    let address = job.entry.addresses.first().context("the entry has no address")?;
    let mut desired = Desired::default();
    let Some(app) = app else {
        let release = job.releases().next().context("the subject is gone")?;
        let install = chart_of(job, release)?;
        let import = hcl::import(address, &format!("{}/{}", release.namespace, release.name));
        desired.add_chart(world, &install)?;
        return Ok((vec![release_block(root, address, &install, &[])?, import], desired));
    };
    let sources = rendered(world, app)?;
    // What the root's own repository holds in the open is not newly written there.
    let in_same_checkout =
        |path: &std::path::Path| WorkTree::around(path) == WorkTree::around(&root.path);
    let is_in_git = app.declared
        && app.spec.manifest.location.as_ref().is_some_and(|it| in_same_checkout(&it.file))
        && app.live.as_ref().is_some_and(|live| live.sources() == app.spec.sources())
        && sources.len() == 1
        && sources[0].directory.as_deref().is_none_or(in_same_checkout);
    if is_in_git && (sole_chart(&sources).is_some() || sources[0].install.is_none()) {
        edits.mark_as_copied(&file_for(root, subject_name(&job.entry)))?;
    }
    let guarded = |block: String, desired: &Desired, ids: &[ObjectId]| match needs_prevent_destroy(
        job, desired, ids,
    ) {
        true => hcl::with_lifecycle(&block, PREVENT_DESTROY),
        false => block,
    };
    if sole_chart(&sources).is_some() {
        // A chart at a revision is a temporary copy; the code has to name the checkout's.
        let source = sources.iter().find(|it| it.install.is_some()).context("it has no chart")?;
        let mut install = source.install.clone().unwrap_or_default();
        match (&mut install.chart, &source.directory) {
            (ChartSource::Local(dir), Some(shown)) => dir.clone_from(shown),
            (ChartSource::Remote { version, .. }, _) => {
                let compared = app
                    .live
                    .as_ref()
                    .map(|live| live.status().compared().owned_names())
                    .unwrap_or_default();
                *version = compared.get(source.index).cloned().unwrap_or_default();
            }
            _ => {}
        }
        if !is_in_git {
            proof::require_public_values(world, &install)?;
        }
        // An install that times out is tainted, and the next apply would uninstall it.
        let adopting = [("take_ownership", "true".to_owned()), ("wait", "false".to_owned())];
        desired.add_chart(world, &install)?;
        let block = release_block(root, address, &install, &adopting)?;
        return Ok((vec![guarded(block, &desired, &job.ids())], desired));
    }
    let mut desired = Desired::of(sources.iter().map(|source| &source.rendering));
    desired.manifests.retain(|manifest| !is_hook(manifest));
    let mut blocks = Vec::new();
    for manifest in job.ids().iter().filter_map(|id| desired.get(id)) {
        if !is_in_git || sources[0].install.is_some() {
            proof::require_public_object(&manifest.id, &manifest.body)?;
        }
        let address = manifest_address(&job.entry, &manifest.id);
        let block =
            hcl::block(&header(&address), &[("manifest", hcl::literal(&as_argument(manifest)))]);
        blocks.push(guarded(block, &desired, std::slice::from_ref(&manifest.id)));
        blocks.push(hcl::import(&address, &import_id("kubernetes_manifest", manifest)));
    }
    Ok((blocks, desired))
}

fn header(address: &str) -> String {
    let (type_name, name) = address.split_once('.').unwrap_or_default();
    format!("resource {} {}", quoted(type_name), quoted(name))
}

/// The provider demands a namespace where the kind has one, and refuses a status.
fn as_argument(manifest: &Manifest) -> Value {
    let mut body: Value = manifest
        .body
        .entries()
        .filter(|(key, _)| *key != "status")
        .map(|(key, it)| (key.as_str(), it.clone()))
        .collect();
    if let Some(metadata) = body["metadata"].as_object_mut() {
        metadata.retain(|key, value| key != "namespace" && !value.is_null());
        if !manifest.id.namespace.is_empty() {
            metadata.insert("namespace".into(), manifest.id.namespace.clone().into());
        }
    }
    body
}

/// With all the deployed values: Helm would reuse them for now, and drop them at the first `set`.
fn release_block(
    root: &Root,
    address: &str,
    install: &ChartInstall,
    more: &[(&str, String)],
) -> Result<String> {
    let mut arguments =
        vec![("name", quoted(&install.release)), ("namespace", quoted(&install.namespace))];
    match &install.chart {
        ChartSource::Remote { repository, name, version } => {
            let scheme = if repository.contains("://") { "" } else { "oci://" };
            let repository = format!("{scheme}{}", repo_url::without_credentials(repository));
            arguments.extend([
                ("repository", quoted(&repository)),
                ("chart", quoted(name)),
                ("version", quoted(version)),
            ]);
        }
        ChartSource::Local(dir) if WorkTree::around(dir) == WorkTree::around(&root.path) => {
            let path = pathdiff::diff_paths(dir, &root.path)
                .context("the chart has no path from the root")?;
            let path = quoted(&path.to_string_lossy().replace('\\', "/"));
            arguments.push(("chart", path.replacen('"', "\"${path.module}/", 1)));
        }
        _ => refuse!(
            "the chart of release {} is neither in a chart repository nor in the root's checkout", install.release;
            "write the helm_release yourself, and run this again"
        ),
    }
    arguments.extend(install.skip_crds.then(|| ("skip_crds", "true".to_owned())));
    arguments.extend(more.iter().cloned());
    let values = install.merged_values();
    if values.entries().next().is_some() {
        arguments.push(("values", hcl::heredoc(&yaml::to_string(&values))));
    }
    Ok(hcl::block(&header(address), &arguments))
}
