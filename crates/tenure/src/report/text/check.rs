use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use tenure_model::Severity;

use super::style::{self, ERROR, GOOD, WARNING, paint, plain};
use super::wrap::{terminal_width, wrap};
use crate::report::check::{CheckReport, Entry, MOST_PLACES, Place};

pub(crate) fn check(report: &CheckReport) -> String {
    let width = terminal_width();
    let entries = report.shown().map(|finding| report.entry(finding, MOST_PLACES));
    let findings: String = entries.map(|entry| diagnostic(&entry, width) + "\n\n").collect();
    let summary = report.summary(|severity, text| match severity {
        Some(Severity::Error) => paint(ERROR, &text),
        Some(_) => paint(WARNING, &text),
        None if report.estate.blind_spots.is_empty() => paint(GOOD, &text),
        None => text,
    });
    format!(
        "{findings}{}{}\n",
        super::blind_spots(&report.estate.blind_spots),
        wrap(&summary, width)
    )
}

/// One finding, with its remarks wrapped to `width`.
pub(crate) fn diagnostic(entry: &Entry, width: usize) -> String {
    let level = match entry.finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let title = level.primary_title(plain(&entry.message)).id(entry.finding.rule);
    let mut group = Group::with_title(title);
    let mut unshown = Vec::new();
    for (position, Place { excerpt, label, .. }) in entry.places.iter().enumerate() {
        let (file, line) = (plain(&excerpt.file), excerpt.line as usize);
        let kind = if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        group = match &excerpt.shown {
            Some((source, span)) => {
                let annotation = kind.span(span.clone()).label(plain(label));
                group.element(
                    Snippet::source(source).line_start(line).path(file).annotation(annotation),
                )
            }
            None => {
                unshown.push(format!("{file}:{line} {label}"));
                group.element(Origin::path(file).line(line))
            }
        };
    }
    let lines = entry.places.iter().map(|place| place.excerpt.line);
    let gutter = lines.max().unwrap_or(1).to_string().len();
    for (name, text) in unshown.iter().map(|text| ("note", text.as_str())).chain(entry.remarks()) {
        let room = width.saturating_sub(gutter + " = : ".len() + name.len());
        // Help may hold a block of code, on lines of its own.
        let text = if name == "help" { style::lines(text) } else { plain(text) };
        group = group.element(Level::NOTE.with_name(name).message(wrap(&text, room)));
    }
    Renderer::styled().render(&[group])
}
