//! What the old owner would not have deleted, the new one does not either.

use tenure_lab::{Run, wait_until};

use crate::site::{Apply, GO, PROVIDERS, Site, claim, release};

const GUARDED: &str = "annotations: {argocd.argoproj.io/sync-options: 'Prune=false,Delete=false'}";

fn crd(plural: &str) -> String {
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
         metadata: {{name: {plural}.NS.example.com}}\nspec:\n  group: NS.example.com\n  scope: Namespaced\n  \
         names: {{kind: K{plural}, plural: {plural}}}\n  \
         versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]"
    )
}

fn remove_application(site: &Site) {
    site.repo.git(&["rm", &format!("apps/{}.yaml", site.ns)]);
    site.publish().app("NS-root").refresh();
    wait_until("the Application to go", || !site.has_app("NS"));
}

#[test]
#[ignore = "needs the lab"]
fn what_helm_keeps_argo_cd_keeps_and_crds_lose_their_old_manager() {
    let site = Site::new("keep");
    site.write(&format!(
        "-- charts/web/templates/data.yaml --\n{}-- charts/web/crds/a.yaml --\n{}\n\
         -- charts/web/charts/sub/Chart.yaml --\n{{apiVersion: v2, name: sub, version: 1.0.0}}\n\
         -- charts/web/charts/sub/crds/b.yaml --\n{}",
        claim("data", "annotations: {helm.sh/resource-policy: Keep}"),
        crd("tops"),
        crd("subs"),
    ));
    site.sibling(Apply::ServerSide).with_root(&["NS-other"]).provision("terraform", &release(""));
    let crds = ["tops", "subs"].map(|plural| format!("crd/{plural}.{}.example.com", site.ns));
    let kept = ["pvc/data", &crds[0], &crds[1]];
    let before = site.living(&kept);
    site.handoff(&format!("helm_release.web --to argocd:NS {GO}")).exits(0).says("carried over");
    for crd in &crds {
        let managers = site.get(crd)["metadata"]["managedFields"].to_string();
        assert!(
            managers.contains("argocd") && !managers.contains("terraform"),
            "{crd}: {managers}"
        );
    }
    site.app("NS").refresh().wait_synced();
    site.lab.tenure(site.repo.dir(), &format!("drift {}", site.ns)).exits(0).says("No drift");

    site.terraform("terraform", "destroy -auto-approve");
    site.repo.git(&[
        "rm",
        "-r",
        "charts/web/templates/data.yaml",
        "charts/web/crds",
        "charts/web/charts",
    ]);
    assert_eq!(site.publish().prune("NS").living(&kept), before);
    remove_application(&site);
    assert_eq!(site.living(&kept), before);
}

#[test]
#[ignore = "needs the lab"]
fn what_terraform_would_not_destroy_outlives_the_application() {
    let site = Site::new("prevent");
    site.write(&format!("-- charts/web/templates/data.yaml --\n{}", claim("data", "")));
    site.sibling(Apply::ClientSide).with_root(&["NS-other"]);
    site.provision("terraform", &release("lifecycle { prevent_destroy = true }"));
    let kept = ["pvc/data", "deploy/web", "cm/web"];
    let before = site.living(&kept);
    site.handoff_by_pull_request("helm_release.web --to argocd:NS");
    assert!(!site.read("apps/NS.yaml").contains("finalizer"));
    site.repo.git(&["rm", "charts/web/templates/data.yaml"]);
    assert_eq!(site.publish().prune("NS").living(&kept), before);
    // This adds the finalizer by itself.
    site.lab.kubectl(&["delete", "-n", "argocd", "application", &format!("{}-root", site.ns)]);
    site.lab.argocd(&["app", "delete", &site.ns, "--yes"]);
    wait_until("the Application to go", || !site.has_app("NS"));
    assert_eq!(site.living(&kept), before);
}

#[test]
#[ignore = "needs the lab"]
fn a_protection_that_each_sync_would_overwrite_is_refused() {
    let site = Site::new("overwritten");
    let both = "annotations: {helm.sh/resource-policy: keep, argocd.argoproj.io/sync-options: Validate=false}";
    site.write(&format!("-- charts/web/templates/data.yaml --\n{}", claim("data", both))).publish();
    site.helm("install web charts/web");
    let command = "release/web -n NS --to argocd:NS";
    site.handoff(&format!("{command} --accept unguards"))
        .exits(1)
        .says("unguards:PersistentVolumeClaim/data");
    site.handoff(&format!("{command} --accept unguards:PersistentVolumeClaim/data")).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn what_argo_cd_would_not_delete_terraform_does_not() {
    for is_written in [false, true] {
        let site = Site::new("guarded");
        site.write(&format!("-- charts/web/templates/data.yaml --\n{}", claim("data", GUARDED)));
        site.provision("terraform", PROVIDERS)
            .child("NS", "charts/web", Apply::ClientSide)
            .with_root(&["NS"]);
        if is_written {
            let own = release("lifecycle { ignore_changes = [timeout] }");
            site.write(&format!("-- infra/web.tf --\n{own}")).publish();
        }
        let before = site.living(&["pvc/data"]);
        site.handoff(&format!("app/NS --to terraform:infra {GO}")).exits(0).says("prevent_destroy");
        site.terraform("terraform", "fmt -check -diff");
        let mut destroy = site.lab.command("terraform");
        destroy.current_dir(site.repo.dir().join("infra")).args(["destroy", "-auto-approve"]);
        assert!(destroy.try_run().is_err());
        site.repo.git(&["rm", "charts/web/templates/data.yaml"]);
        site.replace("charts/web/Chart.yaml", "1.0.0", "1.0.1")
            .terraform("terraform", "apply -auto-approve");
        site.living(&["secret/sh.helm.release.v1.web.v2"]);
        assert_eq!(site.living(&["pvc/data"]), before);
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_items_of_a_list_that_helm_keeps_outlive_the_application() {
    let site = Site::new("list");
    let head =
        "apiVersion: v1, kind: List, metadata: {annotations: {helm.sh/resource-policy: keep}}";
    let item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: item}}";
    site.write(&format!("-- charts/web/templates/list.yaml --\n---\n{{{head}, items: [{item}]}}"));
    site.sibling(Apply::ServerSide).with_root(&["NS-other"]).helm("install web charts/web");
    let before = site.living(&["cm/item"]);
    site.handoff(&format!("release/web -n NS --to argocd:NS {GO}")).exits(0);
    remove_application(&site);
    assert_eq!(site.living(&["cm/item"]), before);
}

#[test]
#[ignore = "needs the lab"]
fn a_secret_that_its_application_never_pruned_outlives_an_upgrade() {
    let site = Site::new("unpruned");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: key}, data: {a: c2VlZA==}}";
    site.write(&format!("-- charts/web/templates/key.yaml --\n---\n{secret}"));
    site.provision("terraform", PROVIDERS).child("NS", "charts/web", Apply::ClientSide);
    site.replace("apps/NS.yaml", "prune: true", "prune: false").with_root(&["NS"]);
    let before = site.living(&["secret/key"]);
    site.handoff(&format!("app/NS --to terraform:infra {GO}")).exits(0);
    site.repo.git(&["rm", "charts/web/templates/key.yaml"]);
    site.replace("charts/web/Chart.yaml", "1.0.0", "1.0.1")
        .terraform("terraform", "apply -auto-approve");
    site.living(&["secret/sh.helm.release.v1.web.v2"]);
    assert_eq!(site.living(&["secret/key"]), before);
}
