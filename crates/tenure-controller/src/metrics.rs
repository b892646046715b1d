//! The metrics.

use std::collections::BTreeMap;
use std::sync::Mutex;

use prometheus::{CounterVec, GaugeVec, Opts, Registry, TextEncoder};

use crate::lock;

/// Past this many series from one source, a family's further ones are summed under `other`.
const MAX_SERIES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Family {
    name: &'static str,
    labels: &'static [&'static str],
    help: &'static str,
}

const fn family(name: &'static str, labels: &'static [&'static str], help: &'static str) -> Family {
    Family { name, labels, help }
}

#[rustfmt::skip]
mod table {
    use super::{Family, family};

    pub(crate) const FINDINGS: Family = family("findings", &["rule", "severity"], "Findings of each rule.");
    pub(crate) const OBJECTS: Family = family("objects", &["state"], "Live objects that are owned, contested or unowned.");
    pub(crate) const DRIFT: Family = family("drift", &["namespace", "application", "kind", "writer", "cause"], "Objects that are OutOfSync.");
    pub(crate) const FIGHTS: Family = family("fights", &["namespace", "application", "kind"], "Objects with a field that keeps changing hands.");
    pub(crate) const OVERDUE_PAUSES: Family = family("overdue_pauses", &[], "Applications that are paused past their time.");
    pub(crate) const BLIND_SPOTS: Family = family("blind_spots", &[], "Things that could not be read.");

    pub(crate) const GATE_ARMED: Family = family("gate_armed", &["namespace", "gate", "application"], "Whether the gate could act on a bad rollout.");
    pub(crate) const GATE_PHASE: Family = family("gate_phase", &["namespace", "gate", "application", "phase"], "1 for the phase that the gate is in.");
    pub(crate) const GATE_BURN_RATE: Family = family("gate_burn_rate", &["namespace", "gate", "application"], "The burn rate over the last minute of a watch.");
    pub(crate) const GATE_ROLLOUTS: Family = family("gate_rollouts_total", &["namespace", "gate", "application", "outcome"], "Rollouts, by how they came out.");
    pub(crate) const GATE_CHECKS: Family = family("gate_checks_total", &["namespace", "gate", "application"], "How often the gate has looked at its Application.");

    pub(crate) const BUILD: Family = family("build_info", &["version"], "The controller's version.");
    pub(crate) const LEADER: Family = family("leader", &[], "Whether this process holds the Lease.");
    pub(crate) const WATCHED_KINDS: Family = family("watched_kinds", &[], "Kinds whose watches are up to date.");
    pub(crate) const CHANGES: Family = family("changes_total", &[], "Objects received from lists and watches.");
    pub(crate) const SURVEY_TIME: Family = family("survey_timestamp_seconds", &[], "When the rules last ran.");
    pub(crate) const SURVEY_SECONDS: Family = family("survey_duration_seconds", &[], "How long the rules last took.");
    pub(crate) const ERRORS: Family = family("errors_total", &["part"], "Failures of the controller's own work.");
}

pub(crate) use table::*;

#[derive(Default)]
pub(crate) struct Samples(BTreeMap<Family, BTreeMap<Vec<String>, f64>>);

impl Samples {
    pub(crate) fn add(&mut self, family: Family, labels: &[&str], value: f64) {
        let series = self.0.entry(family).or_default();
        let mut labels: Vec<String> = labels.iter().map(|&label| label.to_owned()).collect();
        if series.len() >= MAX_SERIES && !series.contains_key(&labels) {
            labels.fill("other".to_owned());
        }
        *series.entry(labels).or_default() += value;
    }
}

/// Samples by their source, which replaces its own at once, so that no series outlives its cause.
#[derive(Default)]
pub(crate) struct Metrics(Mutex<BTreeMap<String, Samples>>);

impl Metrics {
    pub(crate) fn replace(&self, source: &str, samples: Samples) {
        let mut sources = lock(&self.0);
        if samples.0.is_empty() {
            sources.remove(source);
        } else {
            sources.insert(source.to_owned(), samples);
        }
    }

    pub(crate) fn set(&self, family: Family, labels: &[&str], value: f64) {
        let mut samples = Samples::default();
        samples.add(family, labels, value);
        self.replace(family.name, samples);
    }

    pub(crate) fn count(&self, family: Family, labels: &[&str], more: f64) {
        lock(&self.0).entry(family.name.to_owned()).or_default().add(family, labels, more);
    }

    pub(crate) fn text(&self) -> prometheus::Result<String> {
        let mut families = BTreeMap::<Family, Vec<(&[String], f64)>>::new();
        let sources = lock(&self.0);
        for (family, series) in sources.values().flat_map(|samples| &samples.0) {
            let series = series.iter().map(|(labels, value)| (labels.as_slice(), *value));
            families.entry(*family).or_default().extend(series);
        }
        let registry = Registry::new();
        for (Family { name, labels, help }, series) in families {
            let options = Opts::new(name, help).namespace("tenure");
            if name.ends_with("_total") {
                let counters = CounterVec::new(options, labels)?;
                for (values, value) in series {
                    counters.get_metric_with_label_values(values)?.inc_by(value);
                }
                registry.register(Box::new(counters))?;
            } else {
                let gauges = GaugeVec::new(options, labels)?;
                for (values, value) in series {
                    gauges.get_metric_with_label_values(values)?.add(value);
                }
                registry.register(Box::new(gauges))?;
            }
        }
        TextEncoder::new().encode_to_string(&registry.gather())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_escaped_and_bounded() {
        let metrics = Metrics::default();
        metrics.count(ERRORS, &["a\"b\\c\n"], 1.0);
        (0..2 * MAX_SERIES).for_each(|index| metrics.count(ERRORS, &[&index.to_string()], 1.0));
        let text = metrics.text().unwrap();
        assert!(text.contains(r#"tenure_errors_total{part="a\"b\\c\n"} 1"#));
        assert!(text.contains(r#"tenure_errors_total{part="other"} 1001"#));
        assert_eq!(text.lines().count(), 2 + MAX_SERIES + 1);
    }
}
