//! Objects that bear the mark of an Application that does not render them.

use std::collections::BTreeMap;

use tenure_model::argocd::{GROUP, Settings, TRACKING_ID, Tracking};
use tenure_model::estate::{App, Claim, ClusterId, Estate, Hold, Object, OwnerId, Role};
use tenure_model::live::LiveObject;
use tenure_model::{Finding, Json, Manifest, ObjectId, Severity, System, kinds, words};

use crate::argocd::apps::{is_kept_from_pruning, place};

/// The Applications that deploy to one cluster, by the name in their marks.
type Instances<'e> = BTreeMap<String, &'e App>;

pub(super) fn check(estate: &Estate) -> Vec<Finding> {
    let mut clusters: BTreeMap<ClusterId, (&Settings, Instances<'_>)> = BTreeMap::new();
    for app in &estate.apps {
        let (_, apps) = clusters.entry(app.cluster).or_insert((&app.settings, Instances::new()));
        apps.insert(app.spec.instance_name(&app.settings), app);
    }
    // By the Application that would prune them and by their real owner.
    let mut strays: BTreeMap<(OwnerId, Option<OwnerId>), Vec<&Object>> = BTreeMap::new();
    let mut orphans: BTreeMap<(String, OwnerId), Vec<&Object>> = BTreeMap::new();
    for object in &estate.objects {
        let Some((settings, apps)) = clusters.get(&object.cluster) else { continue };
        let keeper = keeper(estate, object);
        let marked = match estate.live_object(object) {
            Some(live) => listed_for_pruning(estate, object, live, keeper.is_some()),
            // Argo CD overwrites the marks of what it applies.
            None if object.claims.iter().any(|claim| estate.app(claim.owner).is_some()) => None,
            None => keeper.and_then(|claim| marked_in_code(object, claim, settings, apps)),
        };
        if let Some(app) = marked {
            strays.entry((app.owner, keeper.map(|claim| claim.owner))).or_default().push(object);
        } else if let Some(keeper) = keeper.filter(|claim| estate.app(claim.owner).is_none())
            && let Some(name) = vanished_application(estate, object, settings, apps)
        {
            orphans.entry((name, keeper.owner)).or_default().push(object);
        }
    }
    let strays = strays.into_iter().filter_map(|((app, keeper), objects)| {
        Some(stray(estate, estate.app(app)?, keeper, &objects))
    });
    let orphans =
        orphans.into_iter().map(|((name, keeper), it)| orphan(estate, &name, keeper, &it));
    strays.chain(orphans).collect()
}

/// The claim of whoever really keeps the object.
fn keeper<'e>(estate: &Estate, object: &'e Object) -> Option<&'e Claim> {
    object.claims.iter().find(|claim| {
        let owner = estate.owner(claim.owner);
        claim.hold == Hold::Whole
            && !claim.leaving
            && owner.handed_to.is_none()
            && !matches!(owner.role, Role::Marks | Role::Native)
    })
}

/// Pruning what an Application once applied and nobody else wants is its job.
fn listed_for_pruning<'e>(
    estate: &'e Estate,
    object: &Object,
    live: &LiveObject,
    has_keeper: bool,
) -> Option<&'e App> {
    let claim = object.claims.iter().find(|claim| claim.hold == Hold::Extraneous)?;
    let app = estate.app(claim.owner)?;
    let never_applied = !live.managers.is_empty()
        && live.managers.iter().all(|manager| manager.system() != System::ArgoCd);
    ((has_keeper || never_applied) && !is_kept_from_pruning(app, live)).then_some(app)
}

/// The Application whose mark the object will bear once its owner has created it.
fn marked_in_code<'e>(
    object: &Object,
    keeper: &Claim,
    settings: &Settings,
    apps: &Instances<'e>,
) -> Option<&'e App> {
    // Argo CD never prunes a CRD.
    let manifest = keeper.manifest().filter(|_| !kinds::is_crd(&object.id))?;
    let may_be_marked =
        settings.tracking == Tracking::Label || manifest.annotation(TRACKING_ID).is_some();
    let created = may_be_marked.then(|| as_created(&object.id, manifest))?;
    let app = *apps.get(&settings.tracked_by(&created)?)?;
    (app.fully_rendered() && !is_kept_from_pruning(app, &created)).then_some(app)
}

fn as_created(id: &ObjectId, manifest: &Manifest) -> LiveObject {
    let pairs = |field: &str| {
        let entries = manifest.body["metadata"][field].entries();
        entries.map(|(key, value)| (key.clone(), value.text().to_owned())).collect()
    };
    let (labels, annotations) = (pairs("labels"), pairs("annotations"));
    LiveObject { id: id.clone(), labels, annotations, ..LiveObject::default() }
}

/// The name in an annotation that no Application answers to any longer.
fn vanished_application(
    estate: &Estate,
    object: &Object,
    settings: &Settings,
    apps: &Instances<'_>,
) -> Option<String> {
    let name = settings.tracked_by(estate.live_object(object)?)?;
    let application = ObjectId::new(GROUP, "Application", "", "");
    let all_seen = estate.live_cluster(object.cluster)?.has_read_kind_of(&application);
    (settings.tracking != Tracking::Label && all_seen && !apps.contains_key(&name)).then_some(name)
}

fn stray(estate: &Estate, app: &App, keeper: Option<OwnerId>, objects: &[&Object]) -> Finding {
    let (name, what) = (app.spec.name(), words::list(objects.iter().map(|it| &it.id), 3));
    let whose = match keeper {
        Some(keeper) => format!("which {} owns", estate.owner(keeper)),
        None => "which it never deployed".to_owned(),
    };
    let help = match keeper.and_then(|keeper| estate.app(keeper)) {
        Some(heir) => format!("sync Application {} before {name} prunes", heir.spec.name()),
        None if app.settings.tracking == Tracking::Label => format!(
            "set application.resourceTrackingMethod to annotation in argocd-cm, or stop setting the label {}",
            app.settings.instance_label
        ),
        None => format!(
            "remove the annotation {TRACKING_ID}, from the object and from whatever writes it"
        ),
    };
    let condition = keeper.and_then(|keeper| objects[0].claim_of(keeper)?.condition.as_ref());
    Finding::new(Severity::Error, format!("Application {name} would prune {what}, {whose}"))
        .label(keeper.and_then(|it| estate.owner(it).location.clone()), "the real owner")
        .label(place(app, "/metadata/name"), "named by the tracking mark")
        .objects(objects.iter().copied())
        .owners(keeper.into_iter().chain([app.owner]))
        .assuming(condition.into_iter().chain(&app.condition))
        .assuming((!app.spec.prunes()).then_some("somebody syncs with pruning"))
        .note("Argo CD deletes whatever bears an Application's mark and is not in its source")
        .help(help)
}

fn orphan(estate: &Estate, name: &str, keeper: OwnerId, objects: &[&Object]) -> Finding {
    let (what, owner) = (words::list(objects.iter().map(|it| &it.id), 3), estate.owner(keeper));
    Finding::new(
        Severity::Note,
        format!("the mark of a former Application {name} is still on {what}"),
    )
    .label(owner.location.clone(), "the real owner")
    .objects(objects.iter().copied())
    .owners([keeper])
    .note(format!("a new Application of that name would prune what {owner} owns"))
    .help(format!("remove the annotation {TRACKING_ID}"))
}
