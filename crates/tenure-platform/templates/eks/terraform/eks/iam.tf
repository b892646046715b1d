locals {
  node_policies = ["AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryReadOnly"]

  roles = {
    cluster          = { service = "eks", policies = ["AmazonEKSClusterPolicy"] }
    platform-node    = { service = "ec2", policies = local.node_policies }
    karpenter-node   = { service = "ec2", policies = local.node_policies }
    karpenter        = { service = "pods.eks", policies = [] }
    external-secrets = { service = "pods.eks", policies = [] }
    ebs-csi          = { service = "pods.eks", policies = ["service-role/AmazonEBSCSIDriverPolicy"] }
  }

  # By role. No ServiceAccount needs an annotation, so no ARN enters Git.
  pod_identities = {
    karpenter        = { namespace = "kube-system", service_account = "karpenter" }
    external-secrets = { namespace = "external-secrets", service_account = "external-secrets" }
    ebs-csi          = { namespace = "kube-system", service_account = "ebs-csi-controller-sa" }
  }

  groups = merge(
    { for arn in var.viewer_role_arns : arn => ["platform-viewers"] },
    { for arn in var.break_glass_role_arns : arn => ["platform-break-glass"] },
    { for arn in var.admin_role_arns : arn => [] },
  )
}

resource "aws_iam_role" "this" {
  for_each = local.roles

  name = "${var.name}-${each.key}"
  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "${each.value.service}.amazonaws.com" }
      Action    = ["sts:AssumeRole", "sts:TagSession"]
    }]
  })
}

resource "aws_iam_role_policy_attachment" "this" {
  for_each = merge([
    for role, it in local.roles : { for policy in it.policies : "${role}/${policy}" => { role = role, policy = policy } }
  ]...)

  role       = aws_iam_role.this[each.value.role].name
  policy_arn = "${local.policies}/${each.value.policy}"
}

resource "aws_iam_role_policy" "external_secrets" {
  name = "read-parameters"
  role = aws_iam_role.this["external-secrets"].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect   = "Allow"
      Action   = ["ssm:GetParameter", "ssm:GetParameters", "ssm:ListTagsForResource"]
      Resource = ["${local.ssm}/platform/${var.name}/*", "${local.ssm}/workloads/${var.name}/*"]
    }]
  })
}

resource "aws_eks_pod_identity_association" "this" {
  for_each = local.pod_identities

  cluster_name    = aws_eks_cluster.this.name
  namespace       = each.value.namespace
  service_account = each.value.service_account
  role_arn        = aws_iam_role.this[each.key].arn
}

resource "aws_eks_access_entry" "people" {
  for_each = local.groups

  cluster_name      = aws_eks_cluster.this.name
  principal_arn     = each.key
  kubernetes_groups = each.value
}

resource "aws_eks_access_policy_association" "admin" {
  for_each = toset(var.admin_role_arns)

  cluster_name  = aws_eks_cluster.this.name
  principal_arn = aws_eks_access_entry.people[each.key].principal_arn
  policy_arn    = "${local.arn}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"

  access_scope {
    type = "cluster"
  }
}
