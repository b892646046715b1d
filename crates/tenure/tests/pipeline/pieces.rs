//! A repository in which Terraform and Argo CD can be made to own the same ConfigMaps.

use tenure_lab::{PLATFORM_URL, Project};

pub(crate) const RULE: &str = "double-ownership";

/// Application `web` deploys ConfigMaps `a` and `b`, and Terraform declares `resources`.
pub(crate) fn platform(resources: &str) -> Project {
    let config_map = |name| format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\n");
    Project::new(&format!(
        "-- apps/web.yaml --\n{}\n-- web/a.yaml --\n{}\n-- web/b.yaml --\n{}\n\
         -- infra/main.tf --\n{resources}\n\
         -- infra/provider.tf --\nprovider \"kubernetes\" {{\n  config_context = \"prod\"\n}}\n",
        app(),
        config_map("a"),
        config_map("b"),
    ))
}

pub(crate) fn app() -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata:\n  name: web\n  namespace: argocd\n\
         spec:\n  project: default\n  source: {{repoURL: '{PLATFORM_URL}', path: web}}\n  \
         destination: {{server: 'https://kubernetes.default.svc', namespace: prod}}\n"
    )
}

/// A resource for ConfigMap `prod/NAME`.
pub(crate) fn resource(name: &str) -> String {
    format!(
        "resource \"kubernetes_config_map_v1\" \"{name}\" {{\n  metadata {{\n    name = \"{name}\"\n    namespace = \"prod\"\n  }}\n}}\n"
    )
}

/// The headline of the conflict over ConfigMap `prod/NAME`.
pub(crate) fn conflict(name: &str) -> String {
    format!("error: Terraform and Argo CD both own ConfigMap prod/{name}")
}

pub(crate) fn read(project: &Project, path: &str) -> String {
    std::fs::read_to_string(project.repo.dir().join(path)).expect("cannot read the file")
}
