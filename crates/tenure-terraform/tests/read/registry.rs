use tenure_model::Json;

use crate::{manifest, release, resource, root_of};

const CODE: &str = r#"
variable "karpenter" {}
module "vpc" { source = "terraform-aws-modules/vpc/aws" }
module "mesh" { source = "example/mesh/helm" }
module "eks" {
  source = "terraform-aws-modules/eks/aws"
  name   = "prod"
  addons = { coredns = {}, vpc-cni = { before_compute = true } }
}
module "role" {
  source    = "terraform-aws-modules/iam/aws//modules/iam-role-for-service-accounts-eks"
  role_name = "dns"
  oidc_providers = {
    main = { provider_arn = module.eks.oidc_provider_arn, namespace_service_accounts = ["dns:dns"] }
  }
}
module "addons" {
  source              = "aws-ia/eks-blueprints-addons/aws"
  enable_karpenter    = var.karpenter
  enable_cert_manager = true
  cert_manager        = { namespace = "certs" }
}
module "roles_only" {
  source                      = "aws-ia/eks-blueprints-addons/aws"
  enable_cert_manager         = true
  create_kubernetes_resources = false
}
module "bridge" {
  source  = "gitops-bridge-dev/gitops-bridge/helm"
  cluster = { cluster_name = "prod", addons = { enable_keda = true } }
  apps    = { all = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}" }
}"#;

#[test]
fn known_modules_are_read_from_their_inputs() {
    let root = root_of(CODE);
    let addresses: Vec<_> = root.resources.iter().map(|it| it.address.as_str()).collect();
    assert_eq!(addresses.len(), 9, "{addresses:?}");
    let at = |address| resource(&root, address);
    let cluster = &at("module.eks.aws_eks_cluster.this[0]").cluster;
    assert_eq!(&at(r#"module.eks.aws_eks_addon.before_compute["vpc-cni"]"#).cluster, cluster);
    assert_eq!(&at("module.bridge.helm_release.argocd[0]").cluster, cluster);
    assert_eq!(
        release(&at("module.addons.module.cert_manager.helm_release.this[0]").declared).namespace,
        "certs"
    );
    let karpenter =
        at("module.addons.module.karpenter.helm_release.this[0]").code.as_ref().unwrap();
    assert_eq!(
        karpenter.condition.as_ref().map(ToString::to_string).as_deref(),
        Some("var.karpenter is true")
    );
    let role = &at("module.role.aws_iam_role.this[0]").code.as_ref().unwrap().attributes;
    assert!(
        role["assume_role_policy"].text().contains(r#":sub":["system:serviceaccount:dns:dns"]"#)
    );
    let secret = manifest(&at("module.bridge.kubernetes_secret_v1.cluster[0]").declared);
    assert_eq!(secret.label("enable_keda"), Some("true"));
    let set = manifest(&at(r#"module.bridge.helm_release.bootstrap["all"]"#).declared);
    assert_eq!(set.id.to_string(), "ApplicationSet argocd/all");
    let [spot] = &root.blind_spots[..] else { panic!("{:?}", root.blind_spots) };
    assert!(spot.what.starts_with("module.mesh"));
}
