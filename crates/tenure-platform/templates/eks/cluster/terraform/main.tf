terraform {
  required_version = ">= 1.10"

  required_providers {
    aws  = { source = "hashicorp/aws", version = "~> 6.46.0" }
    helm = { source = "hashicorp/helm", version = "~> 3.1.2" }
  }

  backend "s3" {
    bucket       = "@@state_bucket@@"
    key          = "clusters/@@cluster@@.tfstate"
    region       = "@@region@@"
    encrypt      = true
    use_lockfile = true
  }
}

locals {
  name   = "@@cluster@@"
  region = "@@region@@"
  login = {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "aws"
    args        = ["eks", "get-token", "--region", local.region, "--cluster-name", local.name, "--output", "json"]
  }
}

provider "aws" {
  region = local.region

  default_tags {
    tags = { cluster = local.name }
  }
}

provider "helm" {
  kubernetes = {
    host                   = module.eks.endpoint
    cluster_ca_certificate = base64decode(module.eks.certificate_authority)
    exec                   = local.login
  }
}

module "eks" {
  source             = "../../../terraform/eks"
  name               = local.name
  kubernetes_version = "1.34"
  vpc_cidr           = "10.0.0.0/16"

  # Who can reach the API server. Narrow it to your offices and runners.
  api_cidrs = ["0.0.0.0/0"]

  # Whoever creates the cluster administers it, and must not be listed here.
  admin_role_arns       = []
  viewer_role_arns      = []
  break_glass_role_arns = []
}

module "argocd" {
  source  = "../../../terraform/argocd"
  cluster = local.name

  depends_on = [module.eks]
}

output "kubeconfig" {
  description = "How tenure bootstrap reaches the cluster. It holds no credential."
  value = yamlencode({
    apiVersion      = "v1"
    kind            = "Config"
    current-context = local.name
    contexts        = [{ name = local.name, context = { cluster = local.name, user = local.name } }]
    clusters = [{ name = local.name, cluster = {
      server                     = module.eks.endpoint
      certificate-authority-data = module.eks.certificate_authority
    } }]
    users = [{ name = local.name, user = {
      exec = { apiVersion = local.login.api_version, command = local.login.command, args = local.login.args }
    } }]
  })
}
