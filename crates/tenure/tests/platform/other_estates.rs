//! `recover` on what `init` did not write: plain manifests, one source, applied client-side.

use serde_json::{Value, json};
use tenure_lab::{GitRepo, Lab};

const CONTROLLER: &str = "deployment/argocd-application-controller";

fn publish(repo: &GitRepo, container: Value) -> String {
    let labels = json!({"app": "controller"});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "argocd-application-controller"},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
    });
    repo.write("install/controller.json", &deployment.to_string()).publish("Change the controller")
}

#[test]
#[ignore = "needs the lab"]
fn a_client_side_install_is_restored_and_then_fixed_forward() {
    let lab = Lab::shared();
    let (namespace, repo) = (lab.namespace("plain"), lab.git_repo("plain"));
    let container =
        || lab.get(&namespace, CONTROLLER)["spec"]["template"]["spec"]["containers"][0].clone();
    let recover = |flags: &str| lab.tenure(repo.dir(), &format!("recover --apply --yes {flags}"));
    publish(&repo, json!({"name": "main", "image": "argocd:1"}));
    let app = lab.create_app(&repo.application(&namespace, "install", &namespace));
    app.sync().wait_healthy();
    publish(&repo, json!({"name": "main", "image": "argocd:broken", "args": ["--bad"]}));
    app.refresh().sync();
    app.patch(json!({"spec": {"syncPolicy": {"automated": {"selfHeal": true}}}}));

    recover("--to no-such-commit").exits(2).says("has a revision no-such-commit");
    recover("").exits(1).says("Argo CD runs again");
    assert_eq!(lab.tracker(&namespace, CONTROLLER).as_ref(), Some(&namespace));
    app.refresh();
    assert_eq!((&container()["image"], &container()["args"]), (&json!("argocd:1"), &Value::Null));

    let fix = publish(&repo, json!({"name": "main", "image": "argocd:2"}));
    recover("").exits(1).says(&format!("--to {fix}"));
    recover("--to HEAD").exits(0);
    app.refresh().wait_synced().wait_healthy();
    assert_eq!(container()["image"], "argocd:2");

    app.patch(json!({"spec": {"syncPolicy": null}}));
    lab.kubectl(&["delete", "-n", &namespace, CONTROLLER]);
    recover("").exits(0).says("Not running");
    assert_eq!(container()["image"], "argocd:2");
}
