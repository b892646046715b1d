use std::cmp::Reverse;

use tenure_model::Finding;
use tenure_model::estate::Estate;

use crate::{Rule, argocd, boundary, changes, leftovers, ownership, rollouts};

const FAMILIES: &[&[Rule]] = &[
    ownership::RULES,
    changes::RULES,
    argocd::RULES,
    boundary::RULES,
    leftovers::RULES,
    rollouts::RULES,
];

pub fn rules() -> impl Iterator<Item = &'static Rule> {
    FAMILIES.iter().copied().flatten()
}

/// The kinds whose live bodies must be fetched before judging.
pub fn bodies_needed() -> Vec<(String, String)> {
    let kinds: std::collections::BTreeSet<_> = rules().flat_map(|rule| rule.bodies).collect();
    kinds.into_iter().map(|&(group, kind)| (group.to_owned(), kind.to_owned())).collect()
}

/// What every rule finds, the most severe first.
pub fn check(estate: &Estate) -> Vec<Finding> {
    let named = |rule: &'static Rule| {
        (rule.check)(estate).into_iter().map(|finding| Finding { rule: rule.name, ..finding })
    };
    let mut findings: Vec<Finding> = rules().flat_map(named).collect();
    findings.sort_by_key(|finding| Reverse(finding.severity));
    findings
}
