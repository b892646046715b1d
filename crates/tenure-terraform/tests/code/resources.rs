//! Instances, references between resources, and state.

use serde_json::json;
use tenure_model::unknown::marked;

use crate::{Tree, addresses, code_of, whys};

#[test]
fn an_unknown_count_gives_one_conditional_instance_until_state_tells() {
    let tree = Tree::new(&[(
        "main.tf",
        r#"
variable "on" {}
resource "helm_release" "a" {
  count = var.on ? 1 : 0
  name  = "a"
}
resource "helm_release" "b" {
  for_each = { for name, on in { sure = true, maybe = var.on } : name => name if on }
  values   = [helm_release.a[0].name, try(helm_release.a[0].name, "")]
}"#,
    )]);
    let root = tree.evaluate();
    assert_eq!(root.resources.len(), 3);
    assert_eq!(
        code_of(&root, "helm_release.a[0]").condition.as_ref().map(ToString::to_string).as_deref(),
        Some("var.on is true")
    );
    let sure = code_of(&root, "helm_release.b[\"sure\"]");
    assert_eq!(
        (&sure.condition, &sure.attributes["values"]),
        (&None, &json!(["a", &marked("‹helm_release.a(0).name›")]))
    );

    let root =
        tree.evaluate_with(json!({"helm_release.a[0]": {}, "helm_release.b[\"maybe\"]": {}})).root;
    assert_eq!(
        addresses(&root),
        ["helm_release.a[0]", "helm_release.b[\"maybe\"]", "helm_release.b[\"sure\"]"]
    );
    assert!(
        root.resources.iter().all(|resource| resource.code.as_ref().unwrap().condition.is_none())
    );
}

#[test]
fn references_see_arguments_then_facts_then_state() {
    let tree = Tree::new(&[(
        "main.tf",
        r#"
resource "kubernetes_namespace" "n" {
  metadata { name = "apps" }
}
resource "aws_iam_role" "r" { name = "web" }
resource "random_id" "new" {}
moved {
  from = random_id.old
  to   = random_id.new
}
removed {
  from = helm_release.gone
  lifecycle { destroy = false }
}
resource "helm_release" "a" {
  name      = "a"
  namespace = kubernetes_namespace.n.id
}
locals { hash = bcrypt("x") }
resource "helm_release" "b" {
  values = [helm_release.a.metadata[0].namespace, helm_release.a.metadata.name, aws_iam_role.r.arn, kubernetes_namespace.n.metadata[0].uid, random_id.new.hex]
  dynamic "set" {
    for_each = { password = local.hash }
    iterator = it
    content { value = "${it.key}=${it.value}" }
  }
}"#,
    )]);
    let found =
        tree.evaluate_with(json!({"random_id.old": {"hex": "ff"}, "helm_release.gone[1]": {}}));
    let release = code_of(&found.root, "helm_release.b");
    let expected = json!([
        "apps",
        "a",
        &marked("arn:aws:iam::‹account›:role/web"),
        &marked("‹kubernetes_namespace.n.metadata(0).uid›"),
        "ff"
    ]);
    assert_eq!(release.attributes["values"], expected);
    let unstable: Vec<_> = release
        .unstable
        .iter()
        .map(|(argument, function, at)| json!([argument, function, at.line]))
        .collect();
    assert_eq!(unstable, [json!(["set", "bcrypt", 19])]);
    assert_eq!(json!(found.moved), json!({"random_id.old": "random_id.new"}));
    let gone = found.root.resources.last().unwrap();
    assert_eq!(
        (gone.address.as_str(), gone.type_name.as_str(), gone.removed),
        ("helm_release.gone[1]", "helm_release", Some(true))
    );
}

#[test]
fn data_sources_that_only_compute_are_computed() {
    let root = Tree::new(&[
        (
            "apps/a.yaml",
            "# none\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: ${name}, namespace: ns}\n",
        ),
        (
            "main.tf",
            r#"
data "kubectl_path_documents" "all" {
  pattern = "${path.module}/apps/*.yaml"
  vars    = { name = "a" }
}
resource "kubectl_manifest" "m" { for_each = data.kubectl_path_documents.all.manifests }
data "aws_iam_policy_document" "trust" {
  statement {
    actions = ["sts:AssumeRoleWithWebIdentity"]
    condition {
      test     = "StringEquals"
      variable = "${var.issuer}:sub"
      values   = ["system:serviceaccount:a:b"]
    }
  }
}
resource "aws_iam_role" "r" { assume_role_policy = data.aws_iam_policy_document.trust.json }"#,
        ),
    ])
    .evaluate();
    assert_eq!(
        code_of(&root, "kubectl_manifest.m[\"/api/v1/namespaces/ns/secrets/a\"]").condition,
        None
    );
    let policy =
        code_of(&root, "aws_iam_role.r").attributes["assume_role_policy"].as_str().unwrap();
    let policy: serde_json::Value = serde_json::from_str(policy).unwrap();
    assert_eq!(
        policy["Statement"][0]["Condition"],
        json!({"StringEquals": {&marked("‹var.issuer›:sub"): "system:serviceaccount:a:b"}})
    );
}

#[test]
fn only_failures_that_hide_part_of_a_cluster_are_reported() {
    let text = "resource \"aws_eks_cluster\" \"c\" { x = file(\"key\") }\nresource \"helm_release\" \"a\" { values = [file(\"values.yaml\")] }";
    assert_eq!(
        whys(&Tree::new(&[("main.tf", text)]).evaluate()),
        "cannot read values.yaml: it does not exist\n"
    );
}

#[test]
fn cycles_chains_and_huge_counts_end_in_a_message() {
    let chain: String =
        (0..5_000).map(|at| format!("l{at} = upper(local.l{})\n", at + 1)).collect();
    for (locals, count, message) in [
        ("l0 = local.l1\nl1 = local.l0", "1", "depends on itself"),
        (&chain, "1", "levels deep"),
        ("l0 = 1", "1e9", "instances"),
    ] {
        let text = format!(
            "locals {{\n{locals}\n}}\nresource \"helm_release\" \"a\" {{\n count = {count}\n name = local.l0\n}}"
        );
        let root = Tree::new(&[("main.tf", &text)]).evaluate();
        assert!(whys(&root).contains(message), "{}", whys(&root));
        assert_eq!(addresses(&root), ["helm_release.a[0]"]);
    }
}
