//! Objects that bear a new Application's mark and are not in its source. It would take them for
//! its own and prune them: what an earlier Application of that name left, or under label tracking
//! whatever has the release's `app.kubernetes.io/instance` label.

use anyhow::Result;
use serde_json::json;
use tenure_actions::harm::marks::{self, NO_DELETE, NO_PRUNE};
use tenure_actions::{MANAGER, Step};
use tenure_model::argocd::{Application, INSTALLATION_ID, TRACKING_ID, Tracking};
use tenure_model::estate::Role;
use tenure_model::live::LiveObject;
use tenure_model::{ObjectId, words};

use super::declare::NewApplication;
use crate::moves::Move;
use crate::objects::{self, Current};
use crate::render::Desired;
use crate::survey::claims;
use crate::table::Row;

const PROTECTIONS: &[&str] = &[NO_PRUNE, NO_DELETE];

pub(super) fn step<'m>(
    moving: &'m Move<'m>,
    target: &NewApplication,
    desired: &Desired,
) -> Result<Option<Step<'m>>> {
    let (world, settings, name) = (moving.world, &target.settings, target.app.name());
    let instance = target.app.instance_name(settings);
    let is_stray = |object: &&LiveObject| {
        let id = &object.id;
        settings.tracked_by(object).as_ref() == Some(&instance)
            // Argo CD takes a Service for the owner of its Endpoints.
            && object.owner_references.is_empty()
            && !id.is("", "Endpoints")
            && !object.deleting
            && !settings.excludes(&id.group, &id.kind)
            && desired.get(id).is_none()
    };
    let ids: Vec<_> = world.live.objects.iter().filter(is_stray).map(|it| it.id.clone()).collect();
    if !target.is_new || ids.is_empty() {
        return Ok(None);
    }
    let details: Vec<_> = ids.iter().map(ObjectId::to_string).collect();
    let by_label = settings.tracking == Tracking::Label;
    if by_label {
        require_unowned(moving, &ids, name)?;
    }
    let exposed = move || {
        let mut objects = objects::fetch(&world.cluster, &ids)?;
        objects.retain(|it| match by_label {
            true => !it.body.is_null() && !PROTECTIONS.iter().all(|one| marks::has(&it.body, one)),
            false => it
                .annotation(TRACKING_ID)
                .is_some_and(|mark| mark.starts_with(&format!("{instance}:"))),
        });
        anyhow::Ok(objects)
    };
    let disarm = move |object: &Current| match by_label {
        // Selectors may rely on the label, so it stays.
        true => marks::add_to_extra(&world.cluster, &object.id, MANAGER, PROTECTIONS),
        false => {
            let annotations = json!({TRACKING_ID: null, INSTALLATION_ID: null});
            let patch = json!({"metadata": {"uid": object.uid(), "annotations": annotations}});
            Ok(world.cluster.writer(MANAGER).merge_patch(&object.id, &patch).map(drop)?)
        }
    };
    let description = match by_label {
        true => format!(
            "Mark {} what has the label of Application {name} and is not in its source",
            PROTECTIONS.join(",")
        ),
        false => format!(
            "Take the mark of an earlier Application {name} off what the new one would prune"
        ),
    };
    let seen = exposed.clone();
    let step = Step::new(
        description,
        move || Ok(seen()?.is_empty()),
        move || exposed()?.iter().try_for_each(disarm),
    );
    Ok(Some(step.details(details)))
}

/// Another owner could take the protection off again, or make the object anew without it.
fn require_unowned(moving: &Move<'_>, ids: &[ObjectId], name: &str) -> Result<()> {
    let estate = &moving.world.estate;
    for id in ids {
        let owners = claims(moving.world, id).map(|claim| estate.owner(claim.owner));
        let others = owners.filter(|it| {
            !matches!(it.role, Role::Marks | Role::Native) && !moving.entry.covers(estate, it)
        });
        let others = words::list(others, 3);
        if !others.is_empty() {
            refuse!(
                "{id} of {others} has the label by which Application {name} would track and prune it";
                "choose another name with --to argocd:APP"
            );
        }
    }
    Ok(())
}

/// Argo CD's own word on what a sync with pruning would delete.
pub(super) fn verify(moving: &Move<'_>, app: &Application) -> Result<Row> {
    let extra = app.resources().into_iter().filter(|it| it.requires_pruning && !it.hook);
    let extra = objects::fetch(&moving.world.cluster, &extra.map(|it| it.id).collect::<Vec<_>>())?;
    let exposed = extra.iter().filter(|it| !it.body.is_null() && !marks::has(&it.body, NO_PRUNE));
    Ok(Row::of(
        "A prune would delete",
        "nothing",
        &format!("(mark {NO_PRUNE} what is to stay)"),
        exposed.map(|it| &it.id),
    ))
}
