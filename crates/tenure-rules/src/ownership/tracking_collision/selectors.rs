//! Selectors that stop matching once Argo CD has overwritten the instance label.

use tenure_model::argocd::Tracking;
use tenure_model::estate::{App, Estate};
use tenure_model::{Finding, Json, Manifest, Severity, unknown};

use crate::argocd::apps::{self, place, rendered};

/// A kind, its selector, and the kind that it selects. Pod templates are not relabelled.
const SELECTORS: &[(&str, &str, &str)] = &[
    ("ServiceMonitor", "/spec/selector", "Service"),
    ("VMServiceScrape", "/spec/selector", "Service"),
    ("Prometheus", "/spec/serviceMonitorSelector", "ServiceMonitor"),
    ("Prometheus", "/spec/podMonitorSelector", "PodMonitor"),
    ("Prometheus", "/spec/ruleSelector", "PrometheusRule"),
    ("ClusterRole", "/aggregationRule/clusterRoleSelectors/0", "ClusterRole"),
];

pub(super) fn check(estate: &Estate) -> Vec<Finding> {
    apps::judge(estate, finding)
}

fn finding(estate: &Estate, app: &App) -> Option<Finding> {
    if app.settings.tracking == Tracking::Annotation {
        return None;
    }
    let (key, instance) = (&app.settings.instance_label, app.spec.instance_name(&app.settings));
    rendered(estate, app).find_map(|(object, claim, manifest)| {
        let mut selectors = SELECTORS.iter().filter(|(kind, ..)| *kind == object.id.kind);
        let (wanted, target) = selectors.find_map(|(_, pointer, kind)| {
            let labels = &manifest.body.pointer(pointer)?["matchLabels"];
            let wanted = labels[key].as_str().filter(|it| !unknown::may_equal(it, &instance))?;
            let matches = |it: &Manifest| labels.entries().all(|(k, v)| it.label(k) == v.as_str());
            let mut targets = rendered(estate, app).filter(|(it, ..)| it.id.kind == *kind);
            Some((wanted, targets.find(|(.., manifest)| matches(manifest))?.0))
        })?;
        let message = format!("label tracking hides {} from {}", target.id, object.id);
        let finding = Finding::new(Severity::Error, message).case("selector")
            .label(place(app, "/metadata/name"), format!("relabels its objects {key}={instance}"))
            .label(manifest.location.clone(), format!("selects {key}={wanted}"))
            .objects([object, target])
            .assuming(&claim.condition)
            .note("the selector matches nothing, while the Application stays Healthy")
            .help("in argocd-cm, set application.resourceTrackingMethod to annotation, or application.instanceLabelKey to argocd.argoproj.io/instance");
        Some(finding)
    })
}
