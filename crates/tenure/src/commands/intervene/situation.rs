//! Reads one owner's drift.

use anyhow::{Result, bail};
use tenure_cluster::{Cluster, Selection};
use tenure_drift::desired;
use tenure_intervene::resolve::Situation;
use tenure_model::estate::{Estate, OwnerId};
use tenure_model::words;
use tenure_rules::drift;

use super::AppArgument;
use crate::commands::writing::open;
use crate::sources::{SourceFlags, read_all};

pub(super) fn read(
    sources: &SourceFlags,
    clusters: &[Cluster],
    subject: &AppArgument,
) -> Result<Situation> {
    let live = read_all(clusters, &Selection { bodies: drift::bodies_needed(), only: None })?;
    let mut reader = open(sources)?;
    let mut estate = reader.read(|| Ok(live.clone()))?;
    let mut owner = find(&estate, subject)?;
    if let Some((root, _)) =
        estate.resource(owner).filter(|(root, _)| !root.has_state && !root.has_plan)
    {
        reader.sources.states.push(root.path.clone());
        estate = reader.read(|| Ok(live))?;
        owner = find(&estate, subject)?;
    }
    Situation::of(owner, estate, reader, clusters)
}

fn find(estate: &Estate, subject: &AppArgument) -> Result<OwnerId> {
    let AppArgument { name, namespace } = subject;
    let mut named = estate.owners_named(&desired::owners(estate), name, namespace.as_deref());
    // What writes must not take a namesake from another namespace than the one given.
    named.retain(|&id| {
        estate
            .app(id)
            .is_none_or(|app| namespace.as_deref().is_none_or(|it| it == app.spec.namespace()))
    });
    let qualified = subject.qualified();
    match &named[..] {
        [owner] => Ok(*owner),
        [] => bail!(
            "found no live Application, release/NAME or Terraform resource with objects in a cluster that is called {qualified}"
        ),
        several => bail!(
            "{qualified} is ambiguous; name one of {}",
            words::list(several.iter().map(|&id| estate.full_name(id)), 5)
        ),
    }
}
