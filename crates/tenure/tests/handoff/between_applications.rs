//! From one Application to another, with pruning and self-healing on.

use serde_json::json;

use crate::site::{Apply, FINALIZER, GO, PLAIN, Site, TEMPLATE};

#[test]
#[ignore = "needs the lab"]
fn an_application_is_renamed_and_its_release_is_not() {
    let site = Site::new("rename");
    site.child("NS", "charts/web", Apply::ServerSide).replace(
        "apps/NS.yaml",
        "releaseName: web",
        "skipCrds: true # ours",
    );
    site.with_root(&["NS"]);
    let (uids, config_map) = (site.uids(), format!("cm/{}", site.ns));

    site.handoff(&format!("app/NS --to argocd:NS-new {GO}")).exits(0);

    assert!(!site.assert_committed().has_app("NS"));
    assert!(site.read("apps/NS-new.yaml").contains("# ours"));
    let app = site.app("NS-new").get();
    assert_eq!(app["spec"]["syncPolicy"]["automated"], json!({"prune": true, "selfHeal": true}));
    assert_eq!(app["metadata"]["finalizers"], json!([FINALIZER]));
    site.assert_removal_works("NS-new", TEMPLATE, &config_map);
    assert_eq!(site.uids(), uids);
}

fn with_two_applications(prefix: &str) -> Site {
    let site = Site::new(prefix);
    site.write(&format!("-- workloads/shop/all.yaml --\n{PLAIN}---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: shop}}}}"));
    site.child("NS", "workloads/shop", Apply::ClientSide).sibling(Apply::ServerSide);
    site.with_root(&["NS", "NS-other"]);
    site
}

/// Deletes the old Application with all that it still holds.
fn cascade(site: &Site) {
    site.repo.git(&["rm", &format!("apps/{}.yaml", site.ns)]);
    site.publish().app("NS-root").refresh();
    tenure_lab::wait_until("the old Application to go", || !site.has_app("NS"));
    assert_eq!(site.lab.try_get(&site.ns, "sa/shop"), None);
}

#[test]
#[ignore = "needs the lab"]
fn objects_survive_a_merge_that_the_old_application_sees_first() {
    let site = with_two_applications("split");
    let (uids, command) =
        (site.uids(), "app/NS --only deploy/web --only cm/web --to argocd:NS-other --apply --yes");

    site.handoff(command).exits(1).says("have to be merged");
    site.publish().app("NS").refresh().try_sync(json!({"prune": true}));
    assert_eq!(site.uids(), uids);
    site.handoff("app/NS --abort --apply --yes")
        .exits(1)
        .says("too late")
        .says("--to argocd:split");
    site.handoff(&format!("{command} --push")).exits(0);

    assert_eq!(site.assert_committed().tracker("deploy/web"), "NS-other");
    assert!(
        site.get("cm/web")["metadata"]["annotations"]["argocd.argoproj.io/sync-options"].is_null()
    );
    cascade(&site);
    site.assert_removal_works("NS-other", "workloads/other/configmap-web.yaml", "cm/web");
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn objects_that_were_copied_first_move_and_others_get_a_new_application() {
    let site = with_two_applications("copied");
    let copy = PLAIN.split("---").next().unwrap();
    site.write(&format!("-- copy/web.yaml --\n{copy}")).publish();
    site.lab.create_app(&site.manifest("NS-copy", "copy", Apply::ClientSide)).refresh();
    let uids = site.uids();

    site.handoff(&format!("cm/web -n NS --to argocd:NS-copy {GO}")).exits(0);
    site.handoff(&format!("app/NS --only deploy/web --to argocd:NS-web {GO}")).exits(0);

    assert_eq!([site.tracker("cm/web"), site.tracker("deploy/web")], ["NS-copy", "NS-web"]);
    cascade(site.assert_committed());
    site.assert_removal_works("NS-copy", "copy/web.yaml", "cm/web");
    assert_eq!(site.uids(), uids);
}
