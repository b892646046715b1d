//! What the controller sees and tells, and how it ends.

use serde_json::{Value, json};
use tenure_lab::{Component, Process, binary, http_get, wait_for, wait_until};

use crate::service::Service;
use crate::stage::{Controller, Stage, metric};

const UNOWNED: &str = r#"tenure_objects{state="unowned"}"#;

pub(crate) fn reports_drift_fights_and_new_kinds(stage: &Stage) {
    let (lab, service) = (stage.lab, Service::new(stage, "fought"));
    let name = &service.name;
    lab.create_app(&service.repo.application(name, "app", name)).sync();
    let (mut command, printed) = (lab.command(binary()), lab.scratch_dir("watch").join("output"));
    command.args(["drift", "--watch", name]).current_dir(service.repo.dir());
    let _watch = Process::spawn(command, &printed).expect("cannot start tenure");
    let has_printed =
        |text: &str| std::fs::read_to_string(&printed).is_ok_and(|all| all.contains(text));
    wait_until("the watch to begin", || has_printed("Watching"));

    let kinds = wait_for("the count of kinds", || stage.metric("tenure_watched_kinds"));
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    let crd = json!({"metadata": {"name": "widgets.argoproj.io"}, "spec": {
        "group": "argoproj.io", "scope": "Cluster", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    lab.api()
        .create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd)
        .expect("refused");
    for (turn, writer) in
        ["kubectl-edit", "cron", "kubectl-edit", "cron", "kubectl-edit"].into_iter().enumerate()
    {
        let path = format!("/api/v1/namespaces/{name}/configmaps/settings?fieldManager={writer}");
        lab.api()
            .merge_patch(&path, &json!({"data": {"version": turn.to_string()}}))
            .expect("refused");
    }
    let labels = format!(r#"namespace="argocd",application="{name}",kind="ConfigMap""#);
    stage.await_metric(&format!("tenure_fights{{{labels}}}"), |fights| fights == 1.0);
    stage.await_metric(
        &format!(r#"tenure_drift{{{labels},writer="kubectl-edit",cause="manual-edit"}}"#),
        |drift| drift == 1.0,
    );
    let fight =
        format!("cron and kubectl-edit keep taking data.version of ConfigMap {name}/settings");
    wait_until("the Event", || stage.events(name).iter().any(|event| event.contains(&fight)));
    wait_until("the terminal to show it", || has_printed(&fight));
    stage.await_metric("tenure_watched_kinds", |now| now == kinds + 1.0);
    // The chart leaves Secrets out.
    stage.await_metric("tenure_blind_spots", |spots| spots >= 1.0);
}

/// Argo CD puts back what a script keeps removing.
pub(crate) fn reports_a_field_that_keeps_being_removed(stage: &Stage) {
    let (lab, service) = (stage.lab, Service::new(stage, "removed"));
    lab.create_app(&service.repo.application(&service.name, "app", &service.name)).sync();
    let path = format!("/api/v1/namespaces/{}/configmaps/settings?fieldManager=cron", service.name);
    for _ in 0..2 {
        lab.api().merge_patch(&path, &json!({"data": {"version": null}})).expect("refused");
        service.app.sync();
    }
    let fight = format!(
        "argocd-controller keeps adding data.version of ConfigMap {}/settings and an unnamed writer",
        service.name
    );
    wait_until("the Event", || {
        stage.events(&service.name).iter().any(|event| event.contains(&fight))
    });
}

pub(crate) fn survives_a_restart_of_the_api_server(service: &Service<'_>) {
    let (stage, lab) = (service.stage, service.stage.lab);
    let [kinds, unowned] =
        ["tenure_watched_kinds", UNOWNED].map(|series| wait_for(series, || stage.metric(series)));
    lab.stop(Component::ApiServer);
    stage.await_metric("tenure_watched_kinds", |now| now == 0.0);
    stage.await_metric("tenure_leader", |leads| leads == 0.0);
    lab.restart(Component::ApiServer);
    for index in 0..20 {
        let path = format!("/api/v1/namespaces/{}/configmaps", service.name);
        lab.api()
            .create(&path, &json!({"metadata": {"name": format!("stray-{index}")}}))
            .expect("refused");
    }
    stage.await_metric("tenure_watched_kinds", |now| now == kinds);
    stage.await_metric(UNOWNED, |now| now >= unowned + 10.0);
    service.edit_gate(json!({"action": "Observe"}));
    service.await_status("to be looked at again", |status| status["observedGeneration"] == 2);
}

pub(crate) fn hands_over_at_shutdown(stage: &Stage, standby: &Controller) {
    stage.await_metric("tenure_leader", |leads| leads == 1.0);
    let mut leader = stage.controller.lock().expect("poisoned").take().expect("no controller");
    http_get(&format!("{}/healthz", leader.url)).expect("it is not healthy");
    leader.process.signal("TERM");
    wait_until("the leader to end", || leader.process.has_exited());
    wait_until("the standby to lead", || {
        metric(&standby.url, "tenure_leader").is_ok_and(|leads| leads == 1.0)
    });
    let log = std::fs::read_to_string(&leader.log).expect("no log");
    let lines: Vec<Value> =
        log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert_eq!(lines.last().map(|line| &line["message"]), Some(&json!("stopped")));
}
