use serde_json::json;
use tenure_model::ClusterHint::{self, CloudName, Context, Created, OutputOf, Server};

use crate::{Project, resource, root_of, state};

const NAMESPACE: &str =
    "resource \"kubernetes_namespace\" \"a\" {\n metadata { name = \"a\" }\n}\n";

fn hints(provider: &str, rest: &str) -> Vec<ClusterHint> {
    let root = root_of(&format!("provider \"kubernetes\" {{\n{provider}\n}}\n{NAMESPACE}{rest}"));
    resource(&root, "kubernetes_namespace.a").cluster.clone()
}

#[test]
fn a_provider_leads_to_its_cluster() {
    let prod = || CloudName("prod".into());
    assert_eq!(hints(r#"host = "api.test/""#, ""), [Server("https://api.test".into())]);
    assert_eq!(
        hints(r#"config_context = "gke_p_z_prod""#, ""),
        [Context("gke_p_z_prod".into()), prod()]
    );
    assert_eq!(
        hints(r#"exec { args = ["eks", "get-token", "--cluster-name", "prod"] }"#, ""),
        [prod()]
    );
    assert_eq!(
        hints(
            r#"host = "https://${google_container_cluster.c.endpoint}""#,
            r#"resource "google_container_cluster" "c" { name = "prod" }"#
        ),
        [prod(), Created("google_container_cluster.c".into())]
    );
    let through_data = r#"
        data "aws_eks_cluster" "c" { name = module.eks.cluster_name }
        module "eks" {
          source       = "terraform-aws-modules/eks/aws"
          cluster_name = "prod"
        }"#;
    let found = hints("host = data.aws_eks_cluster.c.endpoint", through_data);
    assert_eq!(found[..2], [prod(), Created("module.eks.aws_eks_cluster.this[0]".into())]);
}

#[test]
fn remote_state_leads_to_the_root_with_that_backend() {
    let apps = r#"
        provider "kubernetes" { host = data.terraform_remote_state.base.outputs.endpoint }
        data "terraform_remote_state" "base" {
          backend = "s3"
          config  = { key = "base" }
        }
        "#;
    let base = "terraform {\n backend \"s3\" { key = \"base\" }\n}";
    let project =
        Project::new(&[("apps/main.tf", &format!("{apps}{NAMESPACE}")), ("base/main.tf", base)]);
    let roots = project.roots(&[], &[]);
    assert_eq!(
        resource(&roots[0], "kubernetes_namespace.a").cluster,
        [OutputOf(project.dir.join("base"))]
    );
}

#[test]
fn a_state_without_code_means_its_only_cluster() {
    let cluster = ("aws_eks_cluster.c", json!({"name": "prod", "endpoint": "https://api.test"}));
    let text = state("a", &[cluster, ("helm_release.web", json!({"name": "web"}))]);
    let root = Project::new(&[("s", &text)]).roots(&["s"], &[]).remove(0);
    let expected = [
        Server("https://api.test".into()),
        CloudName("prod".into()),
        Created("aws_eks_cluster.c".into()),
    ];
    assert_eq!(resource(&root, "helm_release.web").cluster, expected);
}
