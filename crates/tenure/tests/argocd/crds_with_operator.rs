//! `crds-with-operator`.

use serde_json::Value;

use crate::pieces::*;

#[test]
fn crds_beside_their_operator_are_a_note() {
    let finds = |objects: &[Value]| {
        tree(&[app("op", "op")]).with("op/a.yaml", objects).finds("crds-with-operator")
    };
    assert_eq!(
        finds(&[crd("example.com"), object("apps/v1", "Deployment", "op")]),
        ["note: Application op deploys 1 CRD with the operator"]
    );
    assert_eq!(finds(&[crd("example.com")]), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn a_release_takes_its_crds_with_it_unless_they_are_kept() {
    let finds = |crd| {
        let repo = tree(&[app("web", "web")])
            .with("web/a.yaml", &[object("example.com/v1", "Widget", "w")])
            .text("op/Chart.yaml", "apiVersion: v2\nname: op\nversion: 1.0.0")
            .with("op/templates/a.yaml", &[crd, object("apps/v1", "Deployment", "op")])
            .text(
                "main.tf",
                "resource \"helm_release\" \"op\" {\n name = \"op\"\n chart = \"./op\"\n}",
            );
        repo.project().tenure_with_tools("check -o json").headlines("crds-with-operator")
    };
    assert_eq!(
        finds(crd("example.com")),
        ["warning: uninstalling release default/op deletes 1 CRD"]
    );
    assert_eq!(finds(crd("example.com").annotated("helm.sh/resource-policy", "keep")), QUIET);
}

#[test]
fn it_leaves_a_case_to_another_rule_only_while_that_is_on() {
    let repo = tree(&[chart_app("monitoring", "kube-prometheus-stack", "80.0.0")]);
    assert_eq!(repo.finds("crds-with-operator"), QUIET);
    let repo = repo.text("tenure.toml", "[rules]\noversized-apply = \"off\"");
    assert_eq!(repo.finds("crds-with-operator").len(), 1);
}
