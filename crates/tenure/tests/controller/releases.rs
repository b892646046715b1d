//! The fixes that Argo CD's API does not simply render.

use serde_json::{Value, json};
use tenure_lab::wait_until;

use crate::rollouts::{SETS, Scenario};
use crate::service::{PIN, Service, settings};
use crate::stage::Stage;

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("clusters", from_a_clusters_generator),
    ("files", from_a_git_generator),
    ("moved", under_a_new_path),
    ("secret", in_a_secret),
];

/// The set gives the Application the commit that `ask_for` names, through `parameter`.
fn through_a_set(
    service: &Service<'_>,
    generator: Value,
    (parameter, annotations): (&str, Value),
    ask_for: impl Fn(&str),
) {
    ask_for(service.repo.git(&["rev-parse", "HEAD"]).trim());
    let mut spec = service.application()["spec"].take();
    spec["source"]["targetRevision"] = parameter.into();
    let pinned = format!(r#"select(.metadata.annotations["{PIN}"]) | .spec.source, .spec.sources"#);
    let set = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": service.name},
        "spec": {
            "generators": [generator],
            "template": {"metadata": {"name": service.name, "annotations": annotations}, "spec": spec},
            "preservedFields": {"annotations": [PIN]},
            "ignoreApplicationDifferences": [{"jqPathExpressions": [pinned]}],
        },
    });
    service.stage.lab.api().create(SETS, &set).expect("the set was refused");
    service.add_gate(json!({})).await_armed();
    let commit = |version, failing| {
        service.repo.write("app/settings.json", &settings(version, failing)).publish(version)
    };
    ask_for(&commit("bad", "30"));
    let status = service.await_phase("Reverted", "BadRollout");
    assert!(!status["message"].to_string().contains("unpin"), "{status:#}");
    let fix = commit("fix", "0");
    service.await_checks();
    assert_eq!(service.live_version(), "first");
    ask_for(&fix);
    wait_until("the fix", || service.live_version() == "fix");
    service.await_status("to gate the fix", |status| {
        status["rollout"]["version"]["revisions"][0] == fix
    });
    service.assert_unpinned();
}

fn from_a_clusters_generator(stage: &Stage) {
    let (lab, service) = (stage.lab, Service::new(stage, "clusters"));
    let generator = json!({"clusters": {"selector": {"matchLabels": {"runs": service.name}}}});
    let parameter = ("{{metadata.annotations.commit}}", json!({}));
    through_a_set(&service, generator, parameter, |commit| {
        let labels = json!({"argocd.argoproj.io/secret-type": "cluster", "runs": service.name});
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret",
            "metadata": {"name": service.name, "labels": labels, "annotations": {"commit": commit}},
            "stringData": {"name": service.name, "server": lab.server()},
        });
        lab.apply("argocd", &secret.to_string());
    });
}

fn from_a_git_generator(stage: &Stage) {
    let service = Service::new(stage, "files");
    let generator = json!({"git": {
        "repoURL": service.repo.url(), "revision": "HEAD", "files": [{"path": "config.json"}],
        "requeueAfterSeconds": 3,
    }});
    let parameter = ("{{commit}}", json!({"example.com/commit": "{{ commit }}"}));
    through_a_set(&service, generator, parameter, |commit| {
        service
            .repo
            .write("config.json", &json!({"commit": commit}).to_string())
            .publish("Promote");
    });
}

/// The path that the pin went back to is no longer the Application's, so a commit there is unrelated.
fn under_a_new_path(stage: &Stage) {
    let service = Service::standalone(stage, "moved", json!({}));
    service.repo.write("next/settings.json", &settings("bad", "30")).publish("Add a path");
    service.app.refresh().patch(json!({"spec": {"source": {"path": "next"}}}));
    let status = service.await_phase("Reverted", "BadRollout");
    let warning = "a fix to the files under next needs `tenure unpin";
    assert!(status["message"].to_string().contains(warning), "{status:#}");
    service.roll_out("abandoned", "0");
    assert_held(&service, &status);
    service.repo.write("next/settings.json", &settings("fix", "0")).publish("Fix it");
    service.tenure("unpin APP --apply --yes").exits(0);
    service.await_phase("Passed", "WithinBudget");
    assert_eq!(service.live_version(), "fix");
}

fn in_a_secret(stage: &Stage) {
    let service = Service::new(stage, "secret");
    let commit = |password: &str, annotations: Value| {
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "annotations": annotations},
            "stringData": {"password": password},
        });
        service.repo.write("app/secret.json", &secret.to_string()).publish("Set the password")
    };
    commit("wrong", json!({"version": "1"}));
    stage.lab.create_app(&service.application());
    service.add_gate(json!({})).await_armed();
    service.roll_out("bad", "30");
    let status = service.await_phase("Reverted", "BadRollout");
    assert!(status["message"].to_string().contains("only a Secret's value"), "{status:#}");
    commit("the right one", json!({"version": "1"}));
    assert_held(&service, &status);
    let marked = commit("the right one", json!({"version": "2"}));
    service.await_status("to let the marked Secret in", |status| {
        status["rollout"]["version"]["revisions"][0] == marked
    });
}

#[track_caller]
fn assert_held(service: &Service<'_>, before: &Value) {
    service.await_checks();
    assert_eq!(service.await_phase("Reverted", "BadRollout")["rollout"], before["rollout"]);
    assert_eq!(service.live_version(), "first");
}
