//! Small pieces of a platform repository.

use tenure_lab::{PLATFORM_URL, Project};

pub(crate) const CHECK: &str = "check --notes -o json";
pub(crate) const QUIET: [&str; 0] = [];
pub(crate) const RESPECT: &str = "syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}";
pub(crate) const REPLICAS: &str = "{group: apps, kind: Deployment, jsonPointers: [/spec/replicas]}";

pub(crate) const DEPLOYMENT: &str = "\
-- web/deployment.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: 'web:1'}]}
";

pub(crate) const AUTOSCALER: &str = "\
-- web/autoscaler.yaml --
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  minReplicas: 4
  maxReplicas: 9
";

pub(crate) const WEBHOOK: &str = "\
-- web/webhook.yaml --
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: policy
  annotations: {cert-manager.io/inject-ca-from: prod/policy}
webhooks:
  - name: check.example.com
    rules: [{operations: [CREATE]}]
    clientConfig: {caBundle: Cg==}
";

pub(crate) fn found(rule: &str, files: &str) -> Vec<String> {
    Project::new(files).tenure(CHECK).headlines(rule)
}

/// Application `web`, which deploys `web/` to namespace `prod`, with more lines of its spec.
pub(crate) fn app(lines: &[&str]) -> String {
    let extra: String = lines.iter().map(|line| format!("  {line}\n")).collect();
    format!(
        "-- apps/web.yaml --\napiVersion: argoproj.io/v1alpha1\nkind: Application\n\
         metadata:\n  name: web\n  namespace: argocd\nspec:\n  project: default\n  \
         source: {{repoURL: '{PLATFORM_URL}', path: web}}\n  \
         destination: {{server: 'https://kubernetes.default.svc', namespace: prod}}\n{extra}"
    )
}

pub(crate) fn ignoring(entries: &str) -> String {
    format!("ignoreDifferences: [{entries}]")
}

/// A set of Applications `shop` and `web`, each of which deploys the directory of its name.
pub(crate) fn set(lines: &[&str]) -> String {
    let extra: String = lines.iter().map(|line| format!("      {line}\n")).collect();
    format!(
        "-- apps/set.yaml --\napiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\n\
         metadata:\n  name: all\n  namespace: argocd\nspec:\n  \
         generators: [{{list: {{elements: [{{name: shop}}, {{name: web}}]}}}}]\n  \
         template:\n    metadata: {{name: '{{{{name}}}}'}}\n    spec:\n      project: default\n      \
         source: {{repoURL: '{PLATFORM_URL}', path: '{{{{name}}}}'}}\n      \
         destination: {{server: 'https://kubernetes.default.svc', namespace: prod}}\n{extra}"
    )
}

/// A root with Deployment `prod/web`, with more of its block.
pub(crate) fn typed_deployment(extra: &str) -> String {
    format!(
        r#"-- infra/main.tf --
resource "kubernetes_deployment_v1" "web" {{
  metadata {{
    name      = "web"
    namespace = "prod"
  }}
  spec {{
    replicas = 2
    selector {{ match_labels = {{ app = "web" }} }}
    template {{
      metadata {{ labels = {{ app = "web" }} }}
      spec {{
        container {{
          name  = "web"
          image = "web:1"
        }}
      }}
    }}
  }}
  {extra}
}}
"#
    )
}

/// The same as a `kubernetes_manifest`.
pub(crate) fn manifest_deployment(extra: &str) -> String {
    format!(
        r#"-- infra/main.tf --
resource "kubernetes_manifest" "web" {{
  manifest = {{
    apiVersion = "apps/v1"
    kind       = "Deployment"
    metadata   = {{ name = "web", namespace = "prod" }}
    spec = {{
      replicas = 2
      selector = {{ matchLabels = {{ app = "web" }} }}
      template = {{
        metadata = {{ labels = {{ app = "web" }} }}
        spec     = {{ containers = [{{ name = "web", image = "web:1" }}] }}
      }}
    }}
  }}
  {extra}
}}
"#
    )
}

pub(crate) fn lifecycle(ignored: &str) -> String {
    format!("lifecycle {{ ignore_changes = [{ignored}] }}")
}

pub(crate) fn namespaces(names: &str) -> String {
    format!(
        "-- infra/namespaces.tf --\nresource \"kubernetes_namespace_v1\" \"it\" {{\n\
         for_each = toset({names})\nmetadata {{ name = each.key }}\n}}\n"
    )
}

pub(crate) const BROAD: &str = "broad-ignore";

pub(crate) const DEAD: &str = "dead-ignore";

pub(crate) fn on_deployment(selectors: &str) -> String {
    app(&[&ignoring(&format!("{{group: apps, kind: Deployment, {selectors}}}"))]) + DEPLOYMENT
}

pub(crate) fn unrendered(files: &str) -> String {
    files
        .replace("path: web", "chart: web, targetRevision: 1.0.0")
        .replace("git.example", "charts.example")
}
