use serde_json::{Value, json};
use tenure_lab::{Lab, Project};
use tenure_model::Json;

use crate::scene::SCENE;
use crate::support::{Login, assert_no_secret, causes, run};

const VERSION_1: &str = include_str!("version-1.json");

fn project() -> Project {
    Project::new(&format!("-- stored.json --\n{VERSION_1}"))
}

#[test]
#[ignore = "needs the lab"]
fn every_command_answers_from_a_snapshot_as_it_did_live() {
    let (dir, name) = (SCENE.repo.dir(), &SCENE.apps[0].1);
    let file = Lab::shared().scratch_dir("snapshot").join("stored.json");
    run(dir, Login::ToArgoCd, &format!("snapshot {}", file.display())).exits(0);
    assert_no_secret(&std::fs::read_to_string(&file).unwrap());

    let answers = |command: &str, live: &str| {
        let stored = format!("{command} -o json --snapshot {}", file.display());
        (
            run(dir, Login::ToArgoCd, &format!("{command} -o json {live}")).json(),
            run(dir, Login::None, &stored).json(),
        )
    };
    for command in
        [format!("drift {}", SCENE.names().join(" ")), format!("who secret/keys -n {name}")]
    {
        let (live, stored) = answers(&command, "");
        assert_eq!(live, stored, "{command}");
    }
    // Other tests change the rest of the cluster meanwhile.
    let here = |list: &Value| {
        let is_here =
            |item: &&Value| item.to_string().contains(&format!("\"namespace\":\"{name}\""));
        let is_settled = |item: &&Value| !["Pod", "ReplicaSet"].contains(&item["kind"].text());
        list.items().iter().filter(is_here).filter(is_settled).cloned().collect::<Vec<_>>()
    };
    for (command, key) in [("map .", "objects"), ("check . --notes", "findings")] {
        let (live, stored) = answers(command, "--live");
        assert_ne!(here(&live[key]).len(), 0, "{command}");
        assert_eq!(here(&live[key]), here(&stored[key]), "{command}");
    }
}

#[test]
fn version_1_keeps_opening() {
    let project = project();
    let report = project.tenure("drift --snapshot stored.json -o json").exits(1).json();
    let expected =
        ["Deployment/web /spec/replicas manual-edit", "Secret/web /data/password manual-edit"];
    assert_eq!(causes(&report, "web"), expected);
    assert_eq!(causes(&report, "shop/cache"), ["ConfigMap/cache missing hidden"]);
    project.tenure("who deploy/web --snapshot stored.json").exits(0).says("person (kubectl)");
    project.tenure("map --snapshot stored.json").exits(0).says("shop/cache");
    project.tenure("map --snapshot stored.json --owner release/cache").exits(0).says("shop/cache");
    project.tenure("drift cache --snapshot stored.json").exits(2).says("as release/cache");
    project.tenure("check --snapshot stored.json --fail-on never").exits(0);
    project.tenure("drift api --snapshot stored.json").exits(2).says("is called api");
    project
        .tenure("pause web --for 1h --reason test --snapshot stored.json")
        .exits(2)
        .says("needs a cluster");
}

#[test]
fn a_file_that_is_something_else_is_refused_without_being_quoted() {
    let project = project();
    let refused = |content: &str, flag: &str, message: &str| {
        project.repo.write("bad.json", content);
        let ran = project.tenure(&format!("drift {flag} bad.json")).exits(2).says(message);
        assert_no_secret(&ran.stderr);
    };
    refused(&VERSION_1[..200], "--snapshot", "cut short");
    refused(r#"{"tenure_snapshot": 2}"#, "--snapshot", "version 2 snapshot");
    refused(r#"{"tenure_snapshot": "planted"}"#, "--snapshot", "not a snapshot");
    refused("planted\n", "--snapshot stored.json --audit-log", "no Kubernetes audit event");
}

#[test]
fn only_an_earlier_snapshot_is_replaced() {
    let project = project();
    project.repo.write("web.yaml", "kind: Deployment");
    project.tenure("snapshot web.yaml").exits(2).says("web.yaml exists and is not a snapshot");
    project.tenure("snapshot -").exits(2).says("not to standard output");
    project.tenure("snapshot stored.json").exits(2).says("kubeconfig");
}

/// The shapes are those of `terraform show -json`; no cloud runs here.
#[test]
fn a_plan_is_explained_attribute_by_attribute() {
    let entry = |name: &str, action: &str, before: Value, after: Value| {
        json!({"address": format!("aws_sqs_queue.{name}"), "mode": "managed", "type": "aws_sqs_queue", "name": name, "change": {
            "actions": [action], "before": before, "after": after,
            "before_sensitive": {"key": true}, "after_sensitive": {"key": true},
        }})
    };
    let queue = |delay: u32, size: u32, key: &str| json!({"delay": delay, "size": size, "key": key, "tags": {}});
    let (old, drifted, new) =
        (queue(1, 1, "planted-1"), queue(9, 1, "planted-1"), queue(1, 2, "planted-2"));
    let plan = json!({
        "format_version": "1.2", "terraform_version": "1.11.4", "planned_values": {},
        "resource_drift": [entry("jobs", "update", old.clone(), drifted.clone()), entry("lost", "delete", old.clone(), Value::Null)],
        "resource_changes": [
            entry("jobs", "update", drifted, new), entry("lost", "create", Value::Null, old.clone()),
            entry("quiet", "no-op", old.clone(), old.clone()), entry("spare", "delete", old, Value::Null),
        ],
    });
    let project = project();
    project.repo.write("plan.json", &plan.to_string());
    let ran =
        project.tenure("drift --snapshot stored.json --plan plan.json aws_sqs_queue").exits(1);
    assert_no_secret(&ran.stdout);
    ran.says("delay: desired 1, live 9").says("deleted outside Terraform");
    let report = project.tenure("drift --snapshot stored.json --plan plan.json -o json").json();
    let of = |name| causes(&report, &format!("aws_sqs_queue.{name}")).into_iter();
    let lines = ["jobs", "lost", "quiet", "spare"].into_iter().flat_map(of);
    let expected = [
        "jobs /delay unknown",
        "jobs /key git-changed",
        "jobs /size git-changed",
        "lost missing",
        "spare extraneous",
    ];
    assert_eq!(
        lines.map(|line| line.replace("aws_sqs_queue/aws_sqs_queue.", "")).collect::<Vec<_>>(),
        expected
    );
}
