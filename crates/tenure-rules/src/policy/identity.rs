//! What makes a finding the same one in another run, when lines have moved and files been renamed.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use tenure_model::estate::Estate;
use tenure_model::{Finding, Severity};

/// A text that names a finding whatever its lines, its files and its wording.
pub fn fingerprint(estate: &Estate, finding: &Finding) -> String {
    let Identity { rule, subjects, case, .. } = Identity::of(estate, finding);
    format!("{rule}\n{case}\n{}", Vec::from_iter(subjects).join("\n"))
}

struct Identity<'f> {
    rule: &'f str,
    severity: Severity,
    /// Its owners and objects. An object counts once for each cluster.
    subjects: BTreeSet<String>,
    case: &'f str,
    scopes: Vec<&'f str>,
    file: Option<&'f Path>,
    places: usize,
}

impl<'f> Identity<'f> {
    fn of(estate: &'f Estate, finding: &'f Finding) -> Self {
        let owners = || finding.owners.iter().map(|&owner| estate.owner(owner));
        let mut scopes: Vec<&str> = owners().map(|owner| owner.scope.as_str()).collect();
        scopes.sort_unstable();
        let mut seen: HashMap<String, usize> = HashMap::new();
        let numbered = |name: String| {
            let count = seen.entry(name.clone()).or_default();
            *count += 1;
            format!("{name} {count}")
        };
        let names = owners().map(|owner| format!("{} {}", owner.system, owner.name));
        let objects = finding.objects.iter().map(|(_, id)| format!("{} {id}", id.group));
        let file = finding.labels.first().map(|label| &*label.location.file);
        Self {
            rule: finding.rule,
            severity: finding.severity,
            subjects: names.chain(objects).map(numbered).collect(),
            case: &finding.case,
            scopes,
            file,
            places: finding.labels.len(),
        }
    }
}

/// Drops the findings that the base has too, and says how many those are. Each of the base's
/// accounts for one at most, so a copy of a fault is new. So is a finding that grew or got worse.
pub(crate) fn keep_new(
    estate: &Estate,
    findings: &mut Vec<Finding>,
    base: &Estate,
    before: &[Finding],
) -> usize {
    let earlier: Vec<Identity> = before.iter().map(|finding| Identity::of(base, finding)).collect();
    let mut index: HashMap<(&str, &str), Vec<usize>> = HashMap::new();
    for (position, old) in earlier.iter().enumerate() {
        for key in old.subjects.iter().map(String::as_str).chain([old.case]) {
            index.entry((old.rule, key)).or_default().push(position);
        }
    }
    let same =
        |new: &Identity, old: &Identity| new.subjects == old.subjects && new.case == old.case;
    let unmoved = |new: &Identity, old: &Identity| {
        same(new, old) && new.scopes == old.scopes && new.file == old.file
    };
    let shrunk = |new: &Identity, old: &Identity| {
        (1..old.subjects.len()).contains(&new.subjects.len())
            && new.subjects.is_subset(&old.subjects)
    };

    let now: Vec<Identity> = findings.iter().map(|finding| Identity::of(estate, finding)).collect();
    let (mut is_new, mut is_free) = (vec![true; now.len()], vec![true; earlier.len()]);
    for is_like in [&unmoved as &dyn Fn(&Identity, &Identity) -> bool, &same, &shrunk] {
        for (new, is_new) in now.iter().zip(&mut is_new).filter(|(_, is_new)| **is_new) {
            let keys = new
                .subjects
                .iter()
                .map(String::as_str)
                .chain(new.subjects.is_empty().then_some(new.case));
            let lists = keys.map(|key| index.get(&(new.rule, key)).map_or(&[][..], Vec::as_slice));
            let candidates = lists.min_by_key(|list| list.len()).unwrap_or_default();
            let fits = |&&position: &&usize| {
                let old = &earlier[position];
                let no_worse = new.severity <= old.severity && new.places <= old.places;
                is_free[position] && no_worse && is_like(new, old)
            };
            if let Some(&position) = candidates.iter().find(fits) {
                (*is_new, is_free[position]) = (false, false);
            }
        }
    }
    let total = findings.len();
    let mut verdicts = is_new.into_iter();
    findings.retain(|_| verdicts.next().unwrap_or(true));
    total - findings.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_outlasts_a_new_wording() {
        let of = |message, case| {
            fingerprint(&Estate::default(), &Finding::new(Severity::Error, message).case(case))
        };
        assert_eq!(of("it fails", "a"), of("it will be refused", "a"));
        assert_ne!(of("it fails", "a"), of("it fails", "b"));
    }
}
