//! Drift: each cause, with the fields that it explains.

use std::collections::HashSet;

use anstream::adapter::strip_str;
use tenure_model::drift::Comparisons;
use tenure_model::estate::{Estate, OwnerId};
use tenure_model::{Severity, words};
use tenure_rules::drift::{Difference, Drift, Problem};

use super::Results;
use super::element::{Element, el, folded, section, table_head};
use super::findings::{MOST_LISTED, MOST_OPEN, disclosure, remarks};
use super::node::{Trouble, about};
use super::overview::Figure;
use crate::report::excerpt::Excerpts;
use crate::report::map::OwnershipMap;
use crate::report::parts::Parts;
use crate::report::text::drift::{groups, help, sides, signature, summary};

/// Under one cause.
const MOST_ROWS: usize = 200;
const SECTION: &str = "findings";

/// Leaves out what was not compared, which would otherwise look free of drift.
pub(super) fn keep_compared(map: &mut OwnershipMap<'_>, comparisons: &Comparisons) {
    let pairs = comparisons.owners.iter().flat_map(|comparison| &comparison.pairs);
    let compared: HashSet<_> = pairs.map(|pair| (pair.cluster, &pair.id)).collect();
    map.entries.retain(|entry| compared.contains(&(entry.object.cluster, &entry.object.id)));
    map.unrendered.clear();
    map.other_resources.clear();
}

pub(super) fn results(parts: &Parts, comparisons: &Comparisons, drift: &Drift) -> Results {
    let excerpts = Excerpts::default();
    let groups = groups(drift);
    let problems = drift.problems.iter().map(|one| problem(parts, one));
    let cards = problems.chain(groups.iter().map(|group| cause(parts, &excerpts, group)));
    let cards = cards.enumerate().map(|(index, card)| card.flag("open", index < MOST_OPEN));

    let stuck = drift.problems.iter().flat_map(|problem| &problem.apps);
    let stuck = stuck.map(|&owner| Trouble { owner, severity: Severity::Error, noun: "problem" });
    let drifted = drift.differences.iter().map(|difference| Trouble {
        owner: difference.owner,
        severity: Severity::Warning,
        noun: "difference",
    });
    let figure = |number, noun, tone| Figure { number, noun, tone, section: SECTION };
    Results {
        blind_spots: comparisons.blind_spots.clone(),
        summary: strip_str(&summary(comparisons, drift)).to_string(),
        figures: vec![
            figure(drift.differences.len(), "difference", "warning"),
            figure(drift.problems.len(), "problem", "error"),
        ],
        troubles: stuck.chain(drifted).collect(),
        section: section(SECTION, "Causes", "", folded("rows", cards.collect(), MOST_LISTED)),
    }
}

fn problem(parts: &Parts, Problem { failure, subject, apps }: &Problem) -> Element {
    let names = words::list(apps.iter().map(|&app| parts.map.estate.owner(app)), MOST_ROWS);
    let component = format!("{} {subject}", failure.component);
    about(disclosure(Severity::Error, "problem", failure.why, failure.name), parts, apps)
        .child(remarks([("affects", &*names), ("look at", &component), ("help", failure.help)]))
}

fn cause(parts: &Parts, excerpts: &Excerpts, group: &[&Difference]) -> Element {
    let (estate, first) = (parts.map.estate, group[0]);
    let mut owners: Vec<OwnerId> = group.iter().map(|one| one.owner).collect();
    owners.dedup();
    let rows = group.iter().take(MOST_ROWS).map(|one| row(estate, excerpts, one));
    let table = el("table", "")
        .child(table_head(&["Object", "Field", "Desired", "Live"]))
        .child(el("tbody", "").children(rows));
    let rest = group.len().saturating_sub(MOST_ROWS);
    let more = format!("{}, which `-o json` lists", words::count(rest, "more difference"));
    let help = help(estate, group);
    let notes =
        [(rest > 0).then_some(("and", &*more)), Some(("next", first.next)), Some(("help", &help))];
    let badge = if first.hidden { "hidden" } else { "drift" };
    about(disclosure(Severity::Warning, badge, &first.why, first.cause.name()), parts, &owners)
        .child(el("div", "table").child(table))
        .child(remarks(notes.into_iter().flatten()))
}

fn row(estate: &Estate, excerpts: &Excerpts, difference: &Difference) -> Element {
    let cell = |text: String, aside: Option<String>| {
        let aside = aside.map(|text| el("small", "").text(text));
        el("td", "").child(el("code", "").text(text)).children(aside)
    };
    let mut owner = estate.owner(difference.owner).to_string();
    let cluster = difference.cluster.filter(|_| estate.live.len() > 1);
    owner.extend(cluster.map(|id| format!(" on {}", estate.clusters.name(id))));
    let source = difference.location.as_ref().map(|location| excerpts.of(location));
    let is_whole = difference.path.0.is_empty();
    let absent = if is_whole { "" } else { "(absent)" };
    let [desired, live] = sides(difference).map(|side| side.unwrap_or_else(|| absent.to_owned()));
    let field = if is_whole { "(the whole object)".to_owned() } else { difference.path.dotted() };
    el("tr", "").children([
        cell(difference.object.to_string(), Some(owner)),
        cell(field, source.map(|at| format!("{}:{}", at.file, at.line))),
        cell(desired, None),
        cell(live, difference.writer.as_ref().map(signature)),
    ])
}
