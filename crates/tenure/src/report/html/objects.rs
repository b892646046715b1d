//! What the script fills in, and the data that it does so from.

use serde::Serialize;
use tenure_model::estate::Estate;
use tenure_model::words;

use super::element::{self, Element, el, table_head};
use super::node::{hue, kind};
use crate::report::excerpt::file_name;
use crate::report::map::Entry;
use crate::report::parts::{Part, Parts, is_automatic};
use crate::report::text::style::plain;

/// The types at the top of `page.js` mirror these.
#[derive(Serialize)]
pub(super) struct Data {
    owners: Vec<Owner>,
    clusters: Vec<String>,
    /// The contested first, and what the cluster makes by itself last.
    objects: Vec<Object>,
}

#[derive(Serialize)]
struct Owner {
    name: String,
    scope: String,
    kind: String,
    system: String,
    hue: &'static str,
    upgrade: &'static str,
    drift: &'static str,
    facts: Vec<(&'static str, String)>,
}

/// Kind, namespace, name, cluster, owners and where it is declared; a list, to keep the page small.
#[derive(Serialize)]
struct Object(String, String, String, usize, Vec<usize>, String);

pub(super) fn data(parts: &Parts) -> Data {
    let estate = parts.map.estate;
    let owner = |part: &Part| Owner {
        name: plain(&part.owner.name),
        scope: plain(&part.owner.scope),
        kind: kind(part),
        system: part.owner.system.to_string(),
        hue: hue(part.owner.system),
        upgrade: part.upkeep.upgrade,
        drift: part.upkeep.drift,
        facts: facts(estate, part).map(|(name, text)| (name, plain(&text))).collect(),
    };
    let object = |Entry { object, owners }: &Entry| {
        let mut claims = owners.iter().filter_map(|&owner| object.claim_of(owner));
        let declared = claims.find_map(|claim| claim.desired.as_ref()?.location.as_ref());
        let declared = declared.map(|at| plain(&format!("{}:{}", file_name(at), at.line)));
        let owners = owners.iter().filter_map(|&owner| parts.position(owner)).collect();
        let [kind, namespace, name] =
            [&object.id.kind, &object.id.namespace, &object.id.name].map(|text| plain(text));
        Object(kind, namespace, name, object.cluster.0, owners, declared.unwrap_or_default())
    };
    let mut entries = Vec::from_iter(&parts.map.entries);
    entries.sort_by_key(|Entry { object, owners }| {
        let is_automatic = owners.iter().any(|&owner| is_automatic(estate.owner(owner)));
        let id = &object.id;
        (owners.len() < 2, is_automatic, id.namespace.is_empty(), &id.namespace, &id.kind)
    });
    Data {
        owners: parts.all.iter().map(owner).collect(),
        clusters: estate.clusters.0.iter().map(|cluster| plain(&cluster.name)).collect(),
        objects: entries.into_iter().map(object).collect(),
    }
}

fn facts(estate: &Estate, part: &Part) -> impl Iterator<Item = (&'static str, String)> {
    let name = |id| estate.owner(id).to_string();
    let clusters = part.clusters.iter().map(|&id| estate.clusters.name(id));
    let facts = [
        ("Declared in", part.declared_at()),
        ("Made by", part.parent.map(name)),
        ("Handed to", part.owner.handed_to.map(name)),
        ("Deploys", Some(part.upkeep.sources.join("; "))),
        ("Cluster", Some(words::list(clusters, 4))),
        ("Not read", part.is_partial.then(|| "Some of its objects: see the blind spots".into())),
    ];
    facts.into_iter().filter_map(|(name, text)| Some((name, text.filter(|text| !text.is_empty())?)))
}

pub(super) fn filters() -> Element {
    let search = el("input", "")
        .attr("id", "search")
        .attr("type", "search")
        .attr("aria-label", "Search")
        .attr("placeholder", "Search objects, owners and findings  ( / )");
    let select = |(id, all): (&str, &str)| {
        let all = el("option", "").attr("value", "").text(all);
        el("select", "").attr("id", id).attr("aria-label", id).child(all)
    };
    let selects =
        [("cluster", "All clusters"), ("namespace", "All namespaces"), ("kind", "All kinds")];
    el("search", "")
        .child(search)
        .children(selects.map(select))
        .child(el("output", "").attr("id", "matches"))
        .child(el("button", "plain").attr("id", "clear").flag("hidden", true).text("Clear"))
        .child(el("button", "plain").attr("id", "theme").text("Light / dark"))
}

pub(super) fn section(estate: &Estate) -> Option<Element> {
    let cluster = (estate.clusters.0.len() > 1).then_some("Cluster");
    let columns = ["Kind", "Namespace", "Name"].into_iter().chain(cluster);
    let columns = Vec::from_iter(columns.chain(["Owner", "Declared in"]));
    let table =
        el("table", "").child(table_head(&columns)).child(el("tbody", "").attr("id", "rows"));
    let content = vec![
        el("noscript", "").text("The list of objects needs JavaScript."),
        el("div", "table").child(table),
        el("button", "plain").attr("id", "more").flag("hidden", true).text("Show more"),
    ];
    element::section("objects", "Objects", "", content)
}

pub(super) fn drawer() -> Element {
    let close = el("form", "").attr("method", "dialog").child(el("button", "plain").text("Close"));
    let content = el("div", "").child(close).child(el("div", "").attr("id", "details"));
    el("dialog", "").attr("id", "drawer").attr("aria-label", "Owner").child(content)
}
