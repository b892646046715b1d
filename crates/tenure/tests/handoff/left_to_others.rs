//! What the old owner left to others, or keeps around the subject, is not the new one's to undo.

use serde_json::{Value, json};
use tenure_lab::wait_until;

use crate::site::{Apply, GO, PLAIN, PROVIDERS, Site, claim};

/// Declares the Application `NS` with this ignore rule, which its syncs respect.
fn ignoring(site: &Site, path: &str, rule: Value) {
    site.child("NS", path, Apply::ClientSide);
    let mut app = tenure_manifest::yaml::value(&site.read("apps/NS.yaml")).expect("it is YAML");
    app["spec"]["ignoreDifferences"] = json!([rule]);
    app["spec"]["syncPolicy"]["syncOptions"] = json!(["RespectIgnoreDifferences=true"]);
    site.write(&format!("-- apps/NS.yaml --\n{}", tenure_manifest::yaml::to_string(&app)));
}

fn assert_scaling_holds(site: &Site, app: &str) {
    site.lab.kubectl(&["scale", "-n", &site.ns, "deploy/web", "--replicas=3"]);
    site.prune(app);
    assert_eq!(site.get("deploy/web")["spec"]["replicas"], 3);
}

#[test]
#[ignore = "needs the lab"]
fn an_ignore_rule_goes_with_its_object() {
    let site = Site::new("ignored");
    let plain = PLAIN.replace("spec:\n  selector", "spec:\n  replicas: 1\n  selector");
    site.write(&format!("-- workloads/shop/all.yaml --\n{plain}")).sibling(Apply::ClientSide);
    let rule = json!({"group": "apps", "kind": "Deployment", "jsonPointers": ["/spec/replicas"]});
    ignoring(&site, "workloads/shop", rule);
    site.with_root(&["NS", "NS-other"]);
    let command = "app/NS --only deploy/web --to argocd";
    site.handoff(&format!("{command}:NS-other")).exits(1).says("Deployment/web:/spec/replicas");
    site.handoff(&format!("{command}:NS-web {GO}")).exits(0);
    assert_scaling_holds(&site, "NS-web");
}

#[test]
#[ignore = "needs the lab"]
fn the_commits_do_not_sync_away_another_applications_password() {
    let site = Site::new("bystander");
    site.write("-- other/db.yaml --\n---\n{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {key: b25l}}");
    let mut other = site.publish().manifest("NS-other", "other", Apply::ClientSide);
    other["spec"]["syncPolicy"] = json!({"automated": {}});
    let other = site.lab.create_app(&other);
    other.wait_until("to have synced", |app| app["status"]["history"].is_array());
    site.lab.kubectl(&["patch", "-n", &site.ns, "secret/db", "-p", r#"{"data":{"key":"dHdv"}}"#]);
    wait_until("the rotation to be noticed", || {
        other.refresh().get()["status"]["sync"]["status"] == "OutOfSync"
    });
    site.helm("install web charts/web");

    let command =
        format!("release/web -n NS --to argocd:NS --chart charts/web --path apps/NS.yaml {GO}");
    site.handoff(&format!("{command} --accept reverts")).exits(1).says("loses-data:Secret/db");
    other.refresh();
    assert_eq!(site.assert_committed().get("secret/db")["data"]["key"], "dHdv");
}

#[test]
#[ignore = "needs the lab"]
fn ignore_changes_becomes_an_ignore_rule() {
    let site = Site::new("ignore-changes");
    let code = r#"resource "kubernetes_deployment_v1" "web" {
  metadata {
    name      = "web"
    namespace = "NS"
  }
  wait_for_rollout = false
  spec {
    replicas = 2
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "web"
          image = "web:1"
        }
      }
    }
  }
  lifecycle { ignore_changes = [spec[0].replicas] }
}"#;
    site.sibling(Apply::ClientSide).with_root(&["NS-other"]);
    site.provision("terraform", &format!("{PROVIDERS}\n{code}"));
    site.handoff(&format!("kubernetes_deployment_v1.web --to argocd:NS {GO}")).exits(0);
    assert_scaling_holds(&site, "NS");
}

#[test]
#[ignore = "needs the lab"]
fn a_placeholder_in_string_data_is_not_synced_over_the_real_value() {
    let site = Site::new("placeholder");
    site.write(
        "-- workloads/shop/a.yaml --\n---\n{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {key: unset}}",
    );
    ignoring(&site, "workloads/shop", json!({"kind": "Secret", "jsonPointers": ["/data"]}));
    site.with_root(&["NS"]);
    let patch = r#"{"stringData": {"key": "filled-at-run-time"}}"#;
    site.lab.kubectl(&["patch", "-n", &site.ns, "secret/api", "-p", patch]);
    let before = site.get("secret/api")["data"].clone();
    site.handoff(&format!("app/NS --to argocd:NS-new {GO}")).exits(1).says("Secret/api:/data/key");
    assert_eq!(site.get("secret/api")["data"], before);
}

#[test]
#[ignore = "needs the lab"]
fn the_old_applications_namespace_does_not_take_along_what_has_left_it() {
    let site = Site::new("kept-namespace");
    site.write(&format!(
        "-- workloads/shop/a.yaml --\n---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: NS}}}}\n\
         -- workloads/shop/b.yaml --\n{}",
        claim("data", "")
    ));
    site.child("NS", "workloads/shop", Apply::ClientSide).with_root(&["NS"]);
    let kept = ["pvc/data", &format!("namespace/{}", site.ns)];
    let before = site.living(&kept);
    site.handoff_by_pull_request("app/NS --only pvc/data --to argocd:NS-data");
    site.repo.git(&["rm", &format!("apps/{}.yaml", site.ns)]);
    site.publish().app("NS-root").refresh();
    wait_until("the Application to go", || !site.has_app("NS"));
    assert_eq!(site.living(&kept), before);
}

#[test]
#[ignore = "needs the lab"]
fn an_object_with_no_field_managers_is_handed_over() {
    let site = Site::new("unmanaged");
    site.write(&format!("-- workloads/shop/all.yaml --\n{PLAIN}"));
    site.child("NS", "workloads/shop", Apply::ClientSide).with_root(&["NS"]);
    let patch = r#"{"metadata": {"managedFields": [{}]}}"#;
    site.lab.kubectl(&["patch", "-n", &site.ns, "cm/web", "--type=merge", "-p", patch]);
    site.handoff(&format!("app/NS --to argocd:NS-new {GO} --timeout 60s")).exits(0);
    assert_eq!(site.tracker("cm/web"), "NS-new");
}
