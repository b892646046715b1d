//! Selects the objects that `map` shows.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};
use tenure_model::estate::{Estate, Object, Owner, OwnerId, ReleaseClaim, Role};
use tenure_model::terraform::{Resource, Root};
use tenure_model::{System, kinds};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Filters")]
pub(crate) struct Filter {
    /// Only this namespace; may be repeated
    #[arg(short, long = "namespace", value_name = "NAMESPACE")]
    namespaces: Vec<String>,

    /// Only this kind, as kubectl names it; may be repeated
    #[arg(long = "kind", value_name = "KIND", value_delimiter = ',')]
    kinds: Vec<String>,

    /// Only what this system (terraform, helm, argocd, ...) or owner holds; may be repeated
    #[arg(long = "owner", value_name = "OWNER")]
    owners: Vec<String>,

    /// Only objects with more than one owner
    #[arg(long)]
    contested: bool,

    /// Only objects with no owner
    #[arg(long)]
    unowned: bool,

    /// Also list what Kubernetes and controllers make, and Terraform's other resources
    #[arg(long)]
    all: bool,
}

pub(crate) struct OwnershipMap<'e> {
    pub(crate) estate: &'e Estate,
    pub(crate) entries: Vec<Entry<'e>>,
    /// Releases that claim no object here, or not all of theirs.
    pub(crate) unrendered: Vec<&'e ReleaseClaim>,
    /// Terraform resources that hold nothing in a cluster.
    pub(crate) other_resources: Vec<(&'e Root, &'e Resource)>,
    /// Whether to list what is otherwise only counted.
    pub(crate) detailed: bool,
}

pub(crate) struct Entry<'e> {
    pub(crate) object: &'e Object,
    pub(crate) owners: Vec<OwnerId>,
}

impl<'e> OwnershipMap<'e> {
    pub(crate) fn new(estate: &'e Estate, filter: &Filter) -> Result<Self> {
        let kinds =
            filter.kinds.iter().map(|name| kind_named(estate, name)).collect::<Result<Vec<_>>>()?;
        let owners: HashSet<OwnerId> = owners_named(estate, &filter.owners)?;
        filter.namespaces.iter().try_for_each(|name| require_namespace(estate, name))?;
        let in_namespace = |namespace: &String| {
            filter.namespaces.is_empty() || filter.namespaces.contains(namespace)
        };
        let by_owner = |owner: &OwnerId| filter.owners.is_empty() || owners.contains(owner);
        let by_count = filter.contested || filter.unowned;

        let objects = estate.objects.iter().filter(|object| {
            in_namespace(&object.id.namespace)
                && (kinds.is_empty() || kinds.contains(&object.id.kind))
        });
        let mut entries: Vec<Entry<'_>> =
            objects.map(|object| Entry { object, owners: estate.owners_of(object) }).collect();
        entries.retain(|Entry { owners, .. }| {
            let count_fits =
                (filter.contested && owners.len() > 1) || (filter.unowned && owners.is_empty());
            (!by_count || count_fits) && (filter.owners.is_empty() || owners.iter().any(by_owner))
        });

        let open = estate.conflicts.iter().filter(|conflict| conflict.settlement.is_none());
        let contested: HashSet<usize> =
            open.flat_map(|conflict| conflict.releases.clone()).collect();
        let unrendered = estate.releases.iter().enumerate().filter(|(index, release)| {
            let count_fits = !by_count || (filter.contested && contested.contains(index));
            !release.complete
                && count_fits
                && kinds.is_empty()
                && in_namespace(&release.namespace)
                && by_owner(&release.owner)
        });
        let whole_estate = filter.namespaces.is_empty() && kinds.is_empty() && !by_count;
        let wants_terraform =
            filter.owners.is_empty() || filter.owners.iter().any(|o| o == "terraform");
        let resources =
            estate.roots.iter().flat_map(|root| root.resources.iter().map(move |r| (root, r)));
        let other_resources = resources.filter(|(_, r)| {
            whole_estate
                && wants_terraform
                && !r.is_data
                && !tenure_terraform::is_family(&r.type_name)
                && r.declared.is_empty()
                && r.recorded.is_empty()
        });
        Ok(Self {
            estate,
            entries,
            unrendered: unrendered.map(|(_, release)| release).collect(),
            other_resources: other_resources.collect(),
            detailed: filter.all || !kinds.is_empty() || !filter.owners.is_empty(),
        })
    }

    /// How many objects have no owner, exactly one, and more.
    pub(crate) fn tally(&self) -> [usize; 3] {
        let mut tally = [0; 3];
        self.entries.iter().for_each(|entry| tally[entry.owners.len().min(2)] += 1);
        tally
    }
}

/// A mistyped namespace must not pass for one in which all is well.
pub(crate) fn require_namespace(estate: &Estate, name: &str) -> Result<()> {
    let is_there = |Object { id, .. }: &Object| {
        id.namespace == name || (id.is("", "Namespace") && id.name == name)
    };
    let may_exist = !estate.blind_spots.is_empty()
        || estate.objects.iter().any(is_there)
        || estate.releases.iter().any(|release| release.namespace == name)
        || estate.apps.iter().any(|app| app.spec.namespace() == name);
    ensure!(may_exist, "-n {name}: there is no such namespace in what was read");
    Ok(())
}

/// The kind that a user's spelling means.
fn kind_named(estate: &Estate, name: &str) -> Result<String> {
    let word = name.split('.').next().unwrap_or_default().to_lowercase();
    let mut served = estate.live.iter().flat_map(|live| &live.kinds);
    let served = served.find(|k| {
        k.plural == word || k.kind.to_lowercase() == word || k.short_names.contains(&word)
    });
    let mut claimed =
        estate.objects.chunk_by(|a, b| a.id.kind == b.id.kind).map(|run| &*run[0].id.kind);
    let found = served.map(|kind| &*kind.kind).or(kinds::by_short_name(&word)).or_else(|| {
        claimed.find(|kind| {
            let kind = kind.to_lowercase();
            [
                kind.clone(),
                format!("{kind}s"),
                format!("{kind}es"),
                format!("{}ies", kind.trim_end_matches('y')),
            ]
            .contains(&word)
        })
    });
    match found {
        Some(kind) => Ok(kind.to_owned()),
        None => bail!("--kind {name}: there is no such kind in what was read"),
    }
}

fn owners_named(estate: &Estate, names: &[String]) -> Result<HashSet<OwnerId>> {
    let mut found = HashSet::new();
    for name in names {
        let system: Option<System> = serde_json::from_value(name.as_str().into()).ok();
        let is_called = |owner: &Owner, name: &str| {
            owner.name == name || owner.name.rsplit_once('/').is_some_and(|(_, own)| own == name)
        };
        let matching = estate.owners.iter().enumerate().filter(|(_, owner)| {
            let typed = match owner.role {
                Role::Application(_) => name.strip_prefix("app/"),
                Role::Release => name.strip_prefix("release/"),
                _ => None,
            };
            Some(owner.system) == system
                || is_called(owner, name)
                || typed.is_some_and(|name| is_called(owner, name))
        });
        let matching: Vec<OwnerId> = matching.map(|(index, _)| OwnerId(index)).collect();
        if matching.is_empty() && system.is_none() {
            bail!(
                "--owner {name}: no system, Terraform address, Application or release has that name"
            );
        }
        found.extend(matching);
    }
    Ok(found)
}
