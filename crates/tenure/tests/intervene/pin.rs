use std::process::Stdio;

use serde_json::{Value, json};
use tenure_lab::{ARGOCD_NAMESPACE, binary, wait_until, write_files};

use crate::scene::Scene;

const PIN: &str = "pin APP --apply --yes";
const UNPIN: &str = "unpin APP --apply --yes";

/// Deploys `good` and then `bad`, once `start` has made the Application. Gives the good commit.
fn rolled_out(scene: &Scene, start: impl FnOnce()) -> String {
    let good = scene.release("good");
    start();
    scene.wait_for_release("good");
    scene.release("bad");
    scene.wait_for_release("bad");
    good
}

fn assert_no_trace(scene: &Scene) {
    let metadata = scene.lab.kubectl(&[
        "get",
        "-n",
        ARGOCD_NAMESPACE,
        "application",
        &scene.name,
        "--show-managed-fields",
        "-o",
        "jsonpath={.metadata}",
    ]);
    assert!(
        metadata.contains("managedFields")
            && !metadata.contains("tenure-gate")
            && !metadata.contains("tenure.dev/pin"),
        "{metadata}"
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_pin_is_refused_under_a_self_healing_parent_until_that_ignores_it() {
    let scene = Scene::new("pin");
    scene.write("apps/web.yaml", &scene.manifest());
    let good = rolled_out(&scene, || drop(scene.lab.create_app(&scene.parent_manifest())));
    let parent = scene.lab.app(&format!("{}-root", scene.name));
    scene
        .tenure_writing_nothing(PIN)
        .exits(1)
        .says("puts the source back within seconds")
        .says("managedFieldsManagers: [tenure-gate]");

    parent.patch(json!({"spec": {
        "ignoreDifferences": [{"group": "argoproj.io", "kind": "Application", "managedFieldsManagers": ["tenure-gate"]}],
        "syncPolicy": {"syncOptions": ["RespectIgnoreDifferences=true"]},
    }}));
    scene.tenure_writing_nothing("pin APP").exits(0).says(&format!("HEAD -> {good}"));
    assert!(scene.tenure_interrupted(PIN) >= 1);
    assert_eq!(scene.live_release(), "good");
    parent.sync();
    scene.tenure(PIN).exits(0).says("Nothing to do");
    assert_eq!(scene.app().get()["spec"]["source"]["targetRevision"], good);

    // The parent has moved on meanwhile, and the bad version must not come back on the way.
    let mut moved = scene.manifest();
    moved["spec"]["source"]["targetRevision"] = json!("main");
    scene.write("apps/web.yaml", &moved);
    scene.release("fixed");
    scene.tenure_writing_nothing("unpin APP").exits(0).says("Pinned by");
    scene.tenure(UNPIN).exits(0);
    assert_eq!(scene.app().get()["spec"]["source"]["targetRevision"], "main");
    scene.wait_for_release("fixed");
    assert_no_trace(&scene);
    scene.tenure_writing_nothing(UNPIN).exits(0).says("Nothing to do");
}

#[test]
#[ignore = "needs the lab"]
fn a_pin_that_a_resumed_parent_undoes_is_foretold_and_reported() {
    let scene = Scene::new("undone");
    let spec = json!({"sourceRepos": ["*"], "destinations": [{"server": "*", "namespace": "*"}]});
    let project = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject",
        "metadata": {"name": scene.name}, "spec": spec,
    });
    scene.lab.apply(ARGOCD_NAMESPACE, &project.to_string());
    let mut parent = scene.parent_manifest();
    parent["spec"]["project"] = json!(scene.name);
    scene.write("apps/web.yaml", &scene.manifest());
    let good = rolled_out(&scene, || drop(scene.lab.create_app(&parent)));
    let is_reported = || {
        let all = scene.tenure("check --live -o json").headlines("undone-pin");
        all.iter().any(|it| it.contains(&format!("{} was pinned to {good}", scene.name)))
    };

    scene.tenure("pause APP-root --for 1h --reason rollback --apply --yes").exits(0);
    scene.tenure(PIN).exits(0).says("holds only while");
    scene.lab.app(&format!("{}-root", scene.name)).refresh();
    scene.tenure("map --live --owner app/APP").exits(0).says(", pinned");
    scene.tenure("drift APP-root").exits(1).says("is pinned").says("tenure unpin");
    assert!(!is_reported());

    scene.tenure("resume APP-root --apply --yes").exits(0).says("this ends its pin");
    scene.lab.app(&format!("{}-root", scene.name)).refresh();
    scene.wait_for_release("bad");
    assert!(is_reported());
    scene.tenure("pin APP").exits(1).says("would not hold");
    scene.tenure(UNPIN).exits(0);
    assert!(!is_reported());
}

#[test]
#[ignore = "needs the lab"]
fn several_sources_are_pinned_under_a_set_that_leaves_pinned_ones_alone() {
    let scene = Scene::new("pinset");
    let mut app = scene.manifest();
    let source = app["spec"].as_object_mut().unwrap().remove("source").unwrap();
    app["spec"]["sources"] =
        json!([source, {"repoURL": scene.repo.url(), "targetRevision": "HEAD", "ref": "values"}]);
    let mut set = scene.set_manifest(&app);
    let apply = |set: &Value| scene.lab.apply(ARGOCD_NAMESPACE, &set.to_string());
    let good = rolled_out(&scene, || apply(&set));
    let refusal = scene.tenure_writing_nothing(PIN).exits(1).says("puts the source back at once");

    set["spec"]["preservedFields"] = json!({"annotations": ["tenure.dev/pin"]});
    set["spec"]["ignoreApplicationDifferences"] =
        json!([{"jqPathExpressions": [refusal.stderr.split('\'').nth(1)]}]);
    apply(&set);
    scene.tenure(PIN).exits(0);
    set["spec"]["template"]["metadata"]["labels"] = json!({"seen": "yes"});
    set["spec"]["template"]["spec"]["sources"][1]["ref"] = json!("renamed");
    apply(&set);
    let pinned = scene
        .app()
        .wait_until("to get the label", |app| app["metadata"]["labels"]["seen"] == "yes")
        .get();
    assert!(
        pinned["spec"]["sources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|source| source["targetRevision"] == good)
    );
    assert_eq!(scene.live_release(), "good");

    scene.tenure(UNPIN).exits(0);
    scene.app().wait_until("to follow the template", |app| {
        app["spec"]["sources"] == set["spec"]["template"]["spec"]["sources"]
    });
    assert_no_trace(&scene);
}

#[test]
#[ignore = "needs the lab"]
fn a_chart_gets_its_version_and_inline_values_back_and_a_stuck_sync_is_ended() {
    let scene = Scene::new("pinchart");
    for version in ["1.0.0", "2.0.0"] {
        let chart = scene.lab.scratch_dir("chart");
        write_files(
            &chart,
            &format!(
                "-- Chart.yaml --\n{{apiVersion: v2, name: {}, version: {version}}}
-- templates/all.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {{name: settings, namespace: '{{{{ .Values.namespace | default .Release.Namespace }}}}'}}
data: {{release: '{version}-{{{{ .Values.word }}}}'}}",
                scene.name
            ),
        );
        scene.lab.publish_chart(chart);
    }
    let mut manifest = scene.manifest();
    manifest["spec"]["source"] = json!({"repoURL": scene.lab.charts_url(), "chart": scene.name, "targetRevision": "1.0.0", "helm": {"valuesObject": {"word": "planted"}}});
    manifest["spec"]["syncPolicy"]["retry"] =
        json!({"limit": 100, "backoff": {"duration": "5m", "maxDuration": "5m"}});
    let app = scene.lab.create_app(&manifest);
    scene.wait_for_release("1.0.0-planted");
    app.patch(json!({"spec": {"source": {"targetRevision": "2.0.0", "helm": {"valuesObject": {"word": "new", "namespace": "absent"}}}}}));
    let bad =
        app.wait_until("to retry", |app| app["status"]["operationState"]["retryCount"] == 1).get();

    scene
        .tenure("pause APP --for 1h --reason stuck --apply --yes")
        .exits(0)
        .says("A sync is in flight");
    let ran = scene
        .tenure(PIN)
        .exits(0)
        .says("end the operation in flight")
        .says("valuesObject.word changes");
    assert!(!ran.stdout.contains("planted"));
    assert_eq!(app.get()["spec"]["source"], manifest["spec"]["source"]);
    assert_eq!(app.get()["status"]["sync"]["status"], "Synced");
    scene.tenure("pin APP --history 7").exits(1).says("has no entry 7");
    scene.tenure("pin APP --to 9.9.9 --apply --yes").exits(1).says("cannot render");
    scene.tenure(UNPIN).exits(0);
    assert_eq!(app.get()["spec"]["source"], bad["spec"]["source"]);
    scene.tenure("resume APP --apply --yes").exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn a_pin_in_git_commits_only_its_own_edit() {
    let scene = Scene::new("pingit");
    scene.write("apps/web.yaml", &scene.manifest());
    scene.write("root.yaml", &scene.parent_manifest());
    let good = rolled_out(&scene, || drop(scene.lab.create_app(&scene.parent_manifest())));
    let file = || std::fs::read_to_string(scene.repo.dir().join("apps/web.yaml")).unwrap();
    let original = file();

    scene.repo.write("apps/web.yaml", &format!("{original}# mine\n"));
    scene
        .tenure_writing_nothing(&format!("{PIN} --push"))
        .exits(1)
        .says("apps/web.yaml is already modified");
    scene.repo.write("apps/web.yaml", &original).commit("Mine");
    scene
        .tenure_writing_nothing(&format!("{PIN} --push"))
        .exits(1)
        .says("would also publish 1 commit");
    scene.repo.push();
    scene.repo.write("notes.txt", "mine").git(&["add", "notes.txt"]);

    scene.tenure_writing_nothing("pin APP --push").exits(0).says("-     targetRevision: HEAD");
    scene.tenure(&format!("{PIN} --in-git")).exits(1).says("have to be merged");
    assert!(file().contains(&good));
    assert!(scene.tenure_interrupted(&format!("{PIN} --push")) >= 2);
    assert_eq!(scene.live_release(), "good");
    assert_eq!(
        scene.repo.git(&["show", "--name-only", "--format=", "origin/main"]),
        "apps/web.yaml\n"
    );
    assert_eq!(scene.repo.git(&["status", "--porcelain"]), "A  notes.txt\n");

    scene.tenure(UNPIN).exits(1).says("is in Git");
    scene.tenure(&format!("{UNPIN} --push")).exits(0);
    assert_eq!(file(), original);
    scene.wait_for_release("bad");
}

#[test]
#[ignore = "needs the lab"]
fn two_runs_do_not_interleave_and_a_killed_one_blocks_nobody() {
    let scene = Scene::new("lock");
    // No controller looks at this one, so the first run waits, holding its lock.
    let mut manifest = scene.manifest();
    manifest["metadata"]["annotations"] = json!({"argocd.argoproj.io/skip-reconcile": "true"});
    let app = scene.lab.create_app(&manifest);
    let arguments = ["pin", &scene.name, "--to", "v1", "--apply", "--yes"];
    let mut first = scene
        .lab
        .command(binary())
        .args(arguments)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    wait_until("the first run to pin", || app.get()["spec"]["source"]["targetRevision"] == "v1");

    let here = scene.tenure(UNPIN);
    let mut elsewhere = scene.lab.command(binary());
    elsewhere.env("TENURE_STATE_DIR", scene.lab.scratch_dir("machine"));
    let elsewhere =
        tenure_lab::Ran::of(elsewhere, scene.repo.dir(), &UNPIN.replace("APP", &scene.name));
    first.kill().unwrap();
    first.wait().unwrap();
    here.exits(1).says("another run of tenure is working on").says("this machine");
    elsewhere
        .exits(1)
        .says("another run of tenure is working on")
        .says(&format!("process {}", first.id()));

    let next = scene.tenure(UNPIN).exits(0);
    assert!(!next.stderr.contains("is locked by"), "{}", next.stderr);
    assert!(!scene.lab.kubectl(&["get", "leases", "-n", ARGOCD_NAMESPACE]).contains(&scene.name));
}
