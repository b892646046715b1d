//! Rollouts under a gate, with a real Argo CD and a real Prometheus.

use serde_json::{Value, json};
use tenure_lab::{App, wait_until, write_files};

use crate::service::{PIN, Service, self_healing, settings};
use crate::stage::{ACCOUNT, Stage};

pub(crate) type Scenario = (&'static str, fn(&Stage));

pub(crate) const SCENARIOS: &[Scenario] = &[
    ("defaults", with_the_defaults_until_a_person_overrules),
    ("standalone", without_a_parent),
    ("parent", under_a_self_healing_parent),
    ("set", under_an_application_set),
    ("chart", with_a_chart_and_inline_values),
    ("killed", with_the_controller_killed_in_mid_revert),
    ("failing", with_a_failing_sync_and_then_bad_health),
    ("data", with_data_at_stake),
    ("scaled", with_claims_that_a_revert_would_scale_away),
    ("partial", with_a_store_of_errors_that_is_down),
    ("unclear", with_no_traffic_and_then_an_earlier_burn),
];

pub(crate) const SETS: &str = "/apis/argoproj.io/v1alpha1/namespaces/argocd/applicationsets";

fn with_the_defaults_until_a_person_overrules(stage: &Stage) {
    let service = Service::new(stage, "defaults");
    stage.lab.create_app(&service.application());
    let [errors, total] = service.queries("usual");
    let spec = json!({"errors": errors, "total": total, "watchFor": null, "interval": null, "sustainFor": null});
    service.add_gate(spec).await_armed();
    service.roll_out("bad", "5");
    let rollout = &service.await_phase("Reverted", "BadRollout")["rollout"];
    let time =
        |key: &str| rollout[key].as_str().and_then(|text| text.parse::<jiff::Timestamp>().ok());
    let took = time("decided").zip(time("started")).map(|(end, start)| end.duration_since(start));
    assert!(took.is_some_and(|took| took.as_secs() >= 40), "{rollout:#}");
    assert_eq!(service.live_version(), "first");

    service.repo.write("README.md", "Unrelated").publish("Explain");
    service.tenure("unpin APP --apply --yes").exits(0);
    wait_until("the bad version to be back", || service.live_version() == "bad");
    service.app.refresh().wait_synced();
    let head = service.repo.git(&["rev-parse", "HEAD"]);
    let status = service.await_status("to see that", |status| {
        status["rollout"]["version"]["revisions"][0] == head.trim()
    });
    assert!(
        status["phase"] == "Overruled" && status["rollout"]["decided"].is_string(),
        "{status:#}"
    );
    service.assert_unpinned();
}

/// A healthy rollout is kept, a bad one is reverted to it and held, and a fix is let through.
fn go_through_a_bad_week(service: &Service<'_>, provoke_parent: impl Fn()) {
    service.await_armed();
    let healthy = service.roll_out("healthy", "0");
    service.await_phase("Passed", "WithinBudget");
    service.tenure(&format!("gate wait APP --revision {healthy}")).exits(0).says("Passed");

    let bad = service.roll_out("bad", "30");
    service.await_phase("Reverted", "BadRollout");
    service.tenure(&format!("gate wait APP --revision {bad}")).exits(1).says("requests failed");
    let syncs = || service.app.get()["status"]["history"].as_array().map(Vec::len);
    let before = syncs();
    service.repo.write("README.md", "Unrelated").publish("Explain");
    provoke_parent();
    service.app.refresh();
    service.await_checks();
    service.await_phase("Reverted", "BadRollout");
    assert_eq!((service.live_version(), syncs()), (json!("healthy"), before));

    let fix = service.roll_out("fix", "0");
    let status = service.await_phase("Passed", "WithinBudget");
    assert_eq!(
        (service.live_version(), &status["lastGood"]["revisions"][0]),
        (json!("fix"), &json!(fix))
    );
    assert_eq!(service.app.get()["spec"]["source"]["targetRevision"], "HEAD");
    service.assert_unpinned();
    let story = [
        "Watching",
        "Passed",
        "Watching",
        "Reverting",
        "Reverted",
        "Released",
        "Watching",
        "Passed",
    ];
    let heard = || {
        let mut heard = service.stage.traffic.posted(&service.name);
        heard.retain(|event| event != "NotArmed");
        heard
    };
    wait_until("the webhook to hear it all", || heard().len() >= story.len());
    assert_eq!(heard(), story);
}

/// Its chart renders differently each time, which must not pass for a fix.
fn without_a_parent(stage: &Stage) {
    let service = Service::new(stage, "standalone");
    let files = "\
-- app/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- app/templates/all.yaml --
{{ .Files.Get \"settings.json\" }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: random}, data: {token: t{{ randAlphaNum 16 }} } }";
    write_files(service.repo.dir(), files);
    service.repo.publish("Make it a chart");
    let mut application = service.application();
    application["spec"]["ignoreDifferences"] =
        json!([{"kind": "ConfigMap", "name": "random", "jsonPointers": ["/data"]}]);
    stage.lab.create_app(&application);
    go_through_a_bad_week(service.add_gate(json!({})), || {});
}

fn add_parent(service: &Service<'_>, child: &Value) -> App {
    service.repo.write("apps/child.json", &child.to_string()).publish("Add the Application");
    let name = format!("{}-parent", service.name);
    service.stage.lab.create_app(&self_healing(service.repo.application(&name, "apps", "argocd")))
}

fn let_pins_hold(parent: &App) {
    let rule = json!({"group": "argoproj.io", "kind": "Application", "managedFieldsManagers": ["tenure-gate"]});
    let policy = json!({"syncOptions": ["RespectIgnoreDifferences=true"]});
    parent.patch(json!({"spec": {"ignoreDifferences": [rule], "syncPolicy": policy}}));
}

fn under_a_self_healing_parent(stage: &Stage) {
    let service = Service::new(stage, "child");
    let mut child = service.application();
    let parent = add_parent(&service, &child);
    let edit = service.add_gate(json!({})).await_condition("Armed", "WontHold");
    assert!(edit.contains("managedFieldsManagers: [tenure-gate]"), "{edit}");
    let_pins_hold(&parent);
    child["metadata"]["labels"] = json!({"team": "web"});
    go_through_a_bad_week(&service, || {
        service.repo.write("apps/child.json", &child.to_string()).publish("Label the Application");
        parent.refresh();
        service.app.wait_until("to be labelled", |app| app["metadata"]["labels"]["team"] == "web");
    });
}

fn under_an_application_set(stage: &Stage) {
    let (service, api) = (Service::new(stage, "generated"), stage.lab.api());
    let set = json!({
        "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "metadata": {"name": service.name},
        "spec": {
            "generators": [{"list": {"elements": [{"name": service.name}]}}],
            "template": {"metadata": {"name": "{{name}}"}, "spec": service.application()["spec"]},
        },
    });
    api.create(SETS, &set).expect("the set was refused");
    let edit = |spec| {
        drop(
            api.merge_patch(&format!("{SETS}/{}", service.name), &json!({"spec": spec}))
                .expect("refused"),
        )
    };
    let advice = service.add_gate(json!({})).await_condition("Armed", "WontHold");
    let jq = advice.split('\'').nth(1).expect("the advice quotes an expression");
    edit(
        json!({"preservedFields": {"annotations": [PIN]}, "ignoreApplicationDifferences": [{"jqPathExpressions": [jq]}]}),
    );
    go_through_a_bad_week(&service, || {
        edit(json!({"template": {"metadata": {"labels": {"team": "web"}}}}));
        service.app.wait_until("to be labelled", |app| app["metadata"]["labels"]["team"] == "web");
    });
}

/// Two sources, of which the parent sets the chart's version and values.
fn with_a_chart_and_inline_values(stage: &Stage) {
    let (lab, service) = (stage.lab, Service::new(stage, "chart"));
    for version in ["1.0.0", "2.0.0", "3.0.0"] {
        let dir = lab.scratch_dir("chart");
        let template = settings("{{ .Chart.Version }}", "{{ .Values.failing }}");
        let chart = json!({"apiVersion": "v2", "name": "gated", "version": version});
        write_files(
            &dir,
            &format!("-- Chart.yaml --\n{chart}\n-- templates/settings.yaml --\n{template}"),
        );
        lab.publish_chart(dir);
    }
    service.repo.write(
        "extra/account.yaml",
        "---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: web}}",
    );
    let child = |version: &str, failing: u32| {
        let mut child = service.application();
        child["spec"].as_object_mut().map(|spec| spec.remove("source"));
        child["spec"]["sources"] = json!([
            {"repoURL": lab.charts_url(), "chart": "gated", "targetRevision": version, "helm": {"valuesObject": {"failing": failing}}},
            {"repoURL": service.repo.url(), "path": "extra", "targetRevision": "HEAD"},
        ]);
        child
    };
    let parent = add_parent(&service, &child("1.0.0", 0));
    let_pins_hold(&parent);
    let roll_out = |version, failing| {
        service
            .repo
            .write("apps/child.json", &child(version, failing).to_string())
            .publish(version);
        parent.refresh();
    };
    service.add_gate(json!({})).await_armed();
    roll_out("2.0.0", 30);
    service.await_phase("Reverted", "BadRollout");
    parent.sync();
    service.await_checks();
    assert_eq!(service.live_version(), "1.0.0");
    roll_out("3.0.0", 0);
    service.await_phase("Passed", "WithinBudget");
    assert_eq!(service.live_version(), "3.0.0");
    service.assert_unpinned();
}

/// It dies once between the verdict and the pin, and once between the pin and its sync.
fn with_the_controller_killed_in_mid_revert(stage: &Stage) {
    let (lab, service) = (stage.lab, Service::standalone(stage, "killed", json!({})));
    let name = &service.name;
    lab.apply("", &format!("
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{name: {name}}}
spec:
  matchConstraints:
    resourceRules: [{{apiGroups: [argoproj.io], apiVersions: ['*'], operations: [UPDATE], resources: [applications], resourceNames: [{name}]}}]
  validations: [{{expression: \"request.userInfo.username != '{ACCOUNT}'\"}}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{name: {name}}}
spec: {{policyName: {name}, validationActions: [Deny]}}"));
    let trial =
        ["annotate", "app", name, "a=b", "-n", "argocd", "--dry-run=server", "--as", ACCOUNT];
    wait_until("the policy to hold", || {
        lab.command("kubectl").args(trial).output().is_ok_and(|ran| !ran.status.success())
    });
    service.roll_out("bad", "30");
    service.await_condition("Stalled", "Error");
    let freeze = |value: Value| json!({"metadata": {"annotations": {"argocd.argoproj.io/skip-reconcile": value}}});
    service.app.patch(freeze(json!("true")));
    stage.kill_and_replace_controller();
    lab.kubectl(&["delete", "validatingadmissionpolicybinding", name]);
    service.app.wait_until("to be pinned", |app| app["metadata"]["annotations"][PIN].is_string());
    stage.kill_and_replace_controller();
    assert_eq!(service.live_version(), "bad");
    service.app.patch(freeze(Value::Null)).refresh();
    service.await_phase("Reverted", "BadRollout");
    assert_eq!(service.live_version(), "first");

    let count =
        |reason: &str| stage.events(name).iter().filter(|event| event.starts_with(reason)).count();
    wait_until("the Event", || count("Reverted:") > 0);
    let audit = std::fs::read_to_string(lab.audit_log()).expect("no audit log");
    let pins = audit.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).filter(|event| {
        event["requestURI"] == format!("/apis/argoproj.io/v1alpha1/namespaces/argocd/applications/{name}?fieldManager=tenure-gate")
            && event["responseStatus"]["code"] == 200
    });
    assert_eq!((count("Reverting:"), count("Reverted:"), pins.count()), (1, 1, 1));

    let undone = service.roll_out("first", "0");
    service.await_phase("Passed", "KnownGood");
    service.tenure(&format!("gate wait APP --revision {undone}")).exits(0);
    service.assert_unpinned();
}

fn with_a_failing_sync_and_then_bad_health(stage: &Stage) {
    let service = Service::standalone(stage, "failing", json!({"watchFor": "10m"}));
    service.app.patch(json!({"spec": {"syncPolicy": {"retry": {"limit": -1, "backoff": {"duration": "3s", "factor": 1}}}}}));
    let workload = |image: &str, replicas: i32| {
        let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "web", "image": image}]}});
        let deployment = json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
            "spec": {"replicas": replicas, "progressDeadlineSeconds": 2, "selector": {"matchLabels": {"a": "b"}}, "template": pod},
        });
        service.repo.write("app/web.json", &deployment.to_string());
    };
    workload("web", -1);
    service.roll_out("half-applied", "30");
    let status = service.await_phase("Reverted", "BadRollout");
    assert!(status["rollout"]["synced"].is_null(), "{status:#}");
    assert_eq!(service.live_version(), "first");

    workload("broken", 1);
    service.roll_out("never-ready", "0");
    service.await_status("to revert again", |status| {
        status["phase"] == "Reverted"
            && status["message"].as_str().is_some_and(|text| text.contains("Degraded"))
    });
    assert_eq!(service.live_version(), "first");
}

fn with_data_at_stake(stage: &Stage) {
    let service = Service::new(stage, "data");
    let hook = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: migrate, annotations: {argocd.argoproj.io/hook: PreSync}}}";
    service.repo.write("app/hook.yaml", hook).publish("Add a hook");
    stage.lab.create_app(&service.application());
    service.add_gate(json!({})).await_armed();
    let claim = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders},
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}";
    let definition = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": "clusters.postgresql.cnpg.io"},
        "spec": {
            "group": "postgresql.cnpg.io", "scope": "Namespaced", "names": {"kind": "Cluster", "plural": "clusters"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}],
        },
    });
    let file = stage.lab.scratch_dir("definition").join("definition.json");
    tenure_lab::write_file(&file, &definition.to_string());
    stage.lab.kubectl(&["create", "-f", &file.to_string_lossy()]);
    stage.lab.kubectl(&["wait", "--for=condition=Established", "crd/clusters.postgresql.cnpg.io"]);
    // Argo CD's health check for this kind fails on an object with no status.
    let database =
        "---\n{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: orders},
                     status: {phase: Cluster in healthy state}}";
    service.repo.write("app/claim.yaml", claim).write("app/database.yaml", database);
    service.roll_out("bad", "30");
    service.await_phase("Blocked", "WouldLoseData");
    let status = service.tenure("gate status APP").exits(0);
    status.says("a revert would prune PersistentVolumeClaim").says("Cluster");
    // Only from 3.4 on does Argo CD heed this among an Application's own options.
    let options =
        |options| _ = service.app.patch(json!({"spec": {"syncPolicy": {"syncOptions": options}}}));
    options(json!(["Prune=false"]));
    service.edit_gate(json!({"watchFor": "11m"}));
    let is_heeded = !tenure_lab::tools::is_argocd_2();
    service.await_phase("Blocked", if is_heeded { "WouldRunHooks" } else { "WouldLoseData" });
    options(json!(null));
    service.edit_gate(json!({"watchFor": "10m"}));
    service.await_phase("Blocked", "WouldLoseData");
    service.edit_gate(json!({"allowDataLoss": true}));
    service.await_phase("Blocked", "WouldRunHooks");
    assert_eq!(service.live_version(), "bad");
    service.edit_gate(json!({"allowHooks": true}));
    service.await_phase("Reverted", "BadRollout");
    assert_eq!(service.live_version(), "first");
}

fn with_claims_that_a_revert_would_scale_away(stage: &Stage) {
    let service = Service::new(stage, "scaled");
    let set = |replicas: u8| {
        format!(
            "---\n{{apiVersion: apps/v1, kind: StatefulSet, metadata: {{name: db}}, spec: {{
               replicas: {replicas}, serviceName: db, selector: {{matchLabels: {{app: db}}}},
               persistentVolumeClaimRetentionPolicy: {{whenScaled: Delete}},
               template: {{metadata: {{labels: {{app: db}}}}, spec: {{containers: [{{name: db, image: 'db:1'}}]}}}},
               volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}}}]}}}}"
        )
    };
    service.repo.write("app/db.yaml", &set(0)).publish("Add a database");
    stage.lab.create_app(&service.application());
    service.add_gate(json!({})).await_armed();
    service.repo.write("app/db.yaml", &set(1));
    service.roll_out("bad", "30");
    service.await_phase("Blocked", "WouldLoseData");
    service.tenure("gate status APP").exits(0).says("deletes the others' claims");
    assert_eq!(service.live_version(), "bad");
}

/// Prometheus answers "success", with no series and a warning.
fn with_a_store_of_errors_that_is_down(stage: &Stage) {
    let service = Service::standalone(stage, "partial", json!({"watchFor": "5s"}));
    let good = service.await_phase("Idle", "FoundRunning")["lastGood"].take();
    service.edit_gate(json!({"errors": service.queries("remote")[0]}));
    assert!(service.await_condition("Armed", "PrometheusError").contains("may be partial"));
    let bad = service.roll_out("bad", "30");
    service.tenure(&format!("gate wait APP --revision {bad}")).exits(1).says("may be partial");
    assert_eq!(service.await_status("to be read", |_| true)["lastGood"], good);
}

fn with_no_traffic_and_then_an_earlier_burn(stage: &Stage) {
    let service = Service::standalone(stage, "unclear", json!({}));
    service.edit_gate(json!({"total": "sum(increase(x[{{window}}])"}));
    assert!(service.await_condition("Armed", "BadQuery").contains("parse error"));
    service.edit_gate(json!({"total": service.queries("absent")[1], "watchFor": "5s"}));
    service.await_armed();
    let good = service.await_phase("Idle", "FoundRunning")["lastGood"].take();
    let unseen = service.roll_out("unseen", "30");
    service
        .tenure(&format!("gate wait APP --revision {unseen}"))
        .exits(1)
        .says("`total` shows no requests");
    service.tenure("gate wait APP --allow-inconclusive").exits(0);

    service.edit_gate(json!({"total": service.queries("quick")[1], "watchFor": "20s"}));
    let errors = format!(
        r#"rate(requests_total{{job="quick",service="{}",code="500"}}[4s]%20offset%203s)>25"#,
        service.name
    );
    let url = format!(
        "{}/api/v1/query?query={}",
        stage.prometheus,
        errors.replace('"', "%22").replace('>', "%3E")
    );
    wait_until("Prometheus to see the burn", || {
        tenure_lab::http_get(&url).is_ok_and(|answer| answer.contains("\"value\""))
    });
    let innocent = service.roll_out("innocent", "30");
    let status = service.await_status("to end the watch", |status| {
        status["rollout"]["version"]["revisions"][0] == innocent
            && status["rollout"]["decided"].is_string()
    });
    assert_eq!((&status["reason"], &status["lastGood"]), (&json!("AlreadyBurning"), &good));
    assert_eq!(service.live_version(), "innocent");
}
