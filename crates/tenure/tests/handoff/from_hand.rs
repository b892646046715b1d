//! Releases and objects that a person installed, to Argo CD.

use serde_json::json;

use crate::site::{Apply, GO, PLAIN, Site, TEMPLATE};

#[test]
#[ignore = "needs the lab"]
fn a_helm_4_release_goes_to_an_application_that_claims_it_too() {
    let site = Site::new("helm4");
    site.helm("install web charts/web").helm("upgrade web charts/web");
    site.lab.create_app(&site.manifest("NS", "charts/web", Apply::ServerSide)).sync();
    let uids = site.uids();

    // With no file to edit there is nothing to merge.
    site.handoff("release/web -n NS --to argocd --apply --yes").exits(0);

    site.assert_committed().assert_helm_cannot_uninstall("web");
    site.assert_removal_works("NS", TEMPLATE, "cm/web");
    assert_eq!(site.uids(), uids);
    site.handoff("release/web -n NS --to argocd").exits(0).says("Nothing to do");
}

#[test]
#[ignore = "needs the lab"]
fn a_client_side_release_of_a_remote_chart_gets_an_application_of_its_own() {
    let site = Site::new("helm3");
    site.replace("charts/web/Chart.yaml", "name: web", "name: remote");
    site.lab.publish_chart(site.repo.dir().join("charts/web"));
    site.repo.git(&["checkout", "."]);
    let url = site.lab.charts_url();
    let client_side = tenure_lab::tools::helm_client_side();
    site.helm(&format!("install web remote --repo {url} {client_side} --set replicas=2,hook=true"));
    let uids = site.uids();
    let command = format!("release/web -n NS --to argocd:NS {GO}");

    site.handoff(&command).exits(1).says("--chart");
    site.handoff(&format!("{command} --chart {url}"))
        .exits(1)
        .says("hook:ConfigMap/migrate: it would run again");
    site.handoff(&format!("{command} --chart {url} --accept hook")).exits(0);

    let source = &site.assert_committed().app("NS").get()["spec"]["source"];
    assert_eq!([&source["chart"], &source["targetRevision"]], ["remote", "1.0.0"]);
    site.assert_helm_cannot_uninstall("web");
    assert_eq!(site.uids(), uids, "the hook's object is the same too");
    site.app("NS")
        .patch(json!({"spec": {"source": {"helm": {"valuesObject": {"replicas": 1}}}}}))
        .sync();
    assert_eq!(site.get("deploy/web")["spec"]["replicas"], 1);
}

#[test]
#[ignore = "needs the lab"]
fn objects_get_manifests_with_what_people_have_changed_since() {
    let site = Site::new("kubectl");
    site.lab.apply(&site.ns, PLAIN);
    site.lab.kubectl(&["scale", "deploy/web", "--replicas=2", "-n", &site.ns]);
    site.lab.kubectl(&[
        "create",
        "secret",
        "generic",
        "web",
        "--from-literal=key=hunter22",
        "-n",
        &site.ns,
    ]);
    let uids = site.uids();

    let refused = site.handoff(&format!("secret/web -n NS --to argocd:NS {GO}")).exits(1);
    assert!(!refused.says("would be written into Git").stderr.contains("hunter22"));
    site.handoff(&format!("deploy/web -n NS --to argocd:NS {GO}")).exits(0);
    // The Application exists by now, and gets one more file.
    site.handoff(&format!("cm/web -n NS --to argocd:NS {GO}")).exits(0);

    assert!(
        site.assert_committed().read("workloads/NS/deployment-web.yaml").contains("replicas: 2")
    );
    site.assert_removal_works("NS", "workloads/NS/configmap-web.yaml", "cm/web");
    assert_eq!(site.uids(), uids);
}
