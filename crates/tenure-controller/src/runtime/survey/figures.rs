//! The estate as numbers.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tenure_model::argocd::{self, Application};
use tenure_model::estate::{App, Estate};
use tenure_model::live::{FieldManager, LiveObject};
use tenure_model::pause::Pause;
use tenure_model::{Finding, Json, Severity, System};

use crate::fights::Fight;
use crate::metrics::{self, Samples};

pub(super) fn of(estate: &Estate, findings: &[Finding], fights: &[Fight]) -> Samples {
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
    for (app, live) in estate.apps.iter().filter_map(|app| Some((app, app.live.as_ref()?))) {
        add_drift(&mut samples, estate, app, live);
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

fn add_drift(samples: &mut Samples, estate: &Estate, app: &App, live: &Application) {
    let status = &live.manifest.body["status"];
    let synced = status["operationState"]["finishedAt"].text().parse().ok();
    for resource in live.resources().iter().filter(|resource| resource.status == "OutOfSync") {
        let object =
            estate.live_cluster(app.cluster).and_then(|cluster| cluster.object(&resource.id));
        let writer = object.and_then(|object| last_stranger(object, synced));
        let writer = writer.map_or("unknown", |manager| match manager.is_autoscaler() {
            true => "HorizontalPodAutoscaler",
            false => &manager.name,
        });
        samples.add(
            metrics::DRIFT,
            &[live.namespace(), live.name(), &resource.id.kind, writer],
            1.0,
        );
    }
}

/// Who, apart from Argo CD and Kubernetes' own bookkeeping, has written since the last sync.
/// A write to `scale` has no time.
fn last_stranger(object: &LiveObject, synced: Option<Timestamp>) -> Option<&FieldManager> {
    let strangers = object.managers.iter().filter(|manager| {
        manager.subresource != "status"
            && !matches!(manager.system(), System::ArgoCd | System::Kubernetes)
            && (manager.time.is_none() || manager.time >= synced)
    });
    strangers.max_by_key(|manager| manager.time)
}
