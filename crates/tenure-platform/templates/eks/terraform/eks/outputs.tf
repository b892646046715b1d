data "aws_ssm_parameter" "recommended_ami" {
  count = var.node_ami == null ? 1 : 0

  name = "/aws/service/eks/optimized-ami/${var.kubernetes_version}/amazon-linux-2023/x86_64/standard/recommended/image_id"
}

# Layer 2 reads these from Parameter Store, and never from Terraform's state.
resource "aws_ssm_parameter" "output" {
  for_each = {
    endpoint           = aws_eks_cluster.this.endpoint
    kms-key-arn        = aws_kms_key.secrets.arn
    node-ami           = coalesce(var.node_ami, one(data.aws_ssm_parameter.recommended_ami[*].insecure_value))
    private-subnet-ids = join(",", aws_subnet.private[*].id)
    vpc-id             = aws_vpc.this.id
  }

  name  = "/platform/${var.name}/${each.key}"
  type  = "String"
  value = each.value
}

output "endpoint" {
  value = aws_eks_cluster.this.endpoint
}

output "certificate_authority" {
  value = aws_eks_cluster.this.certificate_authority[0].data
}
