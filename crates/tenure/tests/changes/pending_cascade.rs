//! `pending-cascade`.

use serde_json::{Value, json};
use tenure_lab::wait_until;

use crate::pieces::{FINALIZER, Site, deployment};

#[test]
#[ignore = "needs the lab"]
fn a_deletion_waits_for_the_controller() {
    let site = Site::new("cascade");
    let Site { lab, repo, namespace } = &site;
    repo.write("web/a.yaml", &deployment("web")).publish("Add a workload");
    let mut manifest = repo.application(namespace, "web", namespace);
    manifest["metadata"]["finalizers"] = json!([FINALIZER]);
    let app = lab.create_app(&manifest);
    app.sync();
    assert_eq!(site.headlines(&site.check("--live"), "pending-cascade"), [""; 0]);

    // The other tests need the controller, so this keeps it from just one Application.
    let skip =
        |value| json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": value}}});
    app.patch(skip(json!("true")));
    lab.kubectl(&["delete", "application", namespace, "-n", "argocd", "--wait=false"]);
    // Another test's Application may be on its way out too, and share the finding.
    let findings = site.check("--live").findings("pending-cascade");
    let [finding] = &findings[..] else { panic!("{findings:?}") };
    let is_web = |it: &Value| it["kind"] == "Deployment" && it["namespace"] == **namespace;
    assert!(finding["objects"].as_array().unwrap().iter().any(is_web), "{finding}");
    assert_eq!(finding["severity"], "error");
    app.patch(skip(json!(null)));
    wait_until("the cascade", || !site.exists("deploy/web"));
}
