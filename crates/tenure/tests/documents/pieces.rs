//! A small platform, shared with the browser's tests.

use serde_json::json;
use tenure_lab::{PLATFORM_URL, Project};

/// A name that tries to be markup in HTML, in a script and in a Markdown table.
pub(crate) const HOSTILE: &str =
    "</script><!--<img src=x onerror=alert(1)>\"'&amp; `a` | b \\| [c](https://d.test) @team";
pub(crate) const SECRET: &str = "hunter2-planted";

pub(crate) fn application(name: &str, path: &str, namespace: &str) -> String {
    let source = json!({"repoURL": PLATFORM_URL, "path": path, "targetRevision": "main"});
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": namespace});
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: {}\n  namespace: argocd\n\
         spec:\n  project: default\n  source: {source}\n  destination: {destination}\n",
        json!(name)
    )
}

pub(crate) fn config_map(name: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {}\n", json!(name))
}

/// Terraform creates Application `root`, which creates `app` and `shop`. Terraform and `app` both
/// own ConfigMap `prod/{object}`. A chart is out of reach, at a URL with a password.
pub(crate) fn platform(app: &str, object: &str) -> Project {
    Project::new(&format!(
        r#"-- infra/main.tf --
resource "kubernetes_config_map_v1" "settings" {{
  metadata {{
    name      = {name}
    namespace = "prod"
  }}
}}
resource "kubernetes_manifest" "root" {{
  manifest = yamldecode(file("root.yaml"))
}}
resource "helm_release" "cache" {{
  name       = "cache"
  namespace  = "tools"
  repository = "https://me:{SECRET}@charts.example.com"
  chart      = "cache"
  version    = "1.2.3"
}}
resource "aws_s3_bucket" "logs" {{}}
-- infra/root.yaml --
{root}  syncPolicy: {{automated: {{selfHeal: true, prune: true}}}}
-- apps/web.yaml --
{web}
-- apps/shop.yaml --
{shop}
-- web/all.yaml --
{contested}
-- shop/all.yaml --
{prices}"#,
        name = json!(object),
        root = application("root", "apps", "argocd"),
        web = application(app, "web", "prod"),
        shop = application("shop", "shop", "shop"),
        contested = config_map(object),
        prices = config_map("prices"),
    ))
}
