//! Releases and Applications to Terraform.

use serde_json::json;
use tenure_lab::tools;

use crate::site::{Apply, GO, PLAIN, Site, TEMPLATE, release};

fn root_with(site: &Site, provider: &str, code: &str) {
    site.write(&format!("-- infra/main.tf --\nprovider \"{provider}\" {{}}\n{code}")).publish();
    site.terraform("terraform", "init");
}

fn assert_removal_works(site: &Site, file: &str) {
    site.remove_extra_from(file);
    if file == TEMPLATE {
        site.replace("charts/web/Chart.yaml", "1.0.0", "1.0.1");
    }
    site.terraform("terraform", "apply -auto-approve");
    assert_eq!(site.get("cm/web")["data"], json!({"kept": "yes"}));
}

#[test]
#[ignore = "needs the lab"]
fn a_release_is_imported_with_its_values() {
    let site = Site::new("import");
    root_with(&site, "helm", "");
    site.helm("install web charts/web --set replicas=2,image=web:2");
    let uids = site.uids();

    site.handoff(&format!("release/web -n NS --to terraform {GO}")).exits(0);

    site.assert_committed().terraform("terraform", "fmt -check");
    // With the values left out, Helm would reuse them only until the first `set`.
    site.replace(
        "infra/web.tf",
        "  values",
        "  set = [{ name = \"unrelated\", value = \"1\" }]\n  values",
    );
    assert_removal_works(&site, TEMPLATE);
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn a_resource_that_is_written_already_must_have_the_deployed_values() {
    let site = Site::new("written");
    root_with(&site, "helm", &release(""));
    site.helm(&format!("install web charts/web {} --set image=web:2", tools::helm_client_side()));
    let (uids, command) = (site.uids(), format!("release/web -n NS --to terraform:infra {GO}"));

    site.handoff(&command)
        .exits(1)
        .says("containers/0/image: it would change, which restarts its pods");
    root_with(&site, "helm", &release("values = [\"image: web:2\"]"));
    site.handoff(&command).exits(0);

    assert_eq!(site.terraform("terraform", "state list"), "helm_release.web\n");
    assert_eq!(site.uids(), uids);
}

/// A new Application of the old name would prune whatever still bore its mark.
fn assert_argo_cannot_delete(site: &Site) {
    assert!(!site.assert_committed().has_app("NS"));
    site.write(
        "-- unrelated/map.yaml --\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: unrelated}}",
    )
    .publish();
    let app = site.lab.create_app(&site.manifest("NS", "unrelated", Apply::ClientSide));
    assert_eq!(app.try_sync(json!({"prune": true}))["phase"], "Succeeded");
    site.lab.kubectl(&["delete", "cm/unrelated", "-n", &site.ns]);
}

#[test]
#[ignore = "needs the lab"]
fn a_cascading_child_of_a_pruning_parent_becomes_a_release_step_by_step() {
    let site = Site::new("child");
    root_with(&site, "helm", "");
    site.child("NS", "charts/web", Apply::ServerSide);
    site.with_root(&["NS"]);
    let uids = site.uids();

    assert!(site.handoff_step_by_step(&format!("app/NS --to terraform {GO}")) >= 5);

    assert_argo_cannot_delete(&site);
    assert_removal_works(&site, TEMPLATE);
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn an_application_of_plain_manifests_becomes_kubernetes_manifests() {
    let site = Site::new("plain");
    site.write(&format!("-- web/all.yaml --\n{PLAIN}"));
    root_with(&site, "kubernetes", "");
    let mut app = site.manifest("NS", "web", Apply::ClientSide);
    app["metadata"]["finalizers"] = json!([crate::site::FINALIZER]);
    site.lab.create_app(&app).sync();
    let uids = site.uids();

    site.handoff(&format!("app/NS --to terraform {GO}")).exits(0);

    site.terraform("terraform", "fmt -check");
    assert_argo_cannot_delete(&site);
    assert_removal_works(&site, &format!("infra/{}.tf", site.ns.replace('-', "_")));
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn terraform_keeps_a_release_that_both_have_deployed() {
    let site = Site::new("keeps");
    site.provision("terraform", &release(""));
    site.lab.create_app(&site.manifest("NS", "charts/web", Apply::ServerSide)).sync();
    let uids = site.uids();

    site.handoff(&format!("app/NS --to terraform {GO}")).exits(0);

    assert_argo_cannot_delete(&site);
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn a_handoff_to_argo_cd_is_reversed_under_the_old_address() {
    let site = Site::new("back");
    let address = format!("helm_release.{}", site.ns.replace('-', "_"));
    let label = format!("\"{}\"", &address["helm_release.".len()..]);
    site.provision("tofu", &release("").replacen("\"web\"", &label, 1));
    let uids = site.uids();

    site.handoff(&format!("{address} --to argocd:NS {GO}")).exits(0);
    site.handoff(&format!("app/NS --to terraform {GO}")).exits(0);

    assert_eq!(site.terraform("tofu", "state list").trim(), address);
    assert_argo_cannot_delete(&site);
    assert_eq!(site.uids(), uids);
}
