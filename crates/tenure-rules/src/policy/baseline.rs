//! Waivers for the findings that an estate has today.

use std::collections::BTreeSet;
use std::path::Path;

use tenure_model::Finding;
use tenure_model::config::policy::Waiver;
use tenure_model::estate::Estate;

use super::waivable;
use super::waivers::{Subjects, sources_read};

/// Past this many, a finding is known by its owners: a new version of a chart changes the objects.
const MOST_OBJECTS: usize = 10;

/// The narrowest waivers that cover the findings, each with the reason and expiry of `model`.
pub fn waivers_for<'f>(
    estate: &Estate,
    findings: impl IntoIterator<Item = &'f Finding>,
    model: &Waiver,
    config_dir: &Path,
) -> Vec<Waiver> {
    let narrowest = |finding: &Finding| {
        let Subjects { owners, mut objects, file } = Subjects::of(estate, finding, config_dir);
        if objects.len() > MOST_OBJECTS && !owners.is_empty() {
            objects.clear();
        }
        (finding.rule, Vec::from_iter(file), owners, objects)
    };
    let findings = findings.into_iter().filter(|finding| waivable(finding.rule).is_ok());
    let distinct: BTreeSet<_> = findings.map(narrowest).collect();
    let needs = Some(sources_read(estate));
    let waiver = |(rule, paths, owners, objects): (&str, _, _, _)| Waiver {
        rule: rule.to_owned(),
        owners,
        objects,
        paths,
        needs: needs.clone(),
        ..model.clone()
    };
    distinct.into_iter().map(waiver).collect()
}
