//! A repository and a namespace with a secret in every place. Each is `planted` and its place.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use tenure_lab::{GitRepo, Lab, Run, write_files};

const CHART: &str = r#"-- charts/web/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- charts/web/values.yaml --
{a: planted-chart-default, b: "", c: "", d: ""}
-- charts/web/templates/all.yaml --
apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }}}
data: {a: {{ b64enc .Values.a | quote }}, b: {{ b64enc .Values.b | quote }}}
stringData: {c: {{ quote .Values.c }}, d: {{ quote .Values.d }}}
{{- if .Values.broken }}{{ fail .Values.broken }}{{ end }}"#;

/// Flow style puts the secrets on the lines that findings point at.
const ARGOCD: &str = r#"-- plain/objects.yaml --
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {a: ENCODED}, stringData: {b: planted-git-string}}
---
apiVersion: v1
kind: Secret
stringData:
  key: |
    planted-git-block
metadata:
  name: block
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: links}, data: {db: "postgres://app:planted-git-url@db/app", mode: fast}}
-- values/prod.yaml --
d: planted-values-file
-- apps/plain.yaml --
{APP, metadata: {name: NS-plain, namespace: argocd}, spec: {TO, source: {repoURL: "REPO", path: plain}}}
-- apps/twin.yaml --
{APP, metadata: {name: NS-twin, namespace: argocd}, spec: {TO, source: {repoURL: "REPO", path: plain}}}
-- apps/inline.yaml --
{APP, metadata: {name: NS-inline, namespace: argocd}, spec: {TO, source: {repoURL: "REPO", path: charts/web, helm: {releaseName: inline, valueFiles: [/values/prod.yaml], values: "b: planted-inline-values", parameters: [{name: c, value: planted-parameter}]}}}}
-- apps/rival.yaml --
{APP, metadata: {name: NS-rival, namespace: argocd}, spec: {TO, source: {repoURL: "REPO", path: charts/web, helm: {releaseName: shared, valuesObject: {b: planted-values-object}}}}}
-- apps/failing.yaml --
{APP, metadata: {name: NS-failing, namespace: argocd}, spec: {TO, source: {repoURL: "REPO", path: charts/web, helm: {valuesObject: {broken: planted-template-error}, parameters: [{name: c, value: planted-command-line}]}}}}
-- apps/remote.yaml --
{APP, metadata: {name: NS-remote, namespace: argocd}, spec: {TO, source: {repoURL: "LOGIN", chart: absent, targetRevision: 1.0.0}}}
-- drafts/set.yaml --
{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: NS-set, namespace: argocd}, spec: {generators: [{list: {elements: [{name: one}]}}], template: {metadata: {name: "NS-{{name}}"}, spec: {TO, source: {repoURL: "REPO", path: charts/web, helm: {releaseName: shared, values: "b: planted-set-template"}}}}}}
-- drafts/broken.yaml --
{APP, spec: {source: {helm: {values: "planted-broken-yaml}"#;

const TERRAFORM: &str = r#"-- .gitignore --
.terraform*
*.tfstate*
-- infra/terraform.tfvars --
token = "planted-tfvars"
-- infra/main.tf --
variable "token" { sensitive = true }
variable "fallback" {
  sensitive = true
  default   = "planted-variable-default"
}
resource "kubernetes_secret_v1" "db" {
  data = { a = "planted-terraform-data", b = var.token }
  metadata {
    name      = "from-terraform"
    namespace = "NS"
  }
}
resource "kubernetes_config_map_v1" "settings" {
  data = { token = var.token, encoded = base64encode(var.fallback) }
  metadata {
    name      = "settings"
    namespace = "NS"
  }
}
resource "helm_release" "release" {
  for_each      = toset(["shared", "own"])
  name          = each.key
  namespace     = "NS"
  chart         = "../charts/web"
  values        = [yamlencode({ b = "planted-release-values" })]
  set           = [{ name = "c", value = "planted-release-set" }]
  set_sensitive = [{ name = "d", value = var.token }]
}
-- drafts/module/main.tf --
module "remote" { source = "git::LOGIN/module.git" }
resource "helm_release" "line" { values = ["b: planted-one-line"] }
-- drafts/broken/main.tf --
locals { a = "planted-broken-hcl }"#;

pub(super) struct Site {
    pub(super) lab: &'static Lab,
    pub(super) repo: GitRepo,
    pub(super) namespace: String,
}

impl Site {
    pub(super) fn new() -> Self {
        let lab = Lab::shared();
        let site = Self { lab, repo: lab.git_repo("secrets"), namespace: lab.namespace("secrets") };
        write_files(site.repo.dir(), &site.fill(&[CHART, ARGOCD, TERRAFORM].join("\n")));
        site.repo.git(&["remote", "add", "mirror", &site.fill("LOGIN/mirror.git")]);
        site.repo.commit("Start");
        site.repo.git(&["tag", "start"]);
        site.repo.push();
        site.run("terraform -chdir=infra init");
        site.run("terraform -chdir=infra apply -auto-approve");
        site.run("helm install hand charts/web -n NS --set b=planted-helm-set");
        site.run("kubectl apply -f apps");
        for app in ["NS-plain", "NS-inline"] {
            lab.app(&site.fill(app)).sync();
        }
        for app in ["NS-failing", "NS-remote"] {
            lab.app(&site.fill(app))
                .wait_until("to fail", |app| app["status"]["conditions"].is_array());
        }
        site.change_everything();
        site
    }

    /// Makes Git, the cluster and the plan each differ from what was deployed.
    fn change_everything(&self) {
        for (path, old) in [
            ("plain/objects.yaml", "planted-git-block"),
            ("apps/inline.yaml", "planted-parameter"),
            ("infra/terraform.tfvars", "planted-tfvars"),
        ] {
            let text = std::fs::read_to_string(self.repo.dir().join(path)).expect("it was written");
            self.repo.write(path, &text.replace(old, "planted-second-commit"));
        }
        self.repo.publish("Rotate");
        self.run("kubectl apply -f apps/inline.yaml");
        self.lab.app(&self.fill("NS-inline")).sync();
        for secret in ["db", "inline", "hand", "own", "from-terraform"] {
            let patch = r#"{"stringData":{"b":"planted-live-edit","new":"planted-live-key"}}"#;
            self.run(&format!("kubectl -n NS patch secret {secret} -p {patch}"));
        }
        let patch = r#"{"data":{"db":"postgres://app:planted-live-url@db/app","mode":"slow"}}"#;
        self.run(&format!("kubectl -n NS patch configmap links -p {patch}"));
        self.run(r#"kubectl -n NS patch configmap settings -p {"data":{"token":"other"}}"#);
        let loose = "{apiVersion: v1, kind: Secret, metadata: {name: loose}, stringData: {a: planted-last-applied}}";
        self.lab.apply(&self.namespace, loose);
        self.run("terraform -chdir=infra plan -out=.terraform/plan");
    }

    pub(super) fn fill(&self, text: &str) -> String {
        let destination = "destination: {server: 'https://kubernetes.default.svc', namespace: NS}";
        text.replace("APP,", "apiVersion: argoproj.io/v1alpha1, kind: Application,")
            .replace("TO,", &format!("project: default, {destination},"))
            .replace("NS", &self.namespace)
            .replace("REPO", self.repo.url())
            .replace("LOGIN", &self.lab.charts_url().replace("://", "://bot:planted-login@"))
            .replace("ENCODED", &STANDARD.encode("planted-git-data"))
    }

    fn run(&self, line: &str) {
        let line = self.fill(line);
        let (program, arguments) = line.split_once(' ').expect("there are arguments");
        self.lab.command(program).current_dir(self.repo.dir()).args(arguments.split(' ')).run();
    }
}
