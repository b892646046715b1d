//! The findings of the rules, with their source lines.

use tenure_model::words::count;
use tenure_model::{Finding, Severity};

use super::Results;
use super::element::{Element, el, fold, folded, section};
use super::node::{Trouble, about};
use super::overview::Figure;
use crate::report::check::{CheckReport, MOST_PLACES, Place};
use crate::report::parts::Parts;

/// The first few are open, the next are one line each, and the rest are folded away.
pub(super) const MOST_OPEN: usize = 3;
pub(super) const MOST_LISTED: usize = 20;

pub(super) fn results(parts: &Parts, report: &CheckReport) -> Results {
    let (notes, faults): (Vec<_>, Vec<_>) =
        report.shown().partition(|finding| finding.severity == Severity::Note);
    let troubles = faults.iter().flat_map(|finding| {
        let severity = finding.severity;
        let noun = if severity == Severity::Error { "error" } else { "warning" };
        finding.owners.iter().map(move |&owner| Trouble { owner, severity, noun })
    });
    let cards = |findings: &[&Finding], open: usize| {
        let numbered = findings.iter().enumerate();
        numbered.map(|(index, one)| card(parts, report, one).flag("open", index < open)).collect()
    };
    let mut content = folded("rows", cards(&faults, MOST_OPEN), MOST_LISTED);
    content.extend(fold(&count(notes.len(), "note"), "rows", cards(&notes, 0)));
    let figure = |(severity, noun)| Figure {
        number: report.number_of(severity),
        noun,
        tone: noun,
        section: "findings",
    };
    Results {
        blind_spots: report.estate.blind_spots.clone(),
        summary: report.summary(|_, text| text),
        figures: [(Severity::Error, "error"), (Severity::Warning, "warning")].map(figure).into(),
        troubles: troubles.collect(),
        section: section("findings", "Findings", "", content),
    }
}

fn card(parts: &Parts, report: &CheckReport, finding: &Finding) -> Element {
    let entry = report.entry(finding, MOST_PLACES);
    let severity = finding.severity;
    about(
        disclosure(severity, &severity.to_string(), &entry.message, finding.rule),
        parts,
        &finding.owners,
    )
    .children(entry.places.iter().map(place))
    .child(remarks(entry.remarks()))
}

/// A card that shows one line until it is opened.
pub(super) fn disclosure(severity: Severity, badge: &str, message: &str, name: &str) -> Element {
    let summary = el("summary", "")
        .child(el("span", "badge").text(badge))
        .child(el("b", "").prose(message))
        .child(el("code", "").text(name));
    el("details", &format!("finding {severity}")).child(summary)
}

fn place(Place { excerpt, label, .. }: &Place) -> Element {
    let source = excerpt.shown.as_ref().map(|(line, marked)| {
        el("code", "")
            .text(line[..marked.start].trim_start())
            .child(el("mark", "").text(&line[marked.clone()]))
            .text(&line[marked.end..])
    });
    el("div", "place")
        .child(el("code", "file").text(format!("{}:{}", excerpt.file, excerpt.line)))
        .child(el("div", "").children(source).child(el("span", "").prose(label)))
}

pub(super) fn remarks<'t>(remarks: impl IntoIterator<Item = (&'static str, &'t str)>) -> Element {
    let pair = |(name, text)| [el("dt", "").text(name), el("dd", "").prose(text)];
    el("dl", "").children(remarks.into_iter().flat_map(pair))
}
