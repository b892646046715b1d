//! The Helm chart.

use serde_json::json;
use tenure_lab::{Run, http_get, tools};

use crate::stage::{ACCOUNT, CHART, Stage};

pub(crate) fn its_account_may_do_little(stage: &Stage) {
    let may = |verb, group, resource, namespace| {
        let attributes =
            json!({"verb": verb, "group": group, "resource": resource, "namespace": namespace});
        let review = json!({"spec": {"user": ACCOUNT, "resourceAttributes": attributes}});
        let answer =
            stage.lab.api().create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
        answer.expect("no review")["status"]["allowed"] == true
    };
    assert!(may("patch", "argoproj.io", "applications", "argocd"));
    assert!(!may("patch", "argoproj.io", "applications", "default"));
    assert!(!may("delete", "argoproj.io", "applications", "argocd"));
    assert!(!may("patch", "apps", "deployments", "default"));
    assert!(!may("list", "", "secrets", "argocd"));
    let rules =
        http_get(&format!("{}/api/v1/rules", stage.prometheus)).expect("Prometheus has no rules");
    assert!(rules.contains("TenureRolloutReverted"), "{rules}");
}

#[test]
#[ignore = "needs the lab"]
fn secrets_are_read_only_when_asked_for() {
    let render = |set: &str| {
        tools::command("helm").args(["template", "tenure", CHART, "--set", set]).try_run()
    };
    let everything =
        "alerts.enabled=true,serviceMonitor.enabled=true,argocd.tokenSecret=a,webhook.urlSecret=b";
    assert!(!render(everything).unwrap().contains("- secrets"));
    assert!(render("rbac.readSecrets=true").unwrap().contains("- secrets"));
    assert!(render("rbac.extraApiGroups={*}").unwrap_err().to_string().contains("include Secrets"));
}
