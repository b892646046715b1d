use serde_json::json;

use crate::scene::{DEPLOYMENT, Scene};

const RESTORE: &str = "resolve APP --restore --apply --yes";

#[test]
#[ignore = "needs the lab"]
fn a_restore_warns_first_spares_added_fields_and_never_prunes() {
    let scene = Scene::new("restore");
    scene.publish(&format!(
        "-- web/web.yaml --\n{DEPLOYMENT}
-- web/budget.yaml --
---
{{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {{name: web}}, spec: {{minAvailable: 3, selector: {{matchLabels: {{app: web}}}}}}}}
-- web/secret.yaml --
---
{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{password: planted-one}}}}
-- web/account.yaml --
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: web}}}}
-- web/old.yaml --
---
{{apiVersion: v1, kind: ConfigMap, metadata: {{name: old}}}}"
    ));
    let app = scene.lab.create_app(&scene.repo.application(&scene.name, "web", &scene.name));
    app.patch(json!({"spec": {"syncPolicy": {"syncOptions": ["ServerSideApply=true"]}}})).sync();
    scene.repo.git(&["rm", "web/old.yaml"]);
    scene.repo.publish("Drop it");
    scene.kubectl("scale deploy/web --replicas 4");
    scene.kubectl("set image deploy/web web=web:2");
    scene.kubectl("set env deploy/web HOTFIX=1");
    scene.kubectl(r#"patch secret login -p {"stringData":{"password":"planted-two"}}"#);
    scene.kubectl("delete serviceaccount web");
    scene.wait_out_of_sync(4);

    let plan = scene
        .tenure_writing_nothing("resolve APP --restore")
        .exits(0)
        .says("spec.replicas: 4 -> 2")
        .says("its pods will restart")
        .says("PodDisruptionBudget web wants 3 available")
        .says("unless you add --remove-added")
        .says("a restore never prunes")
        .says("data.password");
    assert!(
        !plan.stdout.contains("planted") && !plan.stdout.contains("cGxhbnRl"),
        "{}",
        plan.stdout
    );
    scene.tenure("resolve APP --restore --only cm/absent").exits(2).says("has no ConfigMap absent");
    scene.tenure("resolve APP").exits(2).says("say --restore, --keep or --delegate");

    let ran = scene.tenure(&format!("{RESTORE} --only deploy/web")).exits(0);
    let container = || scene.get("deploy/web")["spec"]["template"]["spec"]["containers"][0].take();
    assert_eq!(
        (&container()["image"], &container()["env"][0]["name"]),
        (&json!("web:1"), &json!("HOTFIX"))
    );
    assert!(scene.lab.try_get(&scene.name, "serviceaccount/web").is_none());
    assert_eq!(
        app.get()["status"]["operationState"]["operation"]["sync"]["syncOptions"],
        json!(["ServerSideApply=true"])
    );

    let backup = ran.stderr.lines().find_map(|line| line.split_once("replace -f ")).unwrap().1;
    #[cfg(unix)]
    assert_eq!(
        std::os::unix::fs::MetadataExt::mode(&std::fs::metadata(backup).unwrap()) & 0o777,
        0o600
    );
    scene.kubectl(&format!("replace -f {backup}"));
    assert_eq!(container()["image"], "web:2");
    scene.wait_out_of_sync(4);

    assert_eq!(scene.tenure_interrupted(&format!("{RESTORE} --remove-added")), 2);
    assert_eq!((&container()["image"], &container()["env"]), (&json!("web:1"), &json!(null)));
    let password = || scene.get("secret/login")["data"]["password"].take();
    assert_eq!(password(), "cGxhbnRlZC10d28=");
    scene.tenure(&format!("{RESTORE} --only Secret/login")).exits(0);
    assert_eq!(password(), "cGxhbnRlZC1vbmU=");
    scene.wait_out_of_sync(1);
    scene.get("configmap/old");
    scene.tenure_writing_nothing(RESTORE).exits(0).says("Nothing to do");
}

#[test]
#[ignore = "needs the lab"]
fn a_restore_refuses_an_immutable_field_a_second_owner_and_a_blind_spot() {
    let scene = Scene::new("refusal");
    let settings =
        "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}";
    scene.publish(&format!("-- web/web.yaml --\n{DEPLOYMENT}\n-- web/settings.yaml --\n{settings}\n-- other/settings.yaml --\n{}", settings.replace("a: b", "a: c")));
    scene.deploy("web");
    scene.publish(&format!(
        "-- web/web.yaml --\n{}",
        DEPLOYMENT.replace("{app: web}", "{app: other}")
    ));
    let other = scene.repo.application(&format!("{}-other", scene.name), "other", &scene.name);
    scene.lab.create_app(&other).sync();
    scene.wait_out_of_sync(2);

    scene
        .tenure_writing_nothing(&format!("{RESTORE} --only deploy/web"))
        .exits(1)
        .says("spec.selector: field is immutable");
    scene
        .tenure_writing_nothing(&format!("{RESTORE} --only cm/settings"))
        .exits(1)
        .says(&format!("has a second owner, Application {}-other", scene.name));
    scene.app().patch(json!({"spec": {"source": {"path": "absent"}}})).refresh();
    scene.tenure_writing_nothing(RESTORE).exits(1).says("Argo CD has not compared");
}

#[test]
#[ignore = "needs the lab"]
fn a_rollout_that_never_ends_stops_short_and_shows_its_warnings() {
    let scene = Scene::new("stuck");
    scene.publish(&format!("-- web/web.yaml --\n{DEPLOYMENT}"));
    scene.deploy("web");
    scene.publish(&format!("-- web/web.yaml --\n{DEPLOYMENT}\n      priorityClassName: absent\n  progressDeadlineSeconds: 3"));
    scene.wait_out_of_sync(1);
    scene
        .tenure(RESTORE)
        .exits(1)
        .says("passed its progress deadline")
        .says("FailedCreate")
        .says("To go back");
}

#[test]
#[ignore = "needs the lab"]
fn an_object_that_differs_only_in_ignored_fields_is_not_synced() {
    let scene = Scene::new("restore-ignored");
    scene.publish(&format!(
        "-- web/web.yaml --\n{DEPLOYMENT}\n-- web/map.yaml --\n---\n\
         {{apiVersion: v1, kind: ConfigMap, metadata: {{name: state}}, data: {{leader: none}}}}"
    ));
    let rule = json!({"kind": "ConfigMap", "jsonPointers": ["/data"]});
    scene.deploy("web").patch(json!({"spec": {"ignoreDifferences": [rule]}}));
    scene.kubectl(r#"patch configmap state -p {"data":{"leader":"a"}}"#);
    scene.kubectl("scale deploy/web --replicas 4");
    scene.wait_out_of_sync(1);
    scene.tenure(RESTORE).exits(0).says("the Application ignores the field");
    assert_eq!(scene.get("configmap/state")["data"]["leader"], "a");
    assert_eq!(scene.get("deploy/web")["spec"]["replicas"], 2);
}
