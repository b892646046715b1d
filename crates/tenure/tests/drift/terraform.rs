use std::path::Path;

use serde_json::{Value, json};
use tenure_lab::{Lab, write_files};
use tenure_model::Json;

use crate::support::{
    Login, assert_no_secret, causes, chart, config_map, deployment, find, kubectl, run, secret,
};

const CODE: &str = r#"-- main.tf --
variable "token" {
  default   = "planted-variable"
  sensitive = true
}
resource "helm_release" "web" {
  name      = "web"
  namespace = "NAMESPACE"
  chart     = "./chart"
  values    = [yamlencode({ password = "planted-value", unused = "planted-1" })]
}
resource "kubernetes_deployment_v1" "api" {
  wait_for_rollout = false
  metadata {
    name      = "api"
    namespace = "NAMESPACE"
  }
  spec {
    replicas = 1
    selector { match_labels = { app = "api" } }
    template {
      metadata { labels = { app = "api" } }
      spec {
        container {
          name  = "main"
          image = "api:1"
          port { container_port = 80 }
          env {
            name  = "TOKEN"
            value = var.token
          }
          resources { limits = { cpu = "0.5" } }
        }
      }
    }
  }
  lifecycle { ignore_changes = [spec[0].replicas] }
}
resource "kubernetes_secret_v1" "login" {
  metadata {
    name      = "login"
    namespace = "NAMESPACE"
  }
  data = { same = "planted-same", edited = "planted-edited" }
}
resource "kubernetes_service_v1" "api" {
  metadata {
    name      = "api"
    namespace = "NAMESPACE"
  }
  spec {
    port { port = 80 }
  }
}
resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "settings", namespace = "NAMESPACE" }
    data       = { level = "info" }
  }
}
"#;

const OWNERS: &str = "helm_release.web kubernetes_deployment_v1.api kubernetes_secret_v1.login \
    kubernetes_service_v1.api kubernetes_manifest.settings";

fn all_causes(report: &Value) -> Vec<String> {
    OWNERS.split_whitespace().flat_map(|owner| causes(report, owner)).collect()
}

fn drift(dir: &Path, flags: &str) -> Value {
    run(dir, Login::None, &format!("drift -o json {OWNERS} {flags}")).json()
}

#[test]
#[ignore = "needs the lab"]
fn releases_and_resources_are_compared_without_running_a_provider() {
    let lab = Lab::shared();
    let (dir, namespace) = (lab.scratch_dir("terraform"), lab.namespace("terraform"));
    let checksum =
        "annotations: {checksum/secret: {{ .Values.password | sha256sum }} }, labels: {app";
    let template = [
        deployment("web", "", "resources: {limits: {cpu: 0.5}}, misplaced: true")
            .replace("{labels: {app", &format!("{{{checksum}")),
        secret("web", "password: {{ .Values.password }} "),
        config_map("web", "a: x"),
    ];
    write_files(
        &dir,
        &(CODE.replace("NAMESPACE", &namespace) + &chart("chart", &template.concat())),
    );
    lab.terraform(&dir, &["init"]);
    lab.terraform(&dir, &["apply", "-auto-approve"]);
    run(&dir, Login::None, &format!("drift {OWNERS} --strict"))
        .exits(0)
        .says("No drift in 7 objects");

    kubectl(&namespace, "set image deploy/web deploy/api main=app:hotfix");
    kubectl(&namespace, "scale deploy/api --replicas 2");
    kubectl(&namespace, "delete configmap/web service/api");
    kubectl(&namespace, r#"patch configmap/settings -p {"data":{"level":"debug","extra":"x"}}"#);
    kubectl(&namespace, r#"patch secret/login -p {"stringData":{"edited":"planted-by-hand"}}"#);
    let report = drift(&dir, "");
    let mut expected = vec![
        "ConfigMap/web missing hidden",
        "Deployment/web /spec/template/spec/containers/0/image manual-edit hidden",
        "Deployment/api /spec/replicas manual-edit hidden",
        "Deployment/api /spec/template/spec/containers/0/image manual-edit",
        "Secret/login /data/edited manual-edit",
        "Service/api missing",
        "ConfigMap/settings /data/extra manual-edit hidden",
        "ConfigMap/settings /data/level manual-edit",
    ];
    assert_eq!(all_causes(&report), expected);
    let from_records = run(
        &lab.scratch_dir("empty"),
        Login::None,
        &format!("drift release/web -n {namespace} -o json"),
    );
    assert_eq!(causes(&from_records.exits(1).json(), &format!("{namespace}/web")), expected[..2]);

    run(&dir, Login::None, "snapshot stored.json").exits(0);
    let stored = std::fs::read_to_string(dir.join("stored.json")).unwrap();
    assert_no_secret(&stored);
    let pods = &lab.get(&namespace, "deploy/web")["spec"]["template"]["metadata"];
    assert!(!stored.contains(pods["annotations"]["checksum/secret"].text()));
    assert_eq!(drift(&dir, "--snapshot stored.json"), report);

    let code = CODE
        .replace("NAMESPACE", &namespace)
        .replace("planted-1", "planted-2")
        .replace("\"0.5\"", "\"2\"");
    write_files(&dir, &code);
    lab.terraform(&dir, &["plan", "-out", "plan.out"]);
    let planned = drift(&dir, "--plan plan.out");
    // The plan has refreshed the deleted Service out of its state.
    expected[5] = "kubernetes_service_v1/kubernetes_service_v1.api missing";
    expected.splice(2..3, ["helm_release/helm_release.web /values git-changed"]);
    expected.insert(
        4,
        "Deployment/api /spec/template/spec/containers/0/resources/limits/cpu git-changed",
    );
    assert_eq!(all_causes(&planned), expected);
    assert_eq!(find(&planned, "helm_release.web", "helm_release/")["desired"], json!("(hidden)"));
}
