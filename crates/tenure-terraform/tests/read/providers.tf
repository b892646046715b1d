locals {
  ns     = kubernetes_namespace_v1.shop.metadata[0].name
  labels = { app_name = "web", enabled = true }
}

resource "kubernetes_namespace_v1" "shop" {
  metadata { name = "NAME" }
  wait_for_default_service_account = true
}

resource "helm_release" "web" {
  name          = "web"
  namespace     = local.ns
  chart         = "${path.module}/chart"
  values        = [yamlencode({ replicas = 2 })]
  set           = [{ name = "tag", value = 1, type = "string" }]
  set_list      = [{ name = "hosts", value = ["a", "b"] }]
  set_sensitive = [{ name = "password", value = "hunter2" }]
}

resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false
  metadata {
    name      = "web"
    namespace = local.ns
  }
  spec {
    replicas = 0
    selector { match_labels = local.labels }
    strategy {
      rolling_update {
        max_surge       = "50%"
        max_unavailable = 0
      }
    }
    template {
      metadata { labels = local.labels }
      spec {
        toleration { operator = "Exists" }
        security_context { run_as_user = 1000 }
        container {
          name  = "web"
          image = "web:1"
          args  = ["--port", 80]
          port { container_port = 80 }
          env {
            name  = "PORT"
            value = 80
          }
          resources { limits = { cpu = 1 } }
          security_context { allow_privilege_escalation = false }
          readiness_probe {
            tcp_socket { port = 80 }
          }
          liveness_probe {
            http_get {
              path = "/"
              port = 80
            }
          }
        }
        volume {
          name = "scratch"
          empty_dir {}
        }
        volume {
          name = "keys"
          secret {
            secret_name  = "keys"
            default_mode = "0400"
          }
        }
      }
    }
  }
}

resource "kubernetes_cron_job_v1" "report" {
  metadata {
    name      = "report"
    namespace = local.ns
  }
  spec {
    schedule = "0 0 1 1 *"
    timezone = "Etc/UTC"
    job_template {
      metadata {}
      spec {
        template {
          metadata {}
          spec {
            container {
              name  = "report"
              image = "report:1"
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_service" "web" {
  metadata {
    name      = "web"
    namespace = local.ns
  }
  spec {
    selector = local.labels
    port {
      port        = 80
      target_port = "http"
    }
  }
}

resource "kubernetes_ingress_v1" "web" {
  metadata {
    name      = "web"
    namespace = local.ns
  }
  spec {
    rule {
      http {
        path {
          path = "/"
          backend {
            service {
              name = "web"
              port { number = 80 }
            }
          }
        }
      }
    }
  }
}

resource "kubernetes_horizontal_pod_autoscaler_v2" "web" {
  metadata {
    name      = "web"
    namespace = local.ns
  }
  spec {
    max_replicas = 5
    scale_target_ref {
      api_version = "apps/v1"
      kind        = "Deployment"
      name        = "web"
    }
    metric {
      type = "Resource"
      resource {
        name = "cpu"
        target {
          type                = "Utilization"
          average_utilization = 70
        }
      }
    }
  }
}

resource "kubernetes_network_policy_v1" "open" {
  metadata {
    name      = "open"
    namespace = local.ns
  }
  spec {
    policy_types = ["Ingress"]
    pod_selector {}
    ingress {}
  }
}

resource "kubernetes_cluster_role_v1" "reader" {
  metadata { name = "NAME" }
  rule {
    api_groups = [""]
    resources  = ["pods"]
    verbs      = ["get"]
  }
}

resource "kubernetes_storage_class_v1" "fast" {
  metadata { name = "NAME" }
  storage_provisioner = "csi.test"
  parameters          = { disk_type = "ssd" }
}

resource "kubernetes_secret_v1" "keys" {
  metadata {
    name      = "keys"
    namespace = local.ns
  }
  data = { api_key = "in-a-secret" }
}

resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "settings", namespace = local.ns }
    data       = { log_level = "info" }
  }
}

resource "kubernetes_config_map_v1_data" "more" {
  metadata {
    name      = kubernetes_manifest.settings.manifest.metadata.name
    namespace = local.ns
  }
  field_manager = "more"
  data          = { region = "north" }
}

resource "kubernetes_labels" "account" {
  api_version = "v1"
  kind        = "ServiceAccount"
  metadata {
    name      = "default"
    namespace = local.ns
  }
  labels = local.labels
}
