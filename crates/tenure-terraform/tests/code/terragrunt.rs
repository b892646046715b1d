//! Terragrunt units.

use serde_json::json;
use tenure_model::unknown::marked;

use crate::{Tree, code_of, whys};

#[test]
fn a_unit_runs_its_source_with_what_it_includes() {
    let tree = Tree::new(&[
        (
            "live/terragrunt.hcl",
            r#"
locals { env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals.name }
remote_state {
  backend = "s3"
  config  = { key = "${path_relative_to_include()}/state" }
}
generate "provider" {
  path     = "provider.tf"
  contents = <<-EOF
    provider "helm" { context = "${local.env}" }
  EOF
}
inputs = { namespace = local.env, name = "overridden" }"#,
        ),
        ("live/prod/env.hcl", "locals { name = \"prod\" }"),
        (
            "live/prod/web/terragrunt.hcl",
            r#"
include "root" {
  path   = find_in_parent_folders()
  expose = true
}
terraform { source = "../../../catalog//web" }
dependency "eks" {
  config_path  = "../eks"
  mock_outputs = { host = "mock" }
}
inputs = { name = "web-${include.root.locals.env}", host = dependency.eks.outputs.host }"#,
        ),
        ("catalog/web/values.yaml", "a: 1"),
        (
            "catalog/web/main.tf",
            r#"
variable "name" {}
variable "namespace" {}
variable "host" {}
resource "helm_release" "web" { values = [var.name, var.namespace, var.host, file("${path.module}/values.yaml")] }"#,
        ),
    ]);
    let root = tree.evaluate();
    assert_eq!((&root.path, whys(&root)), (&tree.dir.join("live/prod/web"), String::new()));
    let release = code_of(&root, "helm_release.web");
    assert_eq!(
        release.attributes["values"],
        json!(["web-prod", "prod", &marked("‹dependency.eks.outputs.host›"), "a: 1"])
    );
    assert_eq!(release.provider.as_ref().unwrap().attributes, json!({"context": "prod"}));
    assert_eq!(root.code.unwrap().backend.unwrap().attributes, json!({"key": "prod/web/state"}));
}
