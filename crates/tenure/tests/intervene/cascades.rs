//! Writes that reach data by way of another object: an owner, a set or a child Application.

use serde_json::{Value, json};
use tenure_lab::{ARGOCD_NAMESPACE, wait_until};

use crate::pin_data::{claim, living, logged_out};
use crate::scene::Scene;

const PIN: &str = "pin APP --apply --yes --timeout 60s";

fn pruning(mut app: Value) -> Value {
    app["spec"]["syncPolicy"] = json!({"automated": {"prune": true}});
    app
}

/// Rolls out `good` with `before`, and then `bad` with `after`.
fn roll_out(scene: &Scene, before: Option<&Value>, after: &Value) {
    before.inspect(|it| scene.write("web/subject.yaml", it));
    scene.release("good");
    scene.lab.create_app(&pruning(scene.manifest()));
    scene.wait_for_release("good");
    scene.write("web/subject.yaml", after);
    scene.release("bad");
    scene.wait_for_release("bad");
}

fn define_ledger(scene: &Scene, group: &str) {
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("ledgers.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Ledger", "plural": "ledgers"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}],
        },
    });
    scene.lab.apply("", &definition.to_string());
    scene.lab.kubectl(&["wait", "--for=condition=Established", &format!("crd/ledgers.{group}")]);
}

fn await_claim(scene: &Scene, app: &str, name: &str) {
    scene.lab.app(app).wait_until("to list its claim", |app| {
        app["status"]["resources"]
            .as_array()
            .is_some_and(|it| it.iter().any(|it| it["name"] == name))
    });
    wait_until("the claim", || living(scene, &format!("pvc/{name}")).is_some());
}

#[test]
#[ignore = "needs the lab"]
fn a_pin_keeps_a_custom_resource_that_owns_a_claim() {
    let scene = Scene::new("owner");
    // Its group is one that holds no data of its own.
    let group = "keda.sh";
    define_ledger(&scene, group);
    let (version, ledger) = (format!("{group}/v1"), format!("ledgers.{group}/books"));
    roll_out(
        &scene,
        None,
        &json!({"apiVersion": version, "kind": "Ledger", "metadata": {"name": "books"}}),
    );
    let mut data = claim("books", None);
    let uid = scene.get(&ledger)["metadata"]["uid"].take();
    data["metadata"]["ownerReferences"] =
        json!([{"apiVersion": version, "kind": "Ledger", "name": "books", "uid": uid}]);
    scene.lab.apply(&scene.name, &data.to_string());

    scene.tenure(PIN).exits(0).says("Kept, though this version lacks it: Ledger");
    scene.wait_for_release("good");
    assert!(living(&scene, &ledger).is_some() && living(&scene, "pvc/books").is_some());
}

#[test]
#[ignore = "needs the lab"]
fn no_command_takes_an_application_with_data_out_of_its_set() {
    let scene = Scene::new("shrunk");
    let set = |tenants: &[&str]| {
        let mut set =
            scene.set_manifest(&pruning(scene.repo.application("", "{{name}}", &scene.name)));
        set["spec"]["generators"][0]["list"]["elements"] =
            tenants.iter().map(|it| json!({"name": it})).collect();
        set["spec"]["template"]["metadata"]["name"] = format!("{}-{{{{name}}}}", scene.name).into();
        set
    };
    for tenant in ["a", "b", "c"] {
        scene.write(&format!("{tenant}/claim.yaml"), &claim(tenant, None));
    }
    roll_out(&scene, Some(&set(&["a"])), &set(&["a", "b"]));
    await_claim(&scene, &format!("{}-b", scene.name), "b");
    let ends = |tenant| format!("no longer generates Application {}-{tenant}", scene.name);
    scene.tenure_writing_nothing(PIN).exits(1).says(&ends("b"));
    let elsewhere = scene.lab.scratch_dir("elsewhere");
    logged_out(&scene, &elsewhere, PIN).exits(1).says("nothing here shows that version");

    scene.tenure("pause APP --for 1h --reason test --apply --yes").exits(0);
    let (name, patch) =
        (format!("appset/{}-set", scene.name), json!({"spec": set(&["a", "b", "c"])["spec"]}));
    scene.lab.kubectl(&[
        "patch",
        "-n",
        ARGOCD_NAMESPACE,
        &name,
        "--type=merge",
        "-p",
        &patch.to_string(),
    ]);
    await_claim(&scene, &format!("{}-c", scene.name), "c");
    scene.wait_out_of_sync(1);
    for command in ["resolve APP --restore --remove-added", "resume APP"] {
        scene.tenure_writing_nothing(&format!("{command} --apply --yes")).exits(1).says(&ends("c"));
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_pin_of_a_parent_minds_what_a_child_would_prune() {
    let scene = Scene::new("child-data");
    let name = format!("{}-db", scene.name);
    let child = |path| pruning(scene.repo.application(&name, path, &scene.name));
    scene.write(
        "v1/map.yaml",
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "db"}}),
    );
    scene.write("v2/claim.yaml", &claim("db", None));
    roll_out(&scene, Some(&child("v1")), &child("v2"));
    await_claim(&scene, &name, "db");
    scene.tenure_writing_nothing(PIN).exits(1).says("a prune there can take PersistentVolumeClaim");

    scene.kubectl("annotate pvc/db argocd.argoproj.io/sync-options=Prune=false");
    scene.tenure_writing_nothing("pin APP").exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn an_unknown_custom_resource_is_kept_and_keeps_its_guard() {
    let scene = Scene::new("guard");
    let group = format!("{}.example.com", scene.name);
    define_ledger(&scene, &group);
    let ledger = |name: &str, guarded: bool| {
        let metadata = json!({"name": name});
        json!({"apiVersion": format!("{group}/v1"), "kind": "Ledger", "metadata": metadata, "spec": {"deletionProtection": guarded}})
    };
    let both = json!({"apiVersion": "v1", "kind": "List", "items": [ledger("old", true), ledger("new", false)]});
    roll_out(&scene, Some(&ledger("old", false)), &both);
    let lacks = "unguards:Ledger/old: in that version it lacks spec.deletionProtection: true";
    scene.tenure_writing_nothing(PIN).exits(1).says(lacks);
    scene.tenure(&format!("{PIN} --accept Ledger/old")).exits(0);
    assert!(living(&scene, &format!("ledgers.{group}/new")).is_some());

    let patch = r#"{"spec":{"deletionProtection":true}}"#;
    scene.kubectl(&format!("patch ledgers.{group}/old --type merge -p {patch}"));
    scene.app().refresh();
    scene
        .tenure_writing_nothing("resolve APP --restore --apply --yes")
        .exits(1)
        .says("unguards:Ledger/old");
}
