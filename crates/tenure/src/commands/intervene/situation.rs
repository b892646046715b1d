//! Reads one owner's drift.

use anyhow::{Result, bail};
use tenure_actions::resolve::Situation;
use tenure_cluster::{Cluster, Selection};
use tenure_estate::desired;
use tenure_model::estate::{Estate, OwnerId, Role};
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
    let qualified = subject.qualified();
    let in_namespace =
        |namespace: &str| subject.namespace.as_deref().is_none_or(|wanted| wanted == namespace);
    let releases = estate.releases.iter().filter(|release| {
        let named = subject
            .name
            .strip_prefix("release/")
            .is_some_and(|name| name == release.name || name == release.qualified_name());
        named
            && in_namespace(&release.namespace)
            && release.record.is_some()
            && estate.app(release.owner).is_none()
    });
    let releases: Vec<OwnerId> = releases.map(|release| release.owner).collect();
    let is_it = |id: &OwnerId| {
        let owner = estate.owner(*id);
        releases.contains(id)
            || match owner.role {
                Role::Application(_) => {
                    qualified == owner.name
                        || qualified == format!("{}/{}", owner.scope, owner.name)
                }
                Role::Resource { .. } => {
                    subject.name == owner.name
                        || subject.name == format!("{}:{}", owner.scope, owner.name)
                }
                _ => false,
            }
    };
    let spelling = |id: &OwnerId| {
        let owner = estate.owner(*id);
        match owner.role {
            Role::Application(_) => format!("{}/{}", owner.scope, owner.name),
            Role::Resource { .. } => format!("{}:{}", owner.scope, owner.name),
            _ => format!("release/{}", owner.name),
        }
    };
    match &desired::owners(estate).into_iter().filter(is_it).collect::<Vec<_>>()[..] {
        [owner] => Ok(*owner),
        [] => bail!(
            "found no live Application, release/NAME or Terraform resource with objects in a cluster that is called {qualified}"
        ),
        several => bail!(
            "{qualified} is ambiguous; name one of {}",
            words::list(several.iter().map(spelling), 5)
        ),
    }
}
