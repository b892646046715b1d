//! Fights over fields that an owner does not spell out, and yet writes back.

use tenure_model::argocd::RESPECT_IGNORE_DIFFERENCES;
use tenure_model::estate::{App, ClusterId, Estate, OwnerId};
use tenure_model::terraform::{Code, ModuleSource, Root};
use tenure_model::{FieldPath, Finding, Json, Manifest, Severity, System};

use super::controllers::{IMAGE_UPDATER_FIELDS, WEBHOOKS, is_updated_in_place};
use super::declared::{code_of, place, written};
use super::treatment::Ignores;
use crate::argocd::apps::{Cause, merged, rendered};
use crate::boundary::causes::{cause, declarers, distinct, group_by, named};
use crate::boundary::frozen_by;

/// Where `argocd_application` keeps what Image Updater writes.
const OVERRIDES: [&str; 2] =
    ["/spec/0/source/0/helm/0/parameter", "/spec/0/source/0/kustomize/0/images"];
const ENFORCER_OFF: &str = "admissions.enforcer/disabled";
/// A key of the expressions that AKS adds to a webhook's namespace selector.
const ENFORCED_KEY: &str = "kubernetes.azure.com/managedby";

/// The provider takes the whole spec for its own, so it also removes what it never set.
pub(super) fn updated_images(estate: &Estate) -> Vec<Finding> {
    let is_exposed = |code: &Code, manifest: &Manifest| {
        let is_ignored = |argument: &str| {
            code.ignore_changes.iter().any(|entry| FieldPath::parse(argument).starts_with(entry))
        };
        is_updated_in_place(&manifest.body)
            && IMAGE_UPDATER_FIELDS.iter().all(|field| manifest.body.pointer(field).is_none())
            && !OVERRIDES.into_iter().any(is_ignored)
    };
    let applications = estate.of_kind(tenure_model::argocd::GROUP, "Application").iter();
    let claims = applications.flat_map(|object| object.claims.iter().map(move |it| (object, it)));
    let exposed = claims.filter(|(_, claim)| {
        code_of(estate, claim.owner).zip(written(estate, claim)).is_some_and(
            |((resource, code), manifest)| {
                resource.type_name == "argocd_application" && is_exposed(code, manifest)
            },
        )
    });
    let groups = group_by(exposed, |(_, claim)| cause(estate, claim.owner));
    let findings = groups.iter().map(|group| {
        let (first, owners) = (group[0].1, || group.iter().map(|(_, claim)| claim.owner));
        let message = format!(
            "{} removes the image that Argo CD Image Updater writes into {}",
            declarers(estate, owners()),
            named(group.iter().map(|(object, _)| &object.id)),
        );
        let annotations = place(estate, first, &FieldPath::parse("/metadata/annotations"));
        Finding::new(Severity::Warning, message).case("image")
            .label(annotations, "asks for updates in the Application itself")
            .objects(group.iter().map(|(object, _)| *object))
            .owners(owners())
            .assuming(["Argo CD Image Updater runs on that cluster"])
            .assuming(&first.condition)
            .note("each apply deploys the old image, until the next update")
            .help("set write-back-method to git, or add spec[0].source[0].helm[0].parameter (or .kustomize[0].images) to ignore_changes; the whole block would freeze its other settings")
    });
    findings.collect()
}

/// Webhooks that are not live yet; for the others, field managers show the fight.
pub(super) fn enforced_webhooks(estate: &Estate, ignores: &Ignores<'_>) -> Vec<Finding> {
    let on_aks = distinct(aks_clusters(estate));
    let apps = estate.apps.iter().filter(|app| on_aks.contains(&app.cluster));
    merged(apps.filter_map(|app| Some((Cause::of(app), app, enforced(estate, ignores, app)?))))
}

fn aks_clusters(estate: &Estate) -> impl Iterator<Item = ClusterId> {
    let is_aks = |root: &Root| {
        let mut modules = root.code.iter().flat_map(|code| &code.unread_modules);
        root.resources.iter().any(|resource| resource.type_name == "azurerm_kubernetes_cluster")
            || modules.any(|module| {
                let source = ModuleSource::parse(module.attributes["source"].text());
                module.creates_cluster() && source.package.starts_with("azure/")
            })
    };
    let roots = distinct(estate.roots.iter().filter(|it| is_aks(it)).map(|it| &it.path));
    let is_theirs = move |owner: OwnerId| {
        estate.resource(owner).is_some_and(|(root, _)| roots.contains(&root.path))
    };
    let releases = estate.releases.iter().map(|release| (release.owner, release.cluster));
    let objects = estate.claims().map(|(object, claim)| (claim.owner, object.cluster));
    releases.chain(objects).filter(move |(owner, _)| is_theirs(*owner)).map(|(_, cluster)| cluster)
}

fn enforced(estate: &Estate, ignores: &Ignores<'_>, app: &App) -> Option<Finding> {
    let edited = rendered(estate, app).filter_map(|(object, claim, manifest)| {
        let metadata = &manifest.body["metadata"];
        let is_exposed = WEBHOOKS.iter().any(|(group, kind)| object.id.is(group, kind))
            && object.live.is_none()
            && ["annotations", "labels"].iter().all(|map| metadata[map][ENFORCER_OFF] != "true")
            && !ignores.all(app.owner).any(|rule| rule.matches(&object.id));
        is_exposed.then_some(())?;
        // Only a list that Git gives is compared; one that AKS alone fills is no difference.
        let index = manifest.body["webhooks"].items().iter().position(|webhook| {
            let expressions = webhook["namespaceSelector"]["matchExpressions"].items();
            !expressions.is_empty() && expressions.iter().all(|it| it["key"] != ENFORCED_KEY)
        })?;
        Some((object, claim, FieldPath::parse(&format!("/webhooks/{index}/namespaceSelector"))))
    });
    let edited: Vec<_> = edited.collect();
    let (object, claim, path) = edited.first()?;
    let added = path.key("matchExpressions").index(0);
    let frozen = frozen_by(System::ArgoCd, &object.id, &claim.manifest()?.body, &added);
    let exempt =
        format!("annotate it {ENFORCER_OFF}: \"true\", which lets it see AKS's own namespaces");
    let help = match frozen.filter(|_| app.spec.respects_ignore_rules()) {
        Some(frozen) => format!(
            "{exempt}; under {RESPECT_IGNORE_DIFFERENCES} an ignore rule would freeze {frozen}"
        ),
        None => format!("ignore the added expressions with jqPathExpressions, or {exempt}"),
    };
    let message = format!(
        "{} sets the namespaceSelector of {}, which AKS's admissions enforcer extends",
        declarers(estate, [app.owner]),
        named(edited.iter().map(|(object, ..)| &object.id)),
    );
    let finding = Finding::new(Severity::Warning, message)
        .case("namespaceSelector")
        .label(place(estate, claim, path), "set here")
        .objects(edited.iter().map(|(object, ..)| *object))
        .owners([app.owner])
        .assuming(["it deploys to the AKS cluster of the Terraform code"])
        .assuming(&claim.condition)
        .note("the Application is never Synced, and self-heal syncs without end")
        .help(help);
    Some(finding)
}
