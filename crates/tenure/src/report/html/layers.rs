//! The picture: Terraform's roots, the Applications that they hand over to, and the tree below.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use tenure_model::Severity;
use tenure_model::estate::OwnerId;
use tenure_model::words::count;

use super::element::{Element, el, folded, section};
use super::node::Nodes;
use crate::report::parts::{Layer, Part};

/// An Application deeper than this starts a tree of its own.
const MAX_DEPTH: usize = 8;
const MOST_LEAVES: usize = 18;
const MOST_BRANCHES: usize = 8;
const MOST_IN_ROOT: usize = 4;
const MOST_LANES: usize = 4;
const MOST_ROOTS: usize = 8;

struct Tree<'p> {
    part: &'p Part<'p>,
    /// The most urgent first.
    children: Vec<Tree<'p>>,
    urgency: (bool, Option<Severity>),
}

/// Places each Application once, whatever loops their parents form.
struct Planter<'p> {
    nodes: &'p Nodes<'p>,
    children: HashMap<Option<OwnerId>, Vec<&'p Part<'p>>>,
    placed: HashSet<OwnerId>,
}

impl<'p> Planter<'p> {
    fn below(&mut self, parent: Option<OwnerId>, depth: usize) -> Vec<Tree<'p>> {
        let children = if depth < MAX_DEPTH { self.children.remove(&parent) } else { None };
        self.plant(children.into_iter().flatten(), depth)
    }

    fn plant(&mut self, parts: impl Iterator<Item = &'p Part<'p>>, depth: usize) -> Vec<Tree<'p>> {
        let mut trees = Vec::new();
        for part in parts {
            if self.placed.insert(part.id) {
                let children = self.below(Some(part.id), depth + 1);
                let own = self.nodes.urgency(part.id);
                let urgency = children.first().map_or(own, |child| child.urgency.max(own));
                trees.push(Tree { part, children, urgency });
            }
        }
        trees.sort_by_key(|tree| Reverse(tree.urgency));
        trees
    }
}

pub(super) fn layers(nodes: &Nodes) -> Option<Element> {
    let all = &nodes.parts.all;
    let in_tree = || all.iter().filter(|part| part.is_in_tree());
    let mut planter = Planter { nodes, children: HashMap::new(), placed: HashSet::new() };
    in_tree().for_each(|part| planter.children.entry(part.parent).or_default().push(part));

    let (mut lanes, mut apart) = (Vec::new(), Vec::new());
    for mut layer in nodes.parts.layers() {
        let makes = |part: &Part| planter.children.contains_key(&Some(part.id));
        let rank = |part: &Part| (makes(part), nodes.urgency(part.id), part.entries.len());
        layer.parts.sort_by_key(|part| Reverse(rank(part)));
        let made = layer.parts.iter().flat_map(|part| planter.below(Some(part.id), 0));
        match made.collect::<Vec<_>>() {
            trees if trees.is_empty() => apart.push(layer),
            trees => lanes.push((layer, trees)),
        }
    }
    lanes.sort_by_key(|(layer, trees)| {
        let own = layer.parts.iter().map(|part| nodes.urgency(part.id));
        Reverse(own.chain(trees.iter().map(|tree| tree.urgency)).max())
    });
    let lanes = lanes.iter().map(|(layer, trees)| lane(nodes, Some(root(nodes, layer)), trees));
    let lanes: Vec<Element> = lanes.collect();
    let mut content = Vec::new();
    if !lanes.is_empty() {
        let titles = ["Terraform", "Handoff", "Argo CD"].map(|title| el("h3", "").text(title));
        content.push(
            el("div", "twig")
                .child(el("div", "titles").children(titles))
                .children(folded("lanes", lanes, MOST_LANES)),
        );
    }
    let group = |title: &str, items: Vec<Element>| {
        let title = el("h3", "").text(title);
        (!items.is_empty()).then(|| el("div", "group twig").child(title).children(items))
    };

    let mut rest = planter.below(None, 0);
    rest.extend(planter.plant(in_tree(), 0));
    let rest = (!rest.is_empty()).then(|| lane(nodes, None, &rest));
    let title = "Applications that no Terraform here creates";
    let title = if nodes.parts.map.estate.roots.is_empty() { "Argo CD" } else { title };
    content.extend(group(title, Vec::from_iter(rest)));

    let urgency = |layer: &Layer| layer.parts.first().map(|part| nodes.urgency(part.id));
    apart.sort_by_key(|layer| Reverse(urgency(layer)));
    let roots = apart.iter().map(|layer| el("div", "twig").child(root(nodes, layer)));
    let roots = folded("roots", roots.collect(), MOST_ROOTS);
    content.extend(group("Terraform roots that create no Application", roots));

    let mut others: Vec<_> = nodes.parts.others().collect();
    others.sort_by_key(|part| Reverse(nodes.urgency(part.id)));
    content.extend(group("Other owners", cards(nodes, others.into_iter(), MOST_LEAVES)));
    section(
        "layers",
        "Layers",
        "Select an owner for details. A dashed one was only partly read.",
        content,
    )
}

fn cards<'p>(
    nodes: &Nodes,
    parts: impl Iterator<Item = &'p Part<'p>>,
    most: usize,
) -> Vec<Element> {
    folded("cards", parts.map(|part| el("div", "twig").child(nodes.card(part))).collect(), most)
}

fn root(nodes: &Nodes, layer: &Layer) -> Element {
    let facts = [
        layer.creates_cluster.then(|| "creates a cluster".to_owned()),
        (layer.other_resources > 0)
            .then(|| format!("{} outside Kubernetes", count(layer.other_resources, "resource"))),
    ];
    el("div", "root terraform")
        .child(el("h4", "").child(el("span", "").text("root ")).text(&layer.name))
        .children(cards(nodes, layer.parts.iter().copied(), MOST_IN_ROOT))
        .children(facts.into_iter().flatten().map(|fact| el("p", "").text(fact)))
}

/// A root, and beside it one row for each tree that it starts.
fn lane(nodes: &Nodes, root: Option<Element>, trees: &[Tree]) -> Element {
    let (leaves, branches) = split(nodes, trees);
    let row = |tree: &Tree| {
        let top = el("div", "top").child(nodes.card(tree.part));
        el("div", "handoff twig").child(top).child(below(nodes, tree))
    };
    let rows = folded("rows", branches.map(row).collect(), MOST_BRANCHES);
    let leaves = (!leaves.is_empty()).then(|| el("div", "direct twig").children(leaves));
    el("div", if root.is_some() { "lane rooted twig" } else { "lane twig" })
        .children(root)
        .child(el("div", "rows").children(rows).children(leaves))
}

fn below(nodes: &Nodes, tree: &Tree) -> Element {
    let (leaves, branches) = split(nodes, &tree.children);
    let branch = |tree: &Tree| {
        el("div", "branch twig").child(nodes.card(tree.part)).child(below(nodes, tree))
    };
    let branches = folded("rows", branches.map(branch).collect(), MOST_BRANCHES);
    el("div", "below").children(leaves).children(branches)
}

/// The cards of those that have no children, and those that have.
fn split<'t>(
    nodes: &Nodes,
    trees: &'t [Tree],
) -> (Vec<Element>, impl Iterator<Item = &'t Tree<'t>>) {
    let leaves = trees.iter().filter(|tree| tree.children.is_empty()).map(|tree| tree.part);
    (cards(nodes, leaves, MOST_LEAVES), trees.iter().filter(|tree| !tree.children.is_empty()))
}
