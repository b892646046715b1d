//! Plans of the providers that are not installed here, written in the format of real ones.

use serde_json::{Value, json};
use tenure_lab::{PLATFORM_URL, Project, application};

use crate::pieces::volume_claim;

const QUIET: [&str; 0] = [];

fn entry(address: &str, action: &str, before: &Value) -> Value {
    let (type_name, name) = address.split_once('.').expect("an address has a dot");
    let after = if action == "delete" { &Value::Null } else { before };
    json!({
        "address": address, "mode": "managed", "type": type_name, "name": name,
        "change": {"actions": [action], "before": before, "after": after},
    })
}

/// The errors and warnings of `destructive-plan`, in a repository of `files`.
fn judged(entries: &[Value], files: &str) -> Vec<String> {
    let plan = json!({"format_version": "1.2", "planned_values": {}, "resource_changes": entries});
    let project = Project::new(&format!("-- plan.json --\n{plan}\n{files}"));
    let mut found =
        project.tenure("check . --plan plan.json -o json").headlines("destructive-plan");
    found.retain(|headline| !headline.starts_with("note"));
    found
}

#[test]
fn a_deposed_object_is_deleted_like_any_other() {
    let current = entry("aws_db_instance.orders", "no-op", &json!({"id": "new"}));
    let mut deposed = entry("aws_db_instance.orders", "delete", &json!({"id": "old"}));
    deposed["deposed"] = "5f0c1a2b".into();
    assert_eq!(
        judged(&[current, deposed], ""),
        [
            "error: the plan destroys aws_db_instance.orders (deposed object 5f0c1a2b), which holds data"
        ]
    );
}

#[test]
fn kubectl_manifest_deletes_unless_it_only_applies() {
    let destroyed = |apply_only: bool| {
        let before = json!({"yaml_body": volume_claim("data", ""), "apply_only": apply_only});
        judged(&[entry("kubectl_manifest.data", "delete", &before)], "")
    };
    assert_eq!(
        destroyed(false),
        [
            "error: the plan destroys kubectl_manifest.data, which deletes the data of PersistentVolumeClaim default/data"
        ]
    );
    assert_eq!(destroyed(true), QUIET);
}

#[test]
fn argocd_application_cascades_without_a_finalizer() {
    let destroyed = |cascade: bool| {
        let spec = json!({
            "source": [{"repo_url": PLATFORM_URL, "path": "shop"}],
            "destination": [{"name": "in-cluster", "namespace": "prod"}],
        });
        let before = json!({"metadata": [{"name": "shop"}], "spec": [spec], "cascade": cascade});
        let files = format!("-- shop/data.yaml --\n{}", volume_claim("data", ""));
        judged(&[entry("argocd_application.shop", "delete", &before)], &files)
    };
    assert_eq!(
        destroyed(true),
        [
            "error: the plan destroys argocd_application.shop, which deletes the data of PersistentVolumeClaim prod/data"
        ]
    );
    assert_eq!(destroyed(false), QUIET);
}

#[test]
fn an_addon_takes_its_objects_unless_they_are_preserved() {
    let app = application("dns", json!({"repoURL": PLATFORM_URL, "path": "dns"}), "kube-system");
    let files = format!(
        "-- app.yaml --\n{app}\n-- dns/settings.yaml --\n{}",
        crate::pieces::config_map("coredns", "")
    );
    let destroyed = |preserve: bool| {
        let before = json!({"addon_name": "coredns", "preserve": preserve});
        judged(&[entry("aws_eks_addon.dns", "delete", &before)], &files)
    };
    assert_eq!(
        destroyed(false),
        [
            "error: the plan destroys aws_eks_addon.dns, which deletes ConfigMap kube-system/coredns that Application dns owns"
        ]
    );
    assert_eq!(destroyed(true), QUIET);
}
