//! `oversized-apply`, `crds-with-operator`, `wave-order` and `waves-dont-wait`.

use serde_json::{Value, json};

use crate::pieces::*;

const HEALTH_CHECK: &str = "resource.customizations.health.argoproj.io_Application";

fn large() -> Value {
    config_map("large").at("/data/text", "x".repeat(270_000))
}

#[test]
fn a_large_object_needs_server_side_apply() {
    let finds = |app, object| tree(&[app]).with("web/a.yaml", &[object]).finds("oversized-apply");
    let (web, server_side) = (app("web", "web"), "ServerSideApply=true");
    assert_eq!(
        finds(web.clone(), large()),
        ["error: Application web cannot apply ConfigMap prod/large client-side"]
    );
    assert_eq!(finds(web.clone().option(server_side), large()), QUIET);
    assert_eq!(finds(web, large().annotated(OPTIONS, server_side)), QUIET);
}

#[test]
fn the_fix_mends_an_application_and_a_sets_template() {
    let keda = |name| chart_app(name, "keda", "2.14.0");
    let children =
        [keda("alone").option("CreateNamespace=true"), set("s", &["a", "b"], &keda("{{name}}"))];
    let project = tree(&children).project();
    assert_eq!(project.tenure("check -o json").headlines("oversized-apply").len(), 2);
    project.tenure("check --fix");
    assert_eq!(project.tenure("check -o json").headlines("oversized-apply"), QUIET);
    let text = std::fs::read_to_string(project.repo.dir().join("apps/all.yaml")).unwrap();
    assert_eq!(
        (text.matches("ServerSideApply").count(), text.contains("CreateNamespace")),
        (2, true)
    );
}

#[test]
fn kubectl_manifest_has_the_same_limit() {
    let finds = |extra: &str| {
        let code = format!(
            "resource \"kubectl_manifest\" \"it\" {{\n yaml_body = file(\"a.yaml\")\n {extra}\n}}"
        );
        Repo::default().text("main.tf", &code).with("a.yaml", &[large()]).finds("oversized-apply")
    };
    assert_eq!(
        finds(""),
        ["error: kubectl_manifest.it cannot apply ConfigMap default/large client-side"]
    );
    assert_eq!(finds("server_side_apply = true"), QUIET);
}

#[test]
fn a_chart_that_is_known_to_be_large_is_a_warning() {
    let finds = |app| tree(&[app]).finds("oversized-apply");
    let secrets = |version| chart_app("secrets", "external-secrets", version);
    for version in ["1.3.1", "0.19.*", "*"] {
        assert_eq!(
            finds(secrets(version)),
            [
                "warning: Application secrets cannot apply the CRDs of chart external-secrets client-side"
            ]
        );
    }
    assert_eq!(finds(secrets("~0.9.14")), QUIET);
    assert_eq!(finds(secrets("1.3.1").at("/spec/source/helm/values", "installCRDs: false")), QUIET);
    let stack = chart_app("stack", "kube-prometheus-stack", "61.7.0");
    assert_eq!(finds(stack.at("/spec/source/helm/skipCrds", true)), QUIET);
}

#[test]
fn the_applications_of_a_set_are_one_finding() {
    let repo = tree(&[set("s", &["a", "b", "c"], &chart_app("{{name}}", "keda", "2.14.0"))]);
    let findings = repo.project().tenure("check -o json").findings("oversized-apply");
    assert_eq!(
        findings.iter().map(|it| it["owners"][2]["name"].clone()).collect::<Value>(),
        json!(["c"])
    );
}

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
fn a_child_before_the_sibling_that_brings_its_crd() {
    let finds = |wave| {
        let operator = chart_app("cert-manager", "cert-manager", "v1.18.2");
        let operator = operator.at("/spec/source/helm/valuesObject/crds/enabled", true).wave(1);
        tree(&[operator, app("issuers", "issuers").wave(wave)])
            .with("issuers/a.yaml", &[object("cert-manager.io/v1", "ClusterIssuer", "ca")])
            .finds("wave-order")
    };
    assert_eq!(
        finds(0),
        ["warning: Application issuers syncs ClusterIssuer ca before its CRD exists"]
    );
    assert_eq!(finds(2), QUIET);
}

#[test]
fn a_child_before_the_sibling_that_brings_its_namespace() {
    let finds = |web| {
        tree(&[app("spaces", "spaces").wave(1), web])
            .with("spaces/a.yaml", &[object("v1", "Namespace", "prod")])
            .with("web/a.yaml", &[config_map("web")])
            .finds("wave-order")
    };
    assert_eq!(
        finds(app("web", "web")),
        ["warning: Application web syncs ConfigMap prod/web before its Namespace exists"]
    );
    assert_eq!(finds(app("web", "web").option("CreateNamespace=true")), QUIET);
}

#[test]
fn waves_wait_only_with_a_health_check() {
    let finds = |last, settings: &[Value]| {
        let children = [app("db", "db").wave(1), app("web", "web").wave(last)];
        tree(&children).with("apps/settings.yaml", settings).finds("waves-dont-wait")
    };
    let message = "the waves of Application root do not wait for its children";
    assert_eq!(finds(2, &[settings("url", "")]), [format!("warning: {message}")]);
    assert_eq!(finds(2, &[]), [format!("note: {message}")]);
    assert_eq!(finds(2, &[settings(HEALTH_CHECK, "return {}")]), QUIET);
    assert_eq!(finds(1, &[settings("url", "")]), QUIET);
}

#[test]
fn children_that_sync_by_themselves_skip_the_waves() {
    let repo = tree(&[
        app("db", "db"),
        app("web", "web").wave(1).pruning(),
        settings(HEALTH_CHECK, "return {}"),
    ]);
    assert_eq!(
        repo.finds("waves-dont-wait"),
        ["note: the waves of Application root order only the first install"]
    );
}

#[test]
fn a_set_ignores_waves() {
    let template = app("app-{{name}}", "web").annotated("argocd.argoproj.io/sync-wave", "{{name}}");
    let waved = set("s", &["1", "2"], &template);
    assert_eq!(
        tree(std::slice::from_ref(&waved)).finds("waves-dont-wait"),
        ["warning: ApplicationSet s ignores the waves of its Applications"]
    );
    assert_eq!(
        tree(&[waved.at("/spec/strategy/type", "RollingSync")]).finds("waves-dont-wait"),
        QUIET
    );
}
