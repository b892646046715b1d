variable "web_replicas" {
  type    = number
  default = 2
}

locals {
  namespace = "prod"
}

resource "helm_release" "web" {
  name             = "web"
  namespace        = local.namespace
  create_namespace = true
  chart            = "${path.module}/../charts/web"

  values = [yamlencode({ replicas = var.web_replicas })]
}
