//! Manifests, Terraform blocks and a root in the lab.

use std::path::PathBuf;

use serde_json::{Value, json};
use tenure_lab::{GitRepo, Lab, Ran, write_files};

pub(crate) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";

pub(crate) fn deployment(name: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata:\n  name: {name}\nspec:\n  replicas: 1\n  \
         selector: {{matchLabels: {{app: '{name}'}}}}\n  template:\n    metadata: {{labels: {{app: '{name}'}}}}\n    \
         spec: {{containers: [{{name: web, image: 'web:1'}}]}}\n"
    )
}

pub(crate) fn volume_claim(name: &str, annotations: &str) -> String {
    format!(
        "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata:\n  name: {name}\n  annotations: {{{annotations}}}\n\
         spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}\n"
    )
}

pub(crate) fn config_map(name: &str, data: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {{{data}}}\n")
}

/// A CRD for kind `Widget` of this group.
pub(crate) fn widgets(group: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    })
}

pub(crate) fn removed(address: &str) -> String {
    format!("removed {{\n  from = {address}\n  lifecycle {{ destroy = false }}\n}}\n")
}

/// A repository with a chart, `charts/web`, a Terraform root, `infra`, and a namespace of its own.
pub(crate) struct Site {
    pub(crate) lab: &'static Lab,
    pub(crate) repo: GitRepo,
    pub(crate) namespace: String,
}

impl Site {
    pub(crate) fn new(name: &str) -> Self {
        let lab = Lab::shared();
        let repo = lab.git_repo(name);
        let own = "{{ .Release.Name }}";
        let chart = format!(
            "-- .gitignore --\ninfra\n-- charts/web/Chart.yaml --\n{{apiVersion: v2, name: web, version: 1.0.0}}\n\
             -- charts/web/values.yaml --\n{{greeting: hello, size: small}}\n\
             -- charts/web/templates/all.yaml --\n{}---\n{}\
             {{{{ if .Values.storage }}}}\n---\n{}{{{{ end }}}}\n{{{{ if .Values.kept }}}}\n---\n{}{{{{ end }}}}",
            deployment(own),
            config_map(
                own,
                "greeting: '{{ .Values.greeting }}', size: '{{ .Values.size }}' {{ if .Values.extra }}, extra: x{{ end }} "
            ),
            volume_claim(own, ""),
            volume_claim(own, "helm.sh/resource-policy: keep"),
        );
        write_files(repo.dir(), &chart);
        repo.publish("Add the chart");
        Self { lab, repo, namespace: lab.namespace(name) }
    }

    pub(crate) fn root(&self) -> PathBuf {
        self.repo.dir().join("infra")
    }

    /// A `helm_release` of the chart, whose address and release share a name.
    pub(crate) fn release(&self, name: &str, extra: &str) -> String {
        format!(
            "resource \"helm_release\" \"{name}\" {{\n  name = \"{name}\"\n  namespace = \"{}\"\n  \
             chart = \"../charts/web\"\n  wait = false\n  {extra}\n}}\n",
            self.namespace
        )
    }

    /// An Application, named `NAMESPACE-RELEASE`, that deploys the chart as that release.
    pub(crate) fn chart_app(&self, release: &str) -> Value {
        let name = format!("{}-{release}", self.namespace);
        let mut app = self.repo.application(&name, "charts/web", &self.namespace);
        app["spec"]["source"]["helm"] = json!({"releaseName": release});
        app
    }

    /// Runs `helm VERB RELEASE` on the chart.
    pub(crate) fn helm(&self, verb: &str, release: &str, more: &[&str]) {
        let chart = self.repo.dir().join("charts/web");
        let start =
            [verb, release, &chart.to_string_lossy(), "-n", &self.namespace].map(str::to_owned);
        self.lab.helm(&[&start.each_ref().map(String::as_str), more].concat());
    }

    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        let words: Vec<_> = arguments.split(' ').chain(["-n", &self.namespace]).collect();
        self.lab.kubectl(&words)
    }

    pub(crate) fn code(&self, code: &str) -> &Self {
        self.repo.write("infra/main.tf", code);
        self
    }

    pub(crate) fn terraform(&self, arguments: &str) -> String {
        self.lab.terraform(self.root(), &arguments.split(' ').collect::<Vec<_>>())
    }

    pub(crate) fn apply(&self, code: &str) {
        self.code(code).terraform("init");
        self.terraform("apply -auto-approve");
    }

    /// Saves a plan as `infra/saved`, and as JSON for [`Site::check`].
    pub(crate) fn plan(&self, flags: &str) -> &Self {
        self.terraform(format!("plan -out saved {flags}").trim_end());
        self.repo.write("infra/plan.json", &self.terraform("show -json saved"));
        self
    }

    pub(crate) fn check(&self, sources: &str) -> Ran {
        let ran = self.lab.tenure(self.repo.dir(), &format!("check {sources} -o json"));
        assert!(ran.code < 2, "{}", ran.stderr);
        ran
    }

    /// The headlines of a rule about this site, sorted, with `NS` for its namespace.
    pub(crate) fn headlines(&self, ran: &Ran, rule: &str) -> Vec<String> {
        let is_here = |finding: &Value| {
            let text = finding.to_string();
            let names = ["\"", "/", "-"].map(|end| format!("{}{end}", self.namespace));
            names.iter().any(|name| text.contains(name)) || text.contains("\"scope\":\"infra")
        };
        let all = ran.findings(rule).into_iter().zip(ran.headlines(rule));
        let here = all.filter(|(finding, _)| is_here(finding));
        let mut headlines: Vec<_> =
            here.map(|(_, line)| line.replace(&self.namespace, "NS")).collect();
        headlines.sort();
        headlines
    }

    pub(crate) fn exists(&self, object: &str) -> bool {
        self.lab.try_get(&self.namespace, object).is_some()
    }
}
