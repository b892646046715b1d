//! Plans for cloud resources. No cloud runs here, so these are written in the format of real ones.

use serde_json::{Value, json};
use tenure_lab::{Project, Ran};

fn check(changes: &[(&str, &[&str])]) -> Ran {
    let change = |(address, actions): &(&str, &[&str])| {
        let (type_name, name) = address.split_once('.').expect("an address has a dot");
        let after = if actions.contains(&"create") { json!({"name": "new"}) } else { Value::Null };
        json!({
            "address": address, "mode": "managed", "type": type_name, "name": name,
            "change": {"actions": actions, "before": {"name": "old"}, "after": after, "replace_paths": [["name"]]},
        })
    };
    let changes: Vec<_> = changes.iter().map(change).collect();
    let plan = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": changes});
    Project::new(&format!("-- plan.json --\n{plan}")).tenure("check --plan plan.json -o json")
}

#[test]
fn harmless_resources_do_not_block_a_pipeline() {
    let ran = check(&[
        ("aws_iam_policy.ci", &["delete", "create"]),
        ("aws_security_group_rule.old", &["delete"]),
        ("aws_db_instance.moved", &["forget"]),
    ]);
    assert_eq!(
        ran.exits(0).headlines("destructive-plan"),
        ["note: the plan destroys or replaces 2 resources that nothing else goes with"]
    );
}

#[test]
fn clusters_and_data_do() {
    let ran = check(&[
        ("aws_db_instance.orders", &["delete"]),
        ("aws_eks_cluster.main", &["create", "delete"]),
        ("aws_eks_node_group.main", &["delete", "create"]),
    ]);
    assert_eq!(
        ran.exits(1).headlines("destructive-plan"),
        [
            "error: the plan destroys aws_db_instance.orders, which holds data",
            "error: the plan replaces aws_eks_cluster.main, a cluster with everything in it",
            "warning: the plan replaces aws_eks_node_group.main, which evicts every Pod on its nodes",
        ]
    );
}

#[test]
fn an_expired_handoff_is_a_warning() {
    let files = "-- main.tf --\nresource \"terraform_data\" \"it\" {}\n-- tenure.toml --\n\
                 [[handoff]]\nsubject = 'helm_release.web'\nto = 'argocd:web'\nexpires = '2020-01-31'";
    assert_eq!(
        Project::new(files).tenure("check -o json").headlines("handoff-under-way"),
        ["warning: the handoff of helm_release.web to argocd:web expired on 2020-01-31"]
    );
}
