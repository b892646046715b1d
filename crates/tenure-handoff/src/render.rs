//! What the new owner would write, rendered afresh for this cluster.

use anyhow::Result;
use serde_json::{Value, json};
use tenure_cluster::Target;
use tenure_estate::Reader;
use tenure_git::WorkTree;
use tenure_manifest::DryRun;
use tenure_model::argocd::{Application, RenderedSource};
use tenure_model::helm::{ChartInstall, Rendering};
use tenure_model::{FieldPath, Json, Manifest, ObjectId};

use crate::world::World;

/// All that an owner renders.
#[derive(Default)]
pub(crate) struct Desired {
    /// Hooks included.
    pub(crate) manifests: Vec<Manifest>,
    pub(crate) unstable: Vec<(ObjectId, FieldPath)>,
    /// The CRDs that come with a chart without being part of its release.
    pub(crate) bundled: Vec<ObjectId>,
    /// The charts that Terraform is to install, each with the objects that it gave here.
    pub(crate) installs: Vec<(ChartInstall, Vec<ObjectId>)>,
}

impl Desired {
    pub(crate) fn of<'r>(renderings: impl IntoIterator<Item = &'r Rendering>) -> Self {
        let mut desired = Self::default();
        renderings.into_iter().for_each(|rendering| desired.add(rendering));
        desired
    }

    pub(crate) fn add_chart(&mut self, world: &World<'_>, install: &ChartInstall) -> Result<()> {
        let rendering = render_chart(world, &world.fresh_reader()?, install)?;
        self.add(&rendering);
        let ids = rendering.manifests.into_iter().map(|manifest| manifest.id);
        self.installs.push((install.clone(), ids.collect()));
        Ok(())
    }

    fn add(&mut self, rendering: &Rendering) {
        self.manifests.extend(rendering.manifests.iter().cloned());
        self.unstable.extend(rendering.unstable.iter().cloned());
        self.bundled.extend(rendering.from_crds_directory.iter().cloned());
    }

    pub(crate) fn get(&self, id: &ObjectId) -> Option<&Manifest> {
        self.manifests.iter().find(|manifest| manifest.id == *id)
    }
}

/// From the working tree, or from one revision for each source.
pub(crate) fn render_application(
    world: &World<'_>,
    app: &Application,
    revisions: &[String],
) -> Result<Vec<RenderedSource>> {
    let reader = world.fresh_reader()?;
    let mut specs: Vec<Value> = app.sources().into_iter().cloned().collect();
    for (spec, revision) in specs.iter_mut().zip(revisions).filter(|(it, _)| it.is_object()) {
        let checkout = reader.repositories.working_tree_of(spec["repoURL"].text(), "");
        checkout.and_then(WorkTree::around).inspect(|git| git.seek(revision));
        spec["targetRevision"] = json!(revision);
    }
    let app = Application { generated_by: None, ..app.with_sources(&specs) };
    let (settings, capabilities) = (world.settings_of(&app)?, world.cluster.capabilities()?);
    let mut sources = reader.render(&app, &settings, Some(&capabilities));
    for source in &mut sources {
        if let Some(assumption) = &source.assumption {
            refuse!(
                "what Application {} deploys is known only if {assumption}", app.name();
                "name its repository's checkout with --repo URL=DIR"
            );
        }
        settle(world, &mut source.rendering)?;
    }
    Ok(sources)
}

pub(crate) fn render_chart(
    world: &World<'_>,
    reader: &Reader,
    install: &ChartInstall,
) -> Result<Rendering> {
    let install = ChartInstall {
        kube_version: Some(world.cluster.server_version()?),
        api_versions: world.cluster.api_versions().map(str::to_owned).collect(),
        ..install.clone()
    };
    let mut rendering = reader.renderer.helm(&install, reader.repositories.sandbox());
    settle(world, &mut rendering)?;
    Ok(rendering)
}

/// `desired`, with each chart as Helm's own dry run in the cluster gives it.
pub(crate) fn in_cluster(
    world: &World<'_>,
    desired: &Desired,
    is_later_upgrade: bool,
) -> Result<Desired> {
    let (reader, Target { kubeconfig, context }) =
        (world.fresh_reader()?, world.cluster.target().clone());
    let dry_run = DryRun { kubeconfig, context, is_later_upgrade };
    let is_templated = |id: &ObjectId| {
        !desired.bundled.contains(id) && desired.installs.iter().any(|(_, ids)| ids.contains(id))
    };
    let others = desired.manifests.iter().filter(|it| !is_templated(&it.id));
    let (manifests, bundled) = (others.cloned().collect(), desired.bundled.clone());
    let mut real = Desired { manifests, bundled, ..Desired::default() };
    for (install, _) in &desired.installs {
        let mut rendering =
            reader.renderer.helm_in_cluster(install, reader.repositories.sandbox(), &dry_run);
        if let Some(spot) = rendering.blind_spots.first() {
            refuse!(
                "Helm's dry run of {} in the cluster gave no answer, so nothing can be proved: {}", spot.what, spot.why;
                "`helm upgrade --install --dry-run=server --take-ownership` has to work here, which takes Helm 3.17 or later"
            );
        }
        settle(world, &mut rendering)?;
        real.add(&rendering);
    }
    Ok(real)
}

/// Refuses a partial render, and lets the cluster say which custom kinds have no namespace.
fn settle(world: &World<'_>, rendering: &mut Rendering) -> Result<()> {
    if let Some(spot) = rendering.blind_spots.first() {
        refuse!("{} cannot be rendered, so nothing can be proved: {}", spot.what, spot.why; "{}", spot.help);
    }
    if let Some((manifest, assumption)) = rendering.conditional.first() {
        refuse!("{} is rendered only if {assumption}", manifest.id; "give the missing values with --var or --var-file");
    }
    let ids = rendering.manifests.iter_mut().map(|manifest| &mut manifest.id);
    for id in ids.chain(rendering.unstable.iter_mut().map(|(id, _)| id)) {
        if world.cluster.kinds().iter().any(|it| !it.namespaced && id.is(&it.group, &it.kind)) {
            id.namespace.clear();
        }
    }
    Ok(())
}
