//! The six Terraform resources that own fields and not objects.

use tenure_lab::{Lab, Project, write_files};

use crate::pieces::*;

const QUIET: [&str; 0] = [];
const DEPLOYMENT: &str = "api_version = \"apps/v1\"\nkind = \"Deployment\"";
const MANIFESTS: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {team: shop}}
spec:
  template:
    metadata: {annotations: {scrape: 'true'}}
    spec:
      containers:
        - {name: proxy, env: [{name: PORT, value: '80'}]}
        - {name: app, env: [{name: MODE, value: fast}, {name: LOG, value: info}]}
---
{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {password: hunter2-hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {mode: fast}}
---
{apiVersion: v1, kind: Node, metadata: {name: web}, spec: {taints: [{key: a, effect: NoSchedule}]}}";

fn resource(type_name: &str, name: &str, arguments: &str) -> String {
    format!(
        "resource \"kubernetes_{type_name}\" \"{name}\" {{\n{arguments}\n\
         metadata {{\nname = \"web\"\nnamespace = \"prod\"\n}}\n}}\n"
    )
}

fn env(container: &str, variable: &str) -> String {
    format!(
        "{DEPLOYMENT}\ncontainer = \"{container}\"\nenv {{\nname = \"{variable}\"\nvalue = \"x\"\n}}"
    )
}

fn beside_argo_cd(terraform: &str) -> String {
    let app = app("web", "web");
    format!("-- main.tf --\n{terraform}\n-- app.yaml --\n{app}\n-- web/all.yaml --\n{MANIFESTS}")
}

#[test]
fn each_conflicts_over_a_field_that_git_sets_and_over_no_other() {
    let labels = |key: &str| format!("{DEPLOYMENT}\nlabels = {{ {key} = \"x\" }}");
    let annotations = |map: &str| format!("{DEPLOYMENT}\n{map} = {{ scrape = \"x\" }}");
    let data = |key: &str| format!("data = {{ {key} = \"x\" }}");
    let scrape = "spec.template.metadata.annotations.scrape of Deployment";
    for (type_name, shared, own, field) in [
        ("labels", labels("team"), labels("cost"), "metadata.labels.team of Deployment"),
        ("annotations", annotations("template_annotations"), annotations("annotations"), scrape),
        ("env", env("app", "LOG"), env("app", "PORT"), "variable LOG of Deployment"),
        ("config_map_v1_data", data("mode"), data("size"), "data.mode of ConfigMap"),
        ("secret_v1_data", data("password"), data("token"), "data.password of Secret"),
    ] {
        let found = |arguments| conflicts(&beside_argo_cd(&resource(type_name, "it", arguments)));
        let headline = format!("error: Terraform and Argo CD both own {field} prod/web");
        assert_eq!(found(&shared), [headline]);
        assert_eq!(found(&own), QUIET, "{type_name}");
    }
}

#[test]
fn taints_are_one_atomic_list() {
    let taint = resource("node_taint", "it", "taint {\nkey = \"b\"\neffect = \"NoSchedule\"\n}");
    assert_eq!(
        conflicts(&beside_argo_cd(&taint)),
        ["error: Terraform and Argo CD both own spec.taints[0] of Node web"]
    );
}

#[test]
fn two_variables_need_two_managers() {
    let found = |manager: &str| {
        let second = resource("env", "b", &format!("{manager}\n{}", env("app", "B")));
        conflicts(&format!("-- main.tf --\n{}{second}", resource("env", "a", &env("app", "A"))))
    };
    assert_eq!(found("field_manager = \"b\""), QUIET);
    assert_eq!(
        found(""),
        [
            "error: kubernetes_env.a and kubernetes_env.b both write Deployment prod/web as field manager Terraform"
        ]
    );
}

#[test]
fn a_bystander_that_holds_a_field_does_not_change_the_advice() {
    let bystander = resource("config_map_v1_data", "more", "data = { size = \"x\" }");
    let project = Project::new(&beside_argo_cd(&(tf_config_map("web", "") + &bystander)));
    project.tenure("check").exits(1).says("tenure handoff kubernetes_config_map_v1.it --to argocd");
}

#[test]
#[ignore = "needs the lab"]
fn resources_that_share_a_manager_erase_each_other() {
    let lab = Lab::shared();
    let (dir, namespace) = (lab.scratch_dir("labels"), lab.namespace("labels"));
    let labels = |key: &str, after: &str| {
        format!(
            "resource \"kubernetes_labels\" \"{key}\" {{\napi_version = \"v1\"\nkind = \"Namespace\"\n\
             metadata {{ name = \"{namespace}\" }}\nlabels = {{ {key} = \"x\" }}\ndepends_on = [{after}]\n}}\n"
        )
    };
    let code = labels("first", "") + &labels("second", "kubernetes_labels.first");
    write_files(&dir, &format!("-- main.tf --\n{code}"));
    lab.terraform(&dir, &["init"]);
    lab.terraform(&dir, &["apply", "-auto-approve"]);

    let live = lab.kubectl(&["get", "namespace", &namespace, "--show-labels"]);
    assert!(live.contains("second=x") && !live.contains("first=x"), "{live}");
    lab.tenure(&dir, "check").exits(1).says("as field manager Terraform");
    // Their state has no UID, so only the manager ties the root to this cluster.
    lab.tenure(&dir, &format!("who ns/{namespace}")).exits(0).says("kubernetes_labels.second");
}
