//! `ignore-not-respected`, `broad-ignore` and `dead-ignore`.

use tenure_lab::Project;

use crate::pieces::*;

const UNRESPECTED: &str = "ignore-not-respected";
const BROAD: &str = "broad-ignore";
const DEAD: &str = "dead-ignore";

fn on_deployment(selectors: &str) -> String {
    app(&[&ignoring(&format!("{{group: apps, kind: Deployment, {selectors}}}"))]) + DEPLOYMENT
}

fn unrendered(files: &str) -> String {
    files
        .replace("path: web", "chart: web, targetRevision: 1.0.0")
        .replace("git.example", "charts.example")
}

#[test]
fn the_level_of_an_unrespected_rule_follows_what_is_known() {
    let careless = app(&[&ignoring(REPLICAS)]);
    let scaled = Project::new(&format!("{careless}{DEPLOYMENT}{AUTOSCALER}")).tenure(CHECK);
    let message = "Application web ignores spec.replicas of Deployment prod/web, but each sync still writes it";
    assert_eq!(scaled.headlines(UNRESPECTED), [format!("error: {message}")]);
    assert_eq!(scaled.headlines("autoscaled-replicas"), QUIET);
    assert_eq!(
        found(UNRESPECTED, &format!("{careless}{DEPLOYMENT}")),
        [format!("warning: {message}")]
    );
    assert!(found(UNRESPECTED, &unrendered(&careless))[0].starts_with("note:"));
}

#[test]
fn a_respected_rule_and_a_field_that_git_lacks_are_quiet() {
    assert_eq!(found(UNRESPECTED, &(app(&[&ignoring(REPLICAS), RESPECT]) + DEPLOYMENT)), QUIET);
    let without = DEPLOYMENT.replace("  replicas: 2\n", "");
    let ran = Project::new(&(app(&[&ignoring(REPLICAS)]) + &without + AUTOSCALER)).tenure(CHECK);
    for rule in [UNRESPECTED, BROAD, DEAD] {
        assert_eq!(ran.headlines(rule), QUIET);
    }
}

#[test]
fn ignoring_what_the_server_fills_in_needs_no_option() {
    let route = |weight: u32| {
        let entry = "{group: '*', kind: HTTPRoute, jqPathExpressions: ['.spec.rules[].backendRefs[] | .kind, .weight']}";
        let head =
            "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: web}";
        let spec =
            format!("spec: {{rules: [{{backendRefs: [{{kind: Service, weight: {weight}}}]}}]}}");
        found(
            UNRESPECTED,
            &format!("{}-- web/route.yaml --\n{head}\n{spec}\n", app(&[&ignoring(entry)])),
        )
    };
    assert_eq!(route(1), QUIET);
    assert_eq!(route(100).len(), 1);
}

#[test]
fn broad_rules_are_found_with_or_without_the_objects() {
    for (selectors, what) in [
        ("jsonPointers: [/spec]", "the whole spec"),
        ("jsonPointers: [/spec/template]", "the images"),
        ("jqPathExpressions: ['.spec.template.spec.containers[].image']", "the images"),
        ("managedFieldsManagers: [kubectl-edit]", "the edits by kubectl-edit"),
    ] {
        let expected = [format!("warning: Application web ignores {what} of every Deployment")];
        assert_eq!(found(BROAD, &on_deployment(selectors)), expected);
        assert_eq!(found(BROAD, &unrendered(&on_deployment(selectors))), expected);
    }
    for narrow in [
        "jsonPointers: [/metadata/annotations/a]",
        "jqPathExpressions: ['.spec.template.spec.containers[].resources']",
        "managedFieldsManagers: [kube-controller-manager]",
    ] {
        assert_eq!(found(BROAD, &unrendered(&on_deployment(narrow))), QUIET);
    }
}

#[test]
fn a_broad_rule_in_argocd_cm_is_one_finding() {
    let settings = "-- web/settings.yaml --\napiVersion: v1\nkind: ConfigMap\n\
        metadata: {name: argocd-cm, namespace: argocd}\ndata:\n  \
        resource.customizations.ignoreDifferences.all: 'jsonPointers: [/metadata/annotations]'\n";
    assert_eq!(
        found(BROAD, &(set(&[]) + settings + &DEPLOYMENT.replace("web", "shop"))),
        ["warning: argocd-cm ignores all annotations of every object"]
    );
}

#[test]
fn terraform_may_ignore_metadata_but_hears_about_images() {
    let broad = |ignored| found(BROAD, &typed_deployment(&lifecycle(ignored)));
    assert_eq!(
        broad("spec[0].template[0].spec[0].container[0].image"),
        ["note: kubernetes_deployment_v1.web ignores the images of Deployment prod/web"]
    );
    assert_eq!(broad("metadata[0].annotations, spec[0].replicas"), QUIET);
}

#[test]
fn a_dead_rule_is_told_what_it_meant() {
    let entry = |text: &str| app(&[&ignoring(text)]) + DEPLOYMENT;
    let no_group = entry(&REPLICAS.replace("group: apps, ", ""));
    for (files, hint) in [
        (unrendered(&no_group), "write group: \"apps\""),
        (no_group, "write group: \"apps\""),
        (entry(&REPLICAS.replace("apps", "apps/v1")), "write group: \"apps\""),
        (
            on_deployment("name: wbe, jsonPointers: [/spec/replicas]"),
            "there is only Deployment prod/web",
        ),
        (on_deployment("jsonPointers: [/spec/replica]"), "write /spec/replicas"),
        (on_deployment("jsonPointers: [spec.replicas]"), "is no JSON pointer"),
        (on_deployment("jsonPointers: [/spec/template/spec/containers/*/env]"), "no wildcards"),
        (on_deployment("jsonPointers: [/metadata/annotations/a.io/b]"), "annotations/a.io~1b"),
        (on_deployment("jqPathExpressions: ['.spec[']"), "does not parse as jq"),
    ] {
        Project::new(&files).tenure("check").says("warning[dead-ignore]").says(hint);
    }
    let leftover = entry("{kind: Service, jsonPointers: [/spec/clusterIP]}");
    assert!(found(DEAD, &leftover)[0].starts_with("note:"));
    assert_eq!(found(DEAD, &unrendered(&leftover)), QUIET);
}

#[test]
fn an_entry_of_a_set_lives_if_one_application_needs_it() {
    let shop = "-- shop/map.yaml --\napiVersion: v1\nkind: ConfigMap\nmetadata: {name: shop}\n";
    assert_eq!(found(DEAD, &(set(&[&ignoring(REPLICAS)]) + DEPLOYMENT + shop)), QUIET);
}

#[test]
fn ignore_changes_can_be_dead_too() {
    assert_eq!(found(DEAD, &manifest_deployment(&lifecycle("manifest.spec.replicas"))).len(), 1);
    assert_eq!(found(DEAD, &typed_deployment(&lifecycle("spec[1].replicas"))).len(), 1);
    let live = lifecycle(r#"spec[0].replicas, metadata[0].annotations["a"]"#);
    assert_eq!(found(DEAD, &typed_deployment(&live)), QUIET);
}
