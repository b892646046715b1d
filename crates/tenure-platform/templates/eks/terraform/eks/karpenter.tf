# What Karpenter needs from AWS. Argo CD installs Karpenter itself, and its NodePools.

locals {
  ec2   = "${local.arn}:ec2:${local.region}"
  owned = "kubernetes.io/cluster/${var.name}"
  made  = [for type in ["fleet", "instance", "launch-template", "network-interface", "spot-instances-request", "volume"] : "${local.ec2}:*:${type}/*"]
  start = ["ec2:CreateFleet", "ec2:RunInstances"]
}

resource "aws_iam_instance_profile" "karpenter_node" {
  name = "${var.name}-karpenter-node"
  role = aws_iam_role.this["karpenter-node"].name
}

resource "aws_eks_access_entry" "karpenter_node" {
  cluster_name  = aws_eks_cluster.this.name
  principal_arn = aws_iam_role.this["karpenter-node"].arn
  type          = "EC2_LINUX"
}

# It may change only what carries this cluster's tag and a NodePool's.
resource "aws_iam_role_policy" "karpenter" {
  name = "manage-nodes"
  role = aws_iam_role.this["karpenter"].name
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [for statement in [
      {
        Action   = ["ec2:Describe*", "iam:GetInstanceProfile", "iam:ListInstanceProfiles", "pricing:GetProducts"]
        Resource = "*"
      },
      { Action = "eks:DescribeCluster", Resource = aws_eks_cluster.this.arn },
      { Action = "ssm:GetParameter", Resource = ["${local.arn}:ssm:${local.region}::parameter/aws/service/*", "${local.ssm}/platform/${var.name}/node-ami"] },
      { Action = ["sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"], Resource = aws_sqs_queue.karpenter.arn },
      {
        Action    = "iam:PassRole"
        Resource  = aws_iam_role.this["karpenter-node"].arn
        Condition = { StringEquals = { "iam:PassedToService" = "ec2.amazonaws.com" } }
      },
      {
        Action   = local.start
        Resource = ["${local.ec2}::image/*", "${local.ec2}::snapshot/*", "${local.ec2}:*:security-group/*", "${local.ec2}:*:subnet/*"]
      },
      {
        Action    = concat(local.start, ["ec2:CreateLaunchTemplate"])
        Resource  = local.made
        Condition = { StringLike = { "aws:RequestTag/${local.owned}" = "owned", "aws:RequestTag/karpenter.sh/nodepool" = "*" } }
      },
      {
        Action    = "ec2:CreateTags"
        Resource  = local.made
        Condition = { StringEquals = { "aws:RequestTag/${local.owned}" = "owned", "ec2:CreateAction" = ["CreateFleet", "CreateLaunchTemplate", "RunInstances"] } }
      },
      {
        Action    = concat(local.start, ["ec2:CreateTags", "ec2:DeleteLaunchTemplate", "ec2:TerminateInstances"])
        Resource  = ["${local.ec2}:*:instance/*", "${local.ec2}:*:launch-template/*"]
        Condition = { StringLike = { "aws:ResourceTag/${local.owned}" = "owned", "aws:ResourceTag/karpenter.sh/nodepool" = "*" } }
      },
    ] : merge({ Effect = "Allow" }, statement)]
  })
}

# Notice of instances that are about to go, so that Karpenter can drain them.
resource "aws_sqs_queue" "karpenter" {
  name                      = "${var.name}-karpenter"
  message_retention_seconds = 300
  sqs_managed_sse_enabled   = true
}

resource "aws_sqs_queue_policy" "karpenter" {
  queue_url = aws_sqs_queue.karpenter.url
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "events.amazonaws.com" }
      Action    = "sqs:SendMessage"
      Resource  = aws_sqs_queue.karpenter.arn
      Condition = { ArnEquals = { "aws:SourceArn" = aws_cloudwatch_event_rule.interruptions.arn } }
    }]
  })
}

resource "aws_cloudwatch_event_rule" "interruptions" {
  name = "${var.name}-karpenter"
  event_pattern = jsonencode({
    source = ["aws.ec2", "aws.health"]
    detail-type = [
      "AWS Health Event",
      "EC2 Instance Rebalance Recommendation",
      "EC2 Instance State-change Notification",
      "EC2 Spot Instance Interruption Warning",
    ]
  })
}

resource "aws_cloudwatch_event_target" "interruptions" {
  rule = aws_cloudwatch_event_rule.interruptions.name
  arn  = aws_sqs_queue.karpenter.arn
}
