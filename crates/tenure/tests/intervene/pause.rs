use serde_json::{Value, json};
use tenure_lab::{ARGOCD_NAMESPACE, wait_until};

use crate::scene::Scene;

const PAUSE: &str = "pause APP --for 1h --reason incident";

fn project(scene: &Scene) -> Value {
    json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject",
        "metadata": {"name": scene.name, "namespace": ARGOCD_NAMESPACE},
        "spec": {"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]},
    })
}

fn live_project(scene: &Scene) -> Value {
    let mut project = scene.lab.get(ARGOCD_NAMESPACE, &format!("appproject/{}", scene.name));
    json!([project["spec"].take(), project["metadata"]["annotations"].take()])
}

fn in_own_project(scene: &Scene) -> Value {
    let mut app = scene.manifest();
    app["spec"]["project"] = json!(scene.name);
    app
}

/// Argo CD decides on a self-heal as it compares, so after a refresh one would have begun.
fn assert_an_edit_lasts(scene: &Scene) {
    scene.kubectl(r#"patch configmap settings -p {"data":{"release":"hotfix"}}"#);
    let app = scene.app();
    let last_sync = app.get()["status"]["operationState"].take();
    wait_until("the edit to be noticed", || {
        app.refresh().get()["status"]["sync"]["status"] == "OutOfSync"
    });
    let now = app.refresh().get();
    assert!(now["operation"].is_null() && now["status"]["operationState"] == last_sync);
    assert_eq!(scene.live_release(), "hotfix");
}

#[test]
#[ignore = "needs the lab"]
fn a_pause_holds_under_a_set_and_a_self_healing_parent_and_leaves_no_trace() {
    let scene = Scene::new("pause");
    scene.write("apps/project.yaml", &project(&scene));
    scene.write("apps/set.yaml", &scene.set_manifest(&in_own_project(&scene)));
    scene.release("v1");
    let parent = scene.lab.create_app(&scene.parent_manifest());
    scene.wait_for_release("v1");
    let before = live_project(&scene);

    scene.tenure_writing_nothing(PAUSE).exits(0).says("Add a deny sync window").says("Add --apply");
    scene.tenure_writing_nothing(&format!("{PAUSE} --apply")).exits(1).says("add --yes");
    scene.tenure(&format!("{PAUSE} --apply --yes")).exits(0).says("Cluster: lab");
    assert!(scene.writes() > 0, "the audit log shows none of tenure's writes");
    let paused = live_project(&scene);
    scene.tenure(&format!("{PAUSE} --apply --yes")).exits(0).says("Nothing to do");
    parent.sync();
    assert_eq!(live_project(&scene), paused);
    assert_an_edit_lasts(&scene);
    scene.tenure("who cm/settings -n APP").exits(0).says("when its pause ends");
    scene.tenure("map --live --owner app/APP").exits(0).says(", paused");
    for command in [
        "pause app/APP --for 1h --reason x",
        "resume app/APP",
        "resolve app/APP --restore",
        "unpin app/APP",
    ] {
        scene.tenure_writing_nothing(command).exits(0);
    }
    scene.tenure("resume APP -n APP").exits(2).says("is in namespace argocd");

    let overdue = || {
        let all = scene.tenure("check --live -o json").headlines("overdue-pause");
        all.iter().any(|headline| headline.contains(&format!("{} is still paused", scene.name)))
    };
    assert!(!overdue());
    scene.tenure("pause APP --for 1s --reason brief --apply --yes").exits(0);
    wait_until("the pause to be overdue", overdue);

    scene.tenure_writing_nothing("resume APP").exits(0).says("brief").says("hotfix");
    scene.tenure("resume APP --apply --yes").exits(0);
    assert_eq!(live_project(&scene), before);
    scene.wait_for_release("v1");
    scene.tenure("resume APP --apply --yes").exits(0).says("It is not paused");
}

#[test]
#[ignore = "needs the lab"]
fn a_parent_that_declares_the_windows_is_paused_too() {
    let scene = Scene::new("windows");
    let mut declared = project(&scene);
    declared["spec"]["syncWindows"] = json!([{"kind": "deny", "schedule": "0 0 1 1 *", "duration": "1m", "applications": ["other"]}]);
    scene.write("apps/project.yaml", &declared);
    scene.write("apps/web.yaml", &in_own_project(&scene));
    scene.release("v1");
    let parent = scene.lab.create_app(&scene.parent_manifest());
    scene.wait_for_release("v1");
    parent.refresh().wait_synced();
    let before = live_project(&scene);

    scene
        .tenure_writing_nothing(&format!("{PAUSE} --apply --yes"))
        .exits(1)
        .says("declares the sync windows")
        .says("--with-parents");
    assert_eq!(scene.tenure_interrupted(&format!("{PAUSE} --with-parents --apply --yes")), 2);
    assert_eq!(parent.refresh().get()["status"]["sync"]["status"], "OutOfSync");
    assert_an_edit_lasts(&scene);
    scene.tenure("resume APP-root").exits(0).says("It stays paused for the sake of");

    // The parent is resumed too, and would then take a sibling's data along.
    let mut sibling = scene.repo.application(&format!("{}-db", scene.name), "db", &scene.name);
    sibling["metadata"]["finalizers"] = json!(["resources-finalizer.argocd.argoproj.io"]);
    let id = format!("{}-root:argoproj.io/Application:argocd/{}-db", scene.name, scene.name);
    sibling["metadata"]["annotations"] = json!({"argocd.argoproj.io/tracking-id": id});
    sibling["metadata"]["labels"] =
        json!({"app.kubernetes.io/instance": format!("{}-root", scene.name)});
    let sibling = scene.lab.create_app(&sibling);
    parent.patch(json!({"spec": {"syncPolicy": {"automated": {"prune": true}}}}));
    parent.wait_until("to see it", |app| app["status"].to_string().contains("requiresPruning"));
    scene.tenure("resume APP --apply --yes").exits(1).says("loses-data:Application/");
    sibling.patch(json!({"metadata": {"finalizers": null}}));

    assert_eq!(scene.tenure_interrupted("resume APP --apply --yes"), 2);
    assert_eq!(live_project(&scene), before);
    assert!(
        !scene.lab.get(ARGOCD_NAMESPACE, "appproject/default").to_string().contains(&scene.name)
    );
    scene.wait_for_release("v1");
}

#[test]
#[ignore = "needs the lab"]
fn a_pause_lets_no_sync_through_a_change_freeze() {
    let scene = Scene::new("freeze");
    scene.lab.apply(ARGOCD_NAMESPACE, &project(&scene).to_string());
    scene.release("v1");
    let app = scene.lab.create_app(&in_own_project(&scene));
    scene.wait_for_release("v1");
    let mut frozen = project(&scene);
    frozen["spec"]["syncWindows"] = json!([{"kind": "allow", "schedule": "0 0 29 2 *", "duration": "1m", "namespaces": [scene.name]}]);
    scene.lab.apply(ARGOCD_NAMESPACE, &frozen.to_string());
    let before = live_project(&scene);

    scene.tenure(&format!("{PAUSE} --apply --yes")).exits(0).says("stops syncs by hand too");
    assert_an_edit_lasts(&scene);
    let restore = "resolve APP --restore --apply --yes";
    scene.tenure_writing_nothing(restore).exits(1).says("has a change freeze");
    app.patch(json!({"operation": {"initiatedBy": {"username": "lab"}, "sync": {}}, "status": {"operationState": null}}));
    app.wait_until("to hold the sync back", |app| {
        app["status"]["operationState"]["message"] == "Sync operation blocked by sync window"
    });

    scene.tenure("resume APP --apply --yes").exits(0);
    assert_eq!(live_project(&scene), before);
    scene.tenure_writing_nothing(restore).exits(1).says("the allow window \"0 0 29 2 *\" for 1m");
    assert_eq!(scene.live_release(), "hotfix");
}
