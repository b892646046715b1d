use std::collections::BTreeMap;
use std::fmt::Write;

use tenure_files::relative;
use tenure_model::System;
use tenure_model::estate::{ClusterId, Estate, OwnerId, ReleaseClaim, Role};
use tenure_model::words::{self, count};

use super::style::{ACCENT, BOLD, DIM, ERROR, WARNING, paint, plain};
use super::whereabouts;
use crate::report::map::{Entry, OwnershipMap};

/// What one owner holds on one cluster. Objects with no owner share a group.
#[derive(Default)]
struct Holdings<'m> {
    entries: Vec<&'m Entry<'m>>,
    releases: Vec<&'m ReleaseClaim>,
}

pub(crate) fn map(map: &OwnershipMap<'_>) -> String {
    let estate = map.estate;
    let mut clusters: BTreeMap<ClusterId, BTreeMap<Option<OwnerId>, Holdings<'_>>> =
        BTreeMap::new();
    for entry in &map.entries {
        let groups = clusters.entry(entry.object.cluster).or_default();
        let owners =
            entry.owners.iter().copied().map(Some).chain(entry.owners.is_empty().then_some(None));
        owners.for_each(|owner| groups.entry(owner).or_default().entries.push(entry));
    }
    for &release in &map.unrendered {
        let groups = clusters.entry(release.cluster).or_default();
        groups.entry(Some(release.owner)).or_default().releases.push(release);
    }

    let mut output = String::new();
    let several = clusters.len() > 1;
    for (cluster, groups) in clusters {
        if several {
            output +=
                &paint(BOLD.underline(), &format!("Cluster {}", estate.clusters.name(cluster)));
            output += "\n\n";
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(id, _)| {
            let owner = id.map(|id| estate.owner(id));
            (owner.is_none(), owner.map(|owner| (owner.system, &owner.scope, &owner.name)))
        });
        let mut counted: BTreeMap<System, usize> = BTreeMap::new();
        for (owner, holdings) in groups {
            match owner.map(|id| estate.owner(id).system) {
                Some(system @ (System::Kubernetes | System::Controller)) if !map.detailed => {
                    *counted.entry(system).or_default() += holdings.entries.len();
                }
                _ => output += &group(estate, owner, &holdings),
            }
        }
        for (system, objects) in counted {
            let maker = if system == System::Controller { "Controllers" } else { "Kubernetes" };
            let line = format!("{} (--all lists them)", count(objects, "object"));
            output += &format!("{}  {}\n\n", paint(BOLD, maker), paint(DIM, &line));
        }
    }
    output + &other_resources(map) + &super::blind_spots(estate) + &summary(map)
}

fn group(estate: &Estate, id: Option<OwnerId>, holdings: &Holdings<'_>) -> String {
    let mut output = id.map_or_else(|| paint(WARNING, "No owner"), |id| heading(estate, id)) + "\n";
    let width = holdings.entries.iter().map(|entry| entry.object.id.kind.len()).max().unwrap_or(0);
    for entry in &holdings.entries {
        let object = &entry.object.id;
        let _ =
            write!(output, "  {:width$}  {}", plain(&object.kind), plain(&object.qualified_name()));
        if entry.owners.len() > 1 {
            let others = entry.owners.iter().filter(|&&other| Some(other) != id);
            let others = words::list(others.map(|&other| estate.owner(other)), 3);
            output += &format!("  {}", paint(ERROR, &format!("also owned by {others}")));
        }
        if entry.object.live.is_none() && is_listed(estate, entry) {
            output += &format!("  {}", paint(DIM, "not in the cluster"));
        }
        output.push('\n');
    }
    for release in &holdings.releases {
        let line = format!("release {}", release.qualified_name());
        output += &format!("  {}  {}\n", plain(&line), paint(DIM, "its chart was not rendered"));
    }
    output + "\n"
}

/// Whether the object's cluster was asked for its kind, so that its absence means something.
fn is_listed(estate: &Estate, entry: &Entry<'_>) -> bool {
    let id = &entry.object.id;
    estate.live_cluster(entry.object.cluster).is_some_and(|live| {
        id.is_known() && !live.unread_kinds.iter().any(|(group, _)| *group == id.group)
    })
}

fn heading(estate: &Estate, id: OwnerId) -> String {
    let owner = estate.owner(id);
    let mut facts = vec![whereabouts(owner)];
    if owner.location.is_some() && matches!(owner.role, Role::Resource { .. }) {
        facts.push(format!("root {}", owner.scope));
    }
    let mut releases = estate.releases.iter().filter(|release| release.owner == id);
    if let Some(record) = releases.find_map(|release| estate.record(release)) {
        facts.push(format!("{} {}", record.chart, record.chart_version));
        facts.push(format!("revision {} {}", record.revision, record.status));
    }
    if let Some(live) = estate.app(id).and_then(|app| app.live.as_ref()) {
        let status =
            |part: &str| live.manifest.body["status"][part]["status"].as_str().map(str::to_owned);
        facts.extend(["sync", "health"].into_iter().filter_map(status));
    }
    facts.extend(owner.handed_to.map(|heir| format!("handed over to {}", estate.owner(heir))));
    facts.retain(|fact| !fact.is_empty());
    let name = match owner.role {
        Role::Release => format!("release {}", owner.name),
        Role::Marks | Role::Native => owner.name.clone(),
        _ => owner.to_string(),
    };
    let system = owner.system.to_string();
    format!("{} {}  {}", paint(ACCENT, &system), paint(BOLD, &name), paint(DIM, &facts.join(", ")))
}

fn other_resources(map: &OwnershipMap<'_>) -> String {
    let mut output = String::new();
    for run in map.other_resources.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let root = run[0].0;
        let environment =
            root.environment.as_ref().map_or(String::new(), |name| format!("@{name}"));
        let name = format!("root {}{environment}", relative(&root.path).display());
        let hint = if map.detailed { "" } else { " (--all lists them)" };
        let total = format!("{} outside Kubernetes{hint}", count(run.len(), "resource"));
        output += &format!(
            "{} {}  {}\n",
            paint(ACCENT, "Terraform"),
            paint(BOLD, &name),
            paint(DIM, &total)
        );
        let listed = run.iter().filter(|_| map.detailed);
        output.extend(listed.map(|(_, resource)| format!("  {}\n", plain(&resource.address))));
        output.push('\n');
    }
    output
}

fn summary(map: &OwnershipMap<'_>) -> String {
    let [unowned, owned, contested] = map.tally();
    let total = map.entries.len();
    if total == 0 {
        return "No objects\n".to_owned();
    }
    // Rounded down, so that 100% means all.
    let share = owned * 1000 / total;
    let share = format!("{}.{}", share / 10, share % 10);
    format!(
        "{}: {owned} with one owner ({}%), {contested} contested, {unowned} unowned\n",
        count(total, "object"),
        share.trim_end_matches(".0"),
    )
}
