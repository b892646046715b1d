//! A commit syncs every OutOfSync Application on its branch, not only the command's subject.

use serde_json::{Value, json};
use tenure_lab::{App, wait_until};

use crate::scene::{DEPLOYMENT, Scene};

/// An Application that syncs `path` at each commit to `revision`, with an emergency fix in its
/// ConfigMap.
fn with_hotfix(scene: &Scene, path: &str, revision: &str) -> App {
    let mut app = scene.repo.application(&format!("{}-{path}", scene.name), path, &scene.name);
    app["spec"]["source"]["targetRevision"] = revision.into();
    app["spec"]["syncPolicy"] = json!({"automated": {}});
    let app = scene.lab.create_app(&app);
    app.wait_until("to have synced", |app| app["status"]["history"].is_array());
    scene.kubectl(&format!(r#"patch cm {path} -p {{"data":{{"limit":"hotfix"}}}}"#));
    wait_until("the fix to be noticed", || {
        app.refresh().get()["status"]["sync"]["status"] == "OutOfSync"
    });
    app
}

fn declare(scene: &Scene, path: &str) {
    let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": path}, "data": {"limit": "git"}});
    scene.write(&format!("{path}/map.yaml"), &map);
}

fn limit(scene: &Scene, path: &str) -> Value {
    scene.get(&format!("cm/{path}"))["data"]["limit"].take()
}

#[test]
#[ignore = "needs the lab"]
fn a_push_undoes_another_applications_hotfix_only_when_accepted() {
    let scene = Scene::new("sibling");
    ["open", "paused", "tagged"].into_iter().for_each(|path| declare(&scene, path));
    scene.publish(&format!("-- web/web.yaml --\n{DEPLOYMENT}"));
    scene.repo.git(&["tag", "v1"]);
    scene.repo.git(&["push", "origin", "v1"]);
    scene.deploy("web");
    let open = with_hotfix(&scene, "open", "main");
    let others = [with_hotfix(&scene, "paused", "HEAD"), with_hotfix(&scene, "tagged", "v1")];
    scene.tenure("pause APP-paused --for 1h --reason test --apply --yes").exits(0);
    scene.kubectl("scale deploy/web --replicas 4");
    scene.wait_out_of_sync(1);

    scene.tenure_writing_nothing("resolve APP --keep").exits(0).says("At the merge, reverts:");
    let keep = "resolve APP --keep --push --apply --yes";
    let ran = scene.tenure_writing_nothing(keep).exits(1);
    ran.says("(1 difference)").says("reverts:ConfigMap/open").says("an edit by kubectl-patch");

    scene.tenure(&format!("{keep} --accept reverts")).exits(0).says("Back up");
    wait_until("the commit to undo the fix", || {
        open.refresh();
        limit(&scene, "open") == "git"
    });
    others.iter().for_each(|app| _ = app.refresh());
    assert_eq!([limit(&scene, "paused"), limit(&scene, "tagged")], ["hotfix", "hotfix"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_pin_in_git_minds_the_others_too() {
    let scene = Scene::new("pin-sibling");
    declare(&scene, "open");
    scene.write("apps/web.yaml", &scene.manifest());
    scene.release("good");
    scene.lab.create_app(&scene.parent_manifest());
    scene.wait_for_release("good");
    scene.release("bad");
    scene.wait_for_release("bad");
    with_hotfix(&scene, "open", "HEAD");
    let ran = scene.tenure_writing_nothing("pin APP --push --apply --yes");
    ran.exits(1).says("reverts:ConfigMap/open");
}
