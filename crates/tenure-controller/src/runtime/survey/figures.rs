//! The estate as numbers.

use std::collections::BTreeSet;

use tenure_model::estate::Estate;
use tenure_model::pause::Pause;
use tenure_model::{Finding, Severity, argocd};

use super::drift::Explanation;
use crate::fights::Fight;
use crate::metrics::{self, Samples};

pub(super) fn of(
    estate: &Estate,
    findings: &[Finding],
    fights: &[Fight],
    drift: &[Explanation],
) -> Samples {
    let mut samples = Samples::default();
    // A series that is there at zero lets an alert tell "none" from "not running".
    for rule in tenure_rules::rules() {
        samples.add(metrics::FINDINGS, &[rule.name, &Severity::Error.to_string()], 0.0);
    }
    for finding in findings {
        samples.add(metrics::FINDINGS, &[finding.rule, &finding.severity.to_string()], 1.0);
    }
    for Fight { object, application, .. } in fights {
        let app = application.clone().unwrap_or_default();
        samples.add(metrics::FIGHTS, &[&app.namespace, &app.name, &object.kind], 1.0);
    }
    add_objects(&mut samples, estate);
    for Explanation { application, object, cause, writer } in drift {
        let labels =
            [&application.namespace, &application.name, &object.kind, writer, cause.name()];
        samples.add(metrics::DRIFT, &labels, 1.0);
    }
    let projects = estate.of_kind(argocd::GROUP, "AppProject").iter();
    let projects = projects.filter_map(|project| estate.live_object(project)?.body.as_deref());
    let pauses = projects.flat_map(|project| Pause::recorded(project).unwrap_or_default());
    let overdue = pauses.filter(|pause| pause.is_overdue(estate.time)).count();
    samples.add(metrics::OVERDUE_PAUSES, &[], overdue as f64);
    samples.add(metrics::BLIND_SPOTS, &[], estate.blind_spots.len() as f64);
    samples
}

fn add_objects(samples: &mut Samples, estate: &Estate) {
    let disputes = estate.conflicts.iter().filter(|conflict| conflict.settlement.is_none());
    let contested: BTreeSet<_> = disputes.flat_map(|conflict| &conflict.objects).collect();
    let [mut owned, mut disputed, mut unowned] = [0.0; 3];
    for (index, object) in estate.objects.iter().enumerate().filter(|(_, o)| o.live.is_some()) {
        match object.claims.as_slice() {
            _ if contested.contains(&index) => disputed += 1.0,
            [] => unowned += 1.0,
            _ => owned += 1.0,
        }
    }
    for (state, count) in [("owned", owned), ("contested", disputed), ("unowned", unowned)] {
        samples.add(metrics::OBJECTS, &[state], count);
    }
}
