# What moto does not serve: add-ons, access entries and Pod Identity.

mock_provider "aws" {
  mock_data "aws_partition" {
    defaults = { partition = "aws" }
  }
  mock_data "aws_availability_zones" {
    defaults = { names = ["a", "b", "c", "d"] }
  }
  mock_data "aws_ssm_parameter" {
    defaults = { insecure_value = "ami-recommended" }
  }
  mock_resource "aws_iam_role" {
    defaults = { arn = "arn:aws:iam::123456789012:role/mock" }
  }
  mock_resource "aws_kms_key" {
    defaults = { arn = "arn:aws:kms:us-east-1:123456789012:key/mock" }
  }
  mock_resource "aws_sqs_queue" {
    defaults = { arn = "arn:aws:sqs:us-east-1:123456789012:mock" }
  }
  mock_resource "aws_eks_cluster" {
    defaults = { certificate_authority = [{ data = "bW9jaw==" }] }
  }
}

variables {
  name                  = "dev"
  kubernetes_version    = "1.34"
  vpc_cidr              = "10.0.0.0/16"
  api_cidrs             = ["192.0.2.0/24"]
  admin_role_arns       = ["arn:aws:iam::123456789012:role/pipeline"]
  viewer_role_arns      = ["arn:aws:iam::123456789012:role/developer"]
  break_glass_role_arns = ["arn:aws:iam::123456789012:role/incident"]
  addon_versions        = { coredns = "v1.12.3-eksbuild.1" }
}

run "apply" {
  assert {
    condition     = keys(aws_eks_addon.this) == ["aws-ebs-csi-driver", "coredns", "eks-pod-identity-agent", "kube-proxy", "vpc-cni"]
    error_message = "The add-ons are not the four and Pod Identity's agent."
  }
  assert {
    condition     = aws_eks_addon.this["coredns"].addon_version == "v1.12.3-eksbuild.1"
    error_message = "A pinned version does not reach its add-on."
  }
  assert {
    condition     = aws_eks_access_entry.people[var.viewer_role_arns[0]].kubernetes_groups == toset(["platform-viewers"])
    error_message = "A viewer is in other groups than platform-viewers."
  }
  assert {
    condition     = keys(aws_eks_access_policy_association.admin) == [var.admin_role_arns[0]]
    error_message = "Others than the administrators have an access policy."
  }
  assert {
    condition     = aws_eks_access_entry.karpenter_node.type == "EC2_LINUX"
    error_message = "Karpenter's nodes cannot join."
  }
  assert {
    condition = alltrue([
      for role, it in aws_eks_pod_identity_association.this :
      jsondecode(aws_iam_role.this[role].assume_role_policy).Statement[0].Principal.Service == "pods.eks.amazonaws.com"
    ])
    error_message = "A ServiceAccount has a role that does not trust Pod Identity."
  }
  assert {
    condition = alltrue([
      for app in ["karpenter", "external-secrets"] :
      aws_eks_pod_identity_association.this[app].namespace == yamldecode(split("---", file("../../clusters/dev/apps/${app}.yaml"))[1]).spec.destination.namespace
    ])
    error_message = "An association is for another namespace than its Application's."
  }
  assert {
    condition = alltrue([
      strcontains(file("../../clusters/dev/apps/karpenter.yaml"), "\"${aws_sqs_queue.karpenter.name}\""),
      strcontains(file("../../clusters/dev/node-pools/default.yaml"), "\"${aws_iam_instance_profile.karpenter_node.name}\""),
      strcontains(file("../../clusters/dev/node-pools/default.yaml"), aws_ssm_parameter.output["node-ami"].name),
      strcontains(file("../../clusters/dev/sample/settings.yaml"), aws_ssm_parameter.output["vpc-id"].name),
    ])
    error_message = "Layer 2 uses a name that Terraform does not make."
  }
}
