//! What a write does to a workload's availability.

use anyhow::Result;
use serde_json::Value;
use tenure_actions::{Plan, Preview};
use tenure_cluster::{Cause, Cluster, selects};
use tenure_model::Json;

use super::Target;

/// A workload's pods, before and after the write.
struct Pods {
    now: u64,
    ready: u64,
    after: u64,
    /// How many its rollout takes down at a time; `None` when there is no rollout.
    down_at_once: Option<u64>,
}

pub(super) fn note(
    plan: &mut Plan<'_>,
    cluster: &Cluster,
    target: &Target<'_>,
    preview: &Preview,
) -> Result<()> {
    let (id, Some(live)) = (&target.pair.id, target.live()) else { return Ok(()) };
    let is_replicas = |path: &tenure_model::FieldPath| path.to_string() == "/spec/replicas";
    let previewed = preview
        .changes
        .iter()
        .find(|change| is_replicas(&change.path))
        .and_then(|change| change.after.as_ref());
    let declared =
        || Some(&target.restored.iter().find(|d| is_replicas(&d.path))?.desired.as_ref()?.value);
    let pods =
        Pods::of(live, previewed.or_else(declared).and_then(Value::as_u64), preview.restarts_pods);
    if pods.down_at_once.is_none() && pods.after >= pods.now {
        return Ok(());
    }
    let budgets = match cluster.list_raw("policy", "PodDisruptionBudget", &id.namespace, "") {
        Err(error) if error.cause == Cause::Forbidden => {
            plan.note(format!(
                "The PodDisruptionBudgets of namespace {} cannot be read.",
                id.namespace
            ));
            Vec::new()
        }
        listed => listed?,
    };
    for warning in pods.warnings(&live["spec"]["template"]["metadata"]["labels"], &budgets) {
        plan.note(format!("{id}: {warning}."));
    }
    Ok(())
}

impl Pods {
    fn of(live: &Value, replicas: Option<u64>, restarts: bool) -> Self {
        let (spec, status) = (&live["spec"], &live["status"]);
        let now =
            spec["replicas"].as_u64().or(status["desiredNumberScheduled"].as_u64()).unwrap_or(1);
        let ready =
            status["readyReplicas"].as_u64().or(status["numberReady"].as_u64()).unwrap_or(0);
        let after = replicas.unwrap_or(now);
        let strategy =
            if spec["strategy"].is_object() { &spec["strategy"] } else { &spec["updateStrategy"] };
        let down = match strategy["type"].text() {
            "Recreate" => after,
            _ => share(
                &strategy["rollingUpdate"]["maxUnavailable"],
                after,
                live["kind"] != "Deployment",
            )
            .unwrap_or(1),
        };
        Self { now, ready, after, down_at_once: restarts.then_some(down.min(after)) }
    }

    fn warnings(&self, labels: &Value, budgets: &[Value]) -> Vec<String> {
        let Self { now, ready, after, down_at_once } = *self;
        let mut warnings = Vec::new();
        if after < now {
            warnings.push(format!("it scales down from {now} pods to {after}"));
        }
        match down_at_once.filter(|_| now > 0) {
            Some(down) if down == after && after > 0 => {
                warnings.push("its pods will restart, all at once: it is down meanwhile".into())
            }
            Some(down) if now.saturating_sub(ready) > down => {
                warnings.push(format!("its pods will restart, and with {ready} of {now} ready it is past maxUnavailable ({down}) already"));
            }
            Some(0) => {
                warnings.push("its pods will restart, each once its successor is ready".into())
            }
            Some(down) => warnings
                .push(format!("its pods will restart, with up to {down} of {after} unavailable")),
            None => {}
        }
        let serving = after.saturating_sub(down_at_once.unwrap_or(0));
        for budget in budgets.iter().filter(|budget| selects(&budget["spec"]["selector"], labels)) {
            let allowed = share(&budget["spec"]["maxUnavailable"], after, true)
                .map(|down| after.saturating_sub(down));
            let needed =
                share(&budget["spec"]["minAvailable"], after, true).or(allowed).unwrap_or(0);
            if serving < needed {
                let name = budget["metadata"]["name"].text();
                warnings.push(format!("PodDisruptionBudget {name} wants {needed} available and as few as {serving} will be; a budget does not hold back a rollout or a scale-down"));
            }
        }
        warnings
    }
}

/// A number, or a percentage of `total`.
fn share(value: &Value, total: u64, round_up: bool) -> Option<u64> {
    value.as_u64().or_else(|| {
        let hundredths = value.text().strip_suffix('%')?.parse::<u64>().ok()?.saturating_mul(total);
        Some(if round_up { hundredths.div_ceil(100) } else { hundredths / 100 })
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn warnings(strategy: Value, ready: u64, replicas: Option<u64>, app: &str) -> String {
        let live = json!({"kind": "Deployment", "spec": {"replicas": 4, "strategy": strategy}, "status": {"readyReplicas": ready}});
        let budget = json!({"metadata": {"name": "web"}, "spec": {"minAvailable": 3, "selector": {"matchLabels": {"app": "web"}}}});
        Pods::of(&live, replicas, true).warnings(&json!({"app": app}), &[budget]).join("; ")
    }

    #[test]
    fn a_budget_is_at_risk_only_below_its_minimum_and_for_its_own_pods() {
        let rolling = || json!({"rollingUpdate": {"maxUnavailable": "25%"}});
        assert_eq!(
            warnings(rolling(), 4, None, "web"),
            "its pods will restart, with up to 1 of 4 unavailable"
        );
        assert!(
            warnings(rolling(), 4, Some(2), "web").contains("wants 3 available and as few as 2")
        );
        assert!(!warnings(rolling(), 4, Some(2), "other").contains("PodDisruptionBudget"));
        assert!(warnings(rolling(), 2, None, "web").contains("past maxUnavailable (1)"));
        assert!(warnings(json!({"type": "Recreate"}), 4, None, "web").contains("all at once"));
    }
}
