//! What `--delegate` and `--keep` leave in the cluster when Argo CD syncs each commit.

use serde_json::{Value, json};
use tenure_lab::{ARGOCD_NAMESPACE, wait_until};
use tenure_manifest::yaml;

use crate::scene::{DEPLOYMENT, Scene};

const DELEGATE: &str = "resolve APP --delegate --push --apply --yes";
const KEEP: &str = "resolve APP --keep --push --apply --yes";
const LOGIN: &str = "-- web/login.yaml --\n---\n\
    {apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: b25l}}\n";
const FILL_LOGIN: &str =
    r#"patch secret login --field-manager external-secrets -p {"data":{"password":"dHdv"}}"#;

/// It syncs each commit, and does not heal.
fn automatic(scene: &Scene) -> Value {
    let mut app = scene.manifest();
    app["spec"]["syncPolicy"] = json!({"automated": {"prune": true}});
    app
}

fn start(scene: &Scene, app: &Value, files: &str) {
    scene.write("apps/web.yaml", app);
    scene.publish(files);
    scene.lab.apply(ARGOCD_NAMESPACE, &yaml::to_string(app));
    scene.app().refresh().wait_synced();
}

/// Argo CD decides on an automatic sync as it compares.
fn assert_settled_and_resumed(scene: &Scene) {
    scene.app().refresh().refresh().wait_synced();
    let project = scene.lab.get(ARGOCD_NAMESPACE, "appproject/default");
    assert!(!project.to_string().contains(&format!("\"{}\"", scene.name)), "it is still paused");
}

fn password(scene: &Scene) -> Value {
    scene.get("secret/login")["data"]["password"].take()
}

fn assert_delegation_keeps_the_password(scene: &Scene, changes: usize) {
    scene.kubectl(FILL_LOGIN);
    scene.wait_out_of_sync(1);
    let plan = scene.tenure_writing_nothing("resolve APP --delegate --only secret/login");
    plan.exits(0).says("The merge sets off an automatic sync");
    assert_eq!(scene.tenure_interrupted(&format!("{DELEGATE} --only secret/login")), changes);
    assert_settled_and_resumed(scene);
    assert_eq!(password(scene), "dHdv");
    scene.release("v2");
    scene.wait_for_release("v2");
    assert_eq!(password(scene), "dHdv");
}

#[test]
#[ignore = "needs the lab"]
fn a_delegated_value_outlasts_the_push_without_a_parent() {
    let scene = Scene::new("direct");
    start(&scene, &automatic(&scene), LOGIN);
    assert_delegation_keeps_the_password(&scene, 5);
}

#[test]
#[ignore = "needs the lab"]
fn a_delegated_value_outlasts_the_push_under_a_set_and_its_parent() {
    let scene = Scene::new("underset");
    scene.write("apps/set.yaml", &scene.set_manifest(&automatic(&scene)));
    scene.write("root.yaml", &scene.parent_manifest());
    scene.publish(LOGIN);
    scene.lab.create_app(&scene.parent_manifest());
    scene.app().refresh().wait_synced();
    assert_delegation_keeps_the_password(&scene, 4);
}

#[test]
#[ignore = "needs the lab"]
fn an_image_that_a_webhook_rewrites_is_not_delegated_and_a_new_one_is_deployed() {
    let scene = Scene::new("digest");
    scene.lab.mutate_deployments("digest.example.com", |object| {
        let path = "/spec/template/spec/containers/0/image";
        let image = object.pointer(path).and_then(Value::as_str).unwrap_or_default();
        let tagged = image.split('@').next().unwrap_or_default();
        json!([{"op": "replace", "path": path, "value": format!("{tagged}@sha256:{}", "ab".repeat(32))}])
    });
    let deployment =
        DEPLOYMENT.replacen("name: web", "name: web\n  labels: {digest.example.com: pinned}", 1);
    let image = || {
        scene.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"].to_string()
    };
    scene.write("apps/web.yaml", &automatic(&scene));
    scene.publish(&format!("-- web/web.yaml --\n{deployment}"));
    let app = scene.lab.create_app(&automatic(&scene));
    wait_until("the webhook to be called", || {
        app.sync();
        image().contains("@sha256")
    });
    scene.wait_out_of_sync(1);

    let drift = scene.tenure("drift APP").says("exempt the object");
    assert!(!drift.stdout.contains("--delegate"), "{}", drift.stdout);
    let ran = scene.tenure_writing_nothing(DELEGATE).exits(1);
    ran.says("would freeze the images").says("exempt the object");
    scene.publish(&format!("-- web/web.yaml --\n{}", deployment.replace("web:1", "web:2")));
    wait_until("the new image", || {
        app.refresh();
        image().contains("web:2")
    });
}

#[test]
#[ignore = "needs the lab"]
fn an_argument_is_not_delegated_since_argo_cd_would_then_freeze_the_whole_list() {
    let scene = Scene::new("args");
    let files =
        |second| format!("-- web/web.yaml --\n{DEPLOYMENT}\n          args: [one, {second}]");
    start(&scene, &automatic(&scene), &files("two"));
    let first = "/spec/template/spec/containers/0/args/0";
    scene.kubectl(&format!(
        r#"patch deploy/web --type json -p [{{"op":"replace","path":"{first}","value":"live"}}]"#
    ));
    scene.wait_out_of_sync(1);
    let ran = scene.tenure_writing_nothing(&format!("{DELEGATE} --only deploy/web")).exits(1);
    ran.says("would freeze all of spec.template.spec.containers[0].args");

    scene.app().patch(json!({"spec": {
        "ignoreDifferences": [{"group": "apps", "kind": "Deployment", "jsonPointers": [first]}],
        "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    }}));
    scene.publish(&files("three"));
    scene.app().refresh().sync();
    let container = &scene.get("deploy/web")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["args"], json!(["live", "two"]));
}

#[test]
#[ignore = "needs the lab"]
fn a_kept_value_and_one_that_cannot_be_kept_both_outlast_the_push() {
    let scene = Scene::new("outlast");
    let mut app = automatic(&scene);
    app["spec"]["source"]["helm"] = json!({"valuesObject": {"size": 2}});
    let template = DEPLOYMENT.replace("2 # enough", "{{ .Values.size }}");
    let login = LOGIN.replace("web/", "web/templates/");
    let chart = "-- web/Chart.yaml --\n{apiVersion: v2, name: web, version: 1.0.0}";
    start(&scene, &app, &format!("{chart}\n{login}-- web/templates/web.yaml --\n{template}"));
    scene.kubectl("scale deploy/web --replicas 3");
    scene.kubectl(r#"patch secret login -p {"data":{"password":"dHdv"}}"#);
    scene.wait_out_of_sync(2);
    let ran = scene.tenure_writing_nothing(KEEP).exits(1);
    ran.says("would overwrite:\n  Secret").says("tenure pause");
    assert_eq!(password(&scene), "dHdv");

    scene.kubectl(r#"patch secret login -p {"data":{"password":"b25l"}}"#);
    scene.wait_out_of_sync(1);
    let generation = scene.get("deploy/web")["metadata"]["generation"].take();
    assert_eq!(scene.tenure_interrupted(KEEP), 5);
    assert_settled_and_resumed(&scene);
    assert_eq!(scene.pushed(), ["+++ apps/web.yaml", "- size: 2", "+ size: 3"]);
    let after = scene.get("deploy/web");
    assert!(after["spec"]["replicas"] == 3 && after["metadata"]["generation"] == generation);
}

#[test]
#[ignore = "needs the lab"]
fn a_rule_that_trusts_a_field_manager_is_not_made_to_freeze_its_image() {
    for manager in ["kubectl-set", "image-bot"] {
        let scene = Scene::new("trusted");
        scene.publish(&format!("-- web/web.yaml --\n{DEPLOYMENT}"));
        let mut app = scene.manifest();
        app["spec"]["ignoreDifferences"] =
            json!([{"group": "apps", "kind": "Deployment", "managedFieldsManagers": [manager]}]);
        app["spec"]["syncPolicy"] = json!({});
        scene.write("apps/web.yaml", &app);
        scene.repo.publish("Add the Application");
        scene.lab.create_app(&app).sync();
        scene.kubectl(&format!("set image deploy/web web=web:hot --field-manager {manager}"));
        scene.kubectl("scale deploy/web --replicas 4");
        scene.wait_out_of_sync(1);
        let ran = scene.tenure("resolve APP --delegate --only deploy/web --apply --yes");
        ran.exits(1).says("RespectIgnoreDifferences");
        assert_eq!(scene.repo.git(&["status", "--porcelain"]), "");
    }
}
