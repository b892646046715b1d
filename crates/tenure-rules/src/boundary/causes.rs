//! Gathers what shares a cause into one finding.

use std::collections::{BTreeMap, BTreeSet};

use tenure_model::estate::{Estate, Object, OwnerId};
use tenure_model::words;

pub(super) use crate::argocd::apps::cause;

/// How many things a message names before it counts the rest.
pub(super) const MOST_NAMED: usize = 3;

fn generating_set(estate: &Estate, owner: OwnerId) -> Option<OwnerId> {
    estate.app(owner).filter(|app| app.spec.generated_by.is_some())?.parent
}

/// Groups, none of them empty, in the order of their keys.
pub(super) fn group_by<T, K: Ord>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> Vec<Vec<T>> {
    let mut groups: BTreeMap<K, Vec<T>> = BTreeMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups.into_values().collect()
}

pub(super) fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeSet<T> {
    items.into_iter().collect()
}

/// `a, b and 7 more`, each once.
pub(super) fn named(items: impl IntoIterator<Item = impl ToString>) -> String {
    words::list(distinct(items.into_iter().map(|item| item.to_string())), MOST_NAMED)
}

pub(super) fn distinct_objects<'e>(
    objects: impl IntoIterator<Item = &'e Object>,
) -> Vec<&'e Object> {
    let by_id = objects.into_iter().map(|object| ((&object.id, object.cluster), object));
    by_id.collect::<BTreeMap<_, _>>().into_values().collect()
}

/// The subject of a sentence about an owner's declaration: its ApplicationSet, if it has one.
pub(super) fn declarer(estate: &Estate, owner: OwnerId) -> String {
    estate.owner(generating_set(estate, owner).unwrap_or(owner)).to_string()
}

/// The same for owners that share a chart template or a Terraform block: `web, like 2 others,`.
pub(super) fn declarers(estate: &Estate, owners: impl IntoIterator<Item = OwnerId>) -> String {
    let owners = owners.into_iter().map(|owner| generating_set(estate, owner).unwrap_or(owner));
    let owners = distinct(owners);
    let first = owners.first().map(|&owner| estate.owner(owner).to_string()).unwrap_or_default();
    match owners.len() {
        0 | 1 => first,
        all => format!("{first}, like {},", words::count(all - 1, "other")),
    }
}
