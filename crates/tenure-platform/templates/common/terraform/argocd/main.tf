# All that Terraform puts in a cluster: Argo CD, and the Application that brings everything else.

terraform {
  required_providers {
    helm = { source = "hashicorp/helm" }
  }
}

variable "cluster" {
  description = "The cluster's directory under clusters/"
  type        = string
}

variable "install_argocd" {
  description = "False where something else has installed Argo CD"
  type        = bool
  default     = true
}

locals {
  cluster_dir = "${path.module}/../../clusters/${var.cluster}"
  # Read from Argo CD's own Application, so that a rebuild installs what Git says today.
  sources = yamldecode(file("${local.cluster_dir}/apps/argocd.yaml")).spec.sources
}

resource "helm_release" "argocd" {
  count = var.install_argocd ? 1 : 0

  name             = "argocd"
  namespace        = "argocd"
  create_namespace = true
  repository       = local.sources[0].repoURL
  chart            = "argo-cd"
  version          = local.sources[0].targetRevision
  values           = [file("${local.cluster_dir}/values/argocd.yaml")]
  timeout          = 900

  # A declared handover: once installed, Argo CD upgrades itself.
  lifecycle {
    ignore_changes = all
  }
}

# A release, because kubernetes_manifest and extraObjects both need the CRD before it exists.
resource "helm_release" "root" {
  name      = "root"
  namespace = "argocd"
  chart     = "${path.module}/../../charts/root"
  values = [yamlencode({
    repoURL = local.sources[1].repoURL
    branch  = local.sources[1].targetRevision
    path    = "clusters/${var.cluster}/apps"
  })]

  depends_on = [helm_release.argocd]
}
