//! Has Terraform spare what the Application would not have deleted.
//!
//! An upgrade reads `helm.sh/resource-policy` from the live object, but an uninstall reads it from
//! the chart's own manifest. Where that lacks it, only `prevent_destroy` holds a destroy back.

use serde_json::json;
use tenure_actions::harm::marks::{NO_DELETE, NO_PRUNE};
use tenure_actions::{MANAGER, Step};
use tenure_model::ObjectId;
use tenure_model::helm::RESOURCE_POLICY;

use crate::moves::Move;
use crate::objects;
use crate::render::Desired;

/// Whether one of these objects, which one resource holds, calls for `prevent_destroy` on it.
pub(super) fn needs_prevent_destroy<'i>(
    moving: &Move<'_>,
    desired: &Desired,
    ids: impl IntoIterator<Item = &'i ObjectId>,
) -> bool {
    ids.into_iter().any(|id| {
        moving.protections_of(id).contains(&NO_DELETE)
            && !desired.bundled.contains(id)
            && !is_kept_by_chart(desired, id)
    })
}

pub(super) fn step<'m>(moving: &'m Move<'m>, desired: &Desired) -> Option<Step<'m>> {
    let mut ids = moving.ids();
    ids.retain(|id| {
        moving.protections_of(id).contains(&NO_PRUNE)
            && is_in_chart(desired, id)
            && !desired.bundled.contains(id)
            && !is_kept_by_chart(desired, id)
    });
    let details: Vec<_> = ids.iter().map(ObjectId::to_string).collect();
    let cluster = &moving.world.cluster;
    let unmarked = move || {
        let mut objects = objects::fetch(cluster, &ids)?;
        objects.retain(|object| object.annotation(RESOURCE_POLICY) != Some("keep"));
        anyhow::Ok(objects)
    };
    let (seen, patch) =
        (unmarked.clone(), json!({"metadata": {"annotations": {RESOURCE_POLICY: "keep"}}}));
    let mark = move || {
        unmarked()?
            .iter()
            .try_for_each(|it| Ok(cluster.writer(MANAGER).merge_patch(&it.id, &patch).map(drop)?))
    };
    let description =
        format!("Protect what Argo CD would not have pruned, with {RESOURCE_POLICY}: keep");
    (!details.is_empty())
        .then(|| Step::new(description, move || Ok(seen()?.is_empty()), mark).details(details))
}

fn is_in_chart(desired: &Desired, id: &ObjectId) -> bool {
    desired.installs.iter().any(|(_, ids)| ids.contains(id))
}

fn is_kept_by_chart(desired: &Desired, id: &ObjectId) -> bool {
    is_in_chart(desired, id)
        && desired.get(id).is_some_and(|it| it.annotation(RESOURCE_POLICY) == Some("keep"))
}
