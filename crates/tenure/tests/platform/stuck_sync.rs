//! A recovery while the bad commit's automatic sync is still running.

use std::thread;

use serde_json::json;
use tenure_lab::{Component, wait_until};

use crate::scene::{APPLY, Scene, VALUES};

#[test]
#[ignore = "needs the lab"]
fn a_sync_that_waits_on_a_hook_is_ended_under_the_pause_and_a_change_freeze() {
    Scene::play(|scene| {
        scene.write_platform();
        scene.tenure(&format!("bootstrap {APPLY}")).exits(0);
        let (app, good) = (scene.lab.app("argocd"), scene.read(VALUES));
        scene.repo.write(VALUES, &format!("{good}image: argocd:broken\nendlessHook: true\n"));
        scene.repo.publish("Break Argo CD");
        wait_until("the sync to wait on the hook", || {
            let state = app.refresh().get()["status"]["operationState"].take();
            state["phase"] == "Running" && state["message"].to_string().contains("hook")
        });
        scene.repo.write(VALUES, &good);
        scene.repo.publish("Revert");
        let freeze = json!([{"kind": "allow", "schedule": "0 0 30 2 *", "duration": "1m", "applications": ["argocd"]}]);
        let patch = json!({"spec": {"syncWindows": freeze}});
        scene.lab.kubectl(&[
            "patch",
            "-n",
            "argocd",
            "appproject/platform",
            "--type=merge",
            "-p",
            &patch.to_string(),
        ]);

        // The controller is in the middle of a pass, waiting for a render, when tenure ends the sync.
        scene.lab.suspend(Component::RepoServer);
        app.patch(json!({"metadata": {"annotations": {"lab/nudge": "now"}}}));
        thread::scope(|scope| {
            let recover = "recover --fetch --to HEAD --apply --yes --timeout 40s";
            let run = scope.spawn(|| scene.tenure(recover));
            wait_until("the request to end it", || {
                run.is_finished() || app.get()["status"]["operationState"]["phase"] == "Terminating"
            });
            scene.lab.resume(Component::RepoServer);
            run.join().expect("it ran").exits(0).says("Done");
        });
        assert_eq!(scene.get("appproject/platform")["spec"]["syncWindows"], freeze);
        assert_eq!(app.get()["status"]["operationState"]["phase"], "Succeeded");
        assert_eq!(scene.controller_image(), "argocd:good");
    });
}
