# The backend and the provider read the kubeconfig that KUBE_CONFIG_PATH names.

terraform {
  required_version = ">= 1.10"

  required_providers {
    helm = { source = "hashicorp/helm", version = "~> 3.1.2" }
  }

  # The state describes only this cluster, so it lives there, locked by a Lease.
  backend "kubernetes" {
    config_context = "@@context@@"
    namespace      = "kube-system"
    secret_suffix  = "@@cluster@@"
  }
}

provider "helm" {
  kubernetes = {
    config_context = "@@context@@"
  }
}

module "argocd" {
  source  = "../../../terraform/argocd"
  cluster = "@@cluster@@"
}
