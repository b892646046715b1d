use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};
use tenure_model::estate::Estate;
use tenure_model::secret::Redactor;
use tenure_model::words::count;
use tenure_model::{Finding, Severity};

use super::style::{ERROR, GOOD, WARNING, paint, plain};
use crate::report::excerpt::Excerpts;

/// A finding that concerns more places than this shows the first ones.
const MOST_PLACES: usize = 6;

pub(crate) fn check(estate: &Estate, findings: &[Finding], with_notes: bool) -> String {
    let (redactor, excerpts) = (Redactor::new(&estate.sensitive), Excerpts::new(&estate.sensitive));
    let shown = findings.iter().filter(|finding| with_notes || finding.severity > Severity::Note);
    let mut output: String = shown.map(|f| diagnostic(f, &excerpts, &redactor) + "\n\n").collect();
    output += &super::blind_spots(estate);
    output + &summary(estate, findings, with_notes)
}

fn diagnostic(finding: &Finding, excerpts: &Excerpts, redactor: &Redactor) -> String {
    let clean = |text: &str| plain(&redactor.text(text)).into_owned();
    let level = match finding.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        Severity::Note => Level::NOTE,
    };
    let mut group =
        Group::with_title(level.primary_title(clean(&finding.message)).id(finding.rule));
    let mut notes = Vec::new();
    for (position, label) in finding.labels.iter().take(MOST_PLACES).enumerate() {
        let excerpt = excerpts.of(&label.location);
        let (file, line) = (plain(&excerpt.file).into_owned(), excerpt.line as usize);
        let kind = if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
        match excerpt.shown {
            Some((source, span)) => {
                let annotation = kind.span(span).label(clean(&label.text));
                group = group.element(
                    Snippet::source(source).line_start(line).path(file).annotation(annotation),
                );
            }
            None => {
                notes.push(format!("{file}:{line} {}", clean(&label.text)));
                group = group.element(Origin::path(file).line(line));
            }
        }
    }
    if finding.labels.len() > MOST_PLACES {
        notes.push(format!("and {}", count(finding.labels.len() - MOST_PLACES, "more place")));
    }
    let assumptions = finding.assumptions.iter().map(|clause| ("assuming", clean(clause)));
    let notes = notes.into_iter().chain(finding.notes.iter().map(|note| clean(note)));
    let help = Some(("help", clean(&finding.help))).filter(|_| !finding.help.is_empty());
    for (name, text) in assumptions.chain(notes.map(|note| ("note", note))).chain(help) {
        group = group.element(Level::NOTE.with_name(name).message(text));
    }
    Renderer::styled().render(&[group])
}

fn summary(estate: &Estate, findings: &[Finding], with_notes: bool) -> String {
    let of = |severity| findings.iter().filter(|finding| finding.severity == severity).count();
    let (errors, warnings, notes) =
        (of(Severity::Error), of(Severity::Warning), of(Severity::Note));
    let mut parts = Vec::new();
    if errors + warnings == 0 {
        parts.push(paint(GOOD, "No errors or warnings"));
    }
    parts.extend((errors > 0).then(|| paint(ERROR, &count(errors, "error"))));
    parts.extend((warnings > 0).then(|| paint(WARNING, &count(warnings, "warning"))));
    let hint = if with_notes { "" } else { " (--notes)" };
    parts.extend((notes > 0).then(|| count(notes, "note") + hint));
    parts.extend(
        (!estate.blind_spots.is_empty()).then(|| count(estate.blind_spots.len(), "blind spot")),
    );

    let read = [
        (estate.roots.len(), "Terraform root"),
        (estate.apps.len(), "Application"),
        (estate.live.len(), "live cluster"),
        (estate.objects.len(), "object"),
    ];
    let read = read.into_iter().filter(|(number, _)| *number > 0).map(|(n, noun)| count(n, noun));
    format!("{} in {}\n", parts.join(", "), tenure_model::words::list(read, 4))
}
