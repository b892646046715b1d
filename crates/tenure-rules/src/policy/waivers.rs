//! Which findings a waiver covers.

use std::collections::HashMap;
use std::path::Path;

use jiff::tz::TimeZone;
use tenure_model::config::policy::{Comment, Source, Waiver};
use tenure_model::estate::Estate;
use tenure_model::{FieldPath, Finding, Location, unknown};

use super::waivable;

/// A valid waiver, from `tenure.toml` or from a comment.
pub(super) struct Entry<'e> {
    pub(super) waiver: &'e Waiver,
    pub(super) location: Option<Location>,
    pub(super) comment: Option<&'e Comment>,
}

pub(super) fn entries(estate: &Estate) -> impl Iterator<Item = Entry<'_>> {
    let config = &estate.config;
    let listed = config.waiver.iter().enumerate().map(|(index, waiver)| {
        let location = config.location(&FieldPath::default().key("waiver").index(index));
        Entry { waiver, location, comment: None }
    });
    let commented = config.comments.iter().filter_map(|comment| {
        let location = Some(comment.location.clone());
        Some(Entry { waiver: comment.waiver.as_ref().ok()?, location, comment: Some(comment) })
    });
    listed.chain(commented).filter(|entry| waivable(&entry.waiver.rule).is_ok())
}

impl Entry<'_> {
    pub(super) fn has_expired(&self, estate: &Estate) -> bool {
        self.waiver.expires.is_some_and(|last| last < TimeZone::UTC.to_datetime(estate.time).date())
    }

    /// What it is for, as a phrase.
    pub(super) fn identity(&self) -> String {
        let Waiver { rule, owners, objects, paths, .. } = self.waiver;
        let subject = self.comment.map(|comment| &comment.subject);
        [rule]
            .into_iter()
            .chain(subject)
            .chain(owners)
            .chain(objects)
            .chain(paths)
            .map(|it| format!("{it}\n"))
            .collect()
    }

    pub(super) fn describe(&self) -> String {
        let Waiver { rule, owners, objects, paths, .. } = self.waiver;
        let subject = self.comment.map(|comment| &comment.subject).filter(|it| !it.is_empty());
        let names = [owners, objects, paths].into_iter().find(|names| !names.is_empty());
        match (subject, names) {
            (Some(subject), _) => format!("{rule} for {subject}"),
            (None, Some(names)) => format!("{rule} for {}", tenure_model::words::list(names, 3)),
            (None, None) if self.comment.is_some() => rule.clone(),
            (None, None) => format!("{rule} everywhere"),
        }
    }

    fn covers(&self, finding: &Finding, subjects: &Subjects) -> bool {
        if let Some(Comment { location, lines, .. }) = self.comment {
            let mut places = finding.labels.iter().map(|label| &label.location);
            return places.any(|place| place.file == location.file && lines.contains(&place.line));
        }
        let Waiver { owners, objects, paths, .. } = self.waiver;
        let names_all = |patterns: &[String], names: &[String]| {
            patterns.is_empty()
                || (!names.is_empty() && names.iter().all(|n| names_it(patterns, n)))
        };
        let holds = |file: &String| paths.iter().any(|pattern| holds_file(pattern, file));
        // Where a chart cannot be rendered, the same finding has its owners and no objects.
        let is_unrendered = subjects.objects.is_empty() && !owners.is_empty();
        names_all(owners, &subjects.owners)
            && (is_unrendered || names_all(objects, &subjects.objects))
            && (paths.is_empty() || subjects.file.as_ref().is_some_and(holds))
    }
}

/// What a finding is about, spelt as a waiver names it.
pub(super) struct Subjects {
    pub(super) owners: Vec<String>,
    pub(super) objects: Vec<String>,
    /// The first place, relative to `tenure.toml`.
    pub(super) file: Option<String>,
}

impl Subjects {
    pub(super) fn of(estate: &Estate, finding: &Finding, config_dir: &Path) -> Self {
        let distinct = |mut names: Vec<String>| {
            names.sort();
            names.dedup();
            names
        };
        let owners = finding.owners.iter().map(|&owner| estate.owner(owner).name.clone());
        let file = finding.labels.first().map(|label| &*label.location.file);
        Self {
            owners: distinct(owners.collect()),
            objects: distinct(finding.objects.iter().map(|(_, id)| id.to_string()).collect()),
            file: file.and_then(|file| below(file, config_dir)),
        }
    }
}

/// `path` from `dir`, with forward slashes.
pub(super) fn below(path: &Path, dir: &Path) -> Option<String> {
    let names = path.strip_prefix(dir).ok()?.iter().map(|name| name.to_string_lossy());
    Some(names.collect::<Vec<_>>().join("/"))
}

pub(super) fn holds_file(pattern: &str, file: &str) -> bool {
    let pattern = pattern.trim_start_matches("./").trim_matches('/');
    matches!(pattern, "" | ".") || matches(pattern, file) || matches(&format!("{pattern}/*"), file)
}

pub(super) fn names_it(patterns: &[String], name: &str) -> bool {
    patterns
        .iter()
        .any(|pattern| matches(pattern, name) || matches(pattern, &unknown::shown(name.into())))
}

/// Only `*` is special, since Terraform addresses are full of brackets.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    let after = |inner| middle.split('*').try_fold(inner, |s: &str, p| Some(s.split_once(p)?.1));
    inner.and_then(after).is_some()
}

/// The sources that went into an estate.
pub(super) fn sources_read(estate: &Estate) -> Vec<Source> {
    let was_read = |source: &Source| match source {
        Source::Files => !estate.config.paths.is_empty(),
        Source::State => estate.roots.iter().any(|root| root.has_state),
        Source::Plan => estate.roots.iter().any(|root| root.has_plan),
        Source::Live => !estate.live.is_empty(),
        Source::Base => estate.base.is_some(),
    };
    Source::ALL.into_iter().filter(was_read).collect()
}

/// The waivers in force, and which of them have covered a finding.
pub(super) struct Waivers<'e> {
    estate: &'e Estate,
    entries: Vec<(Entry<'e>, bool)>,
    /// Entries by rule and by each owner that they name outright; `None` for all other entries.
    index: HashMap<(&'e str, Option<&'e str>), Vec<usize>>,
}

impl<'e> Waivers<'e> {
    pub(super) fn new(estate: &'e Estate) -> Self {
        let in_force = entries(estate).filter(|entry| !entry.has_expired(estate));
        let entries: Vec<_> = in_force.map(|entry| (entry, false)).collect();
        let mut index: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, (entry, _)) in entries.iter().enumerate() {
            let Waiver { rule, owners, .. } = entry.waiver;
            let mut add = |owner| index.entry((rule.as_str(), owner)).or_default().push(position);
            if owners.is_empty() || owners.iter().any(|owner| owner.contains('*')) {
                add(None);
            } else {
                owners.iter().for_each(|owner| add(Some(owner.as_str())));
            }
        }
        Self { estate, entries, index }
    }

    pub(super) fn excuse(&mut self, finding: &Finding) -> bool {
        let owner = finding.owners.first().map(|&owner| self.estate.owner(owner).name.as_str());
        let keys = [None].into_iter().chain(owner.map(Some));
        let candidates = keys.filter_map(|owner| self.index.get(&(finding.rule, owner))).flatten();
        let (mut subjects, mut excused) = (None, false);
        for &position in candidates {
            let subjects = subjects.get_or_insert_with(|| {
                Subjects::of(self.estate, finding, self.estate.config.dir())
            });
            let (entry, used) = &mut self.entries[position];
            if entry.covers(finding, subjects) {
                (*used, excused) = (true, true);
            }
        }
        excused
    }

    pub(super) fn idle(&self) -> impl Iterator<Item = &Entry<'e>> {
        self.entries.iter().filter(|(_, used)| !used).map(|(entry, _)| entry)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_star_is_special() {
        assert!(matches(r#"a.b["x"]"#, r#"a.b["x"]"#) && !matches("a.b[xy]", "a.bx"));
        assert!(
            matches("* prod/*", "Deployment prod/web") && !matches("* prod/*", "Job production/a")
        );
        assert!(matches("a*b*c", "abc") && !matches("ab*bc", "abc"));
        assert!(holds_file("./apps/", "apps/a/b.yaml") && !holds_file("apps", "apps-old/b.yaml"));
    }
}
