//! Secrets that reach a container's `env` or a ConfigMap under names that give nothing away.
//!
//! Each starts with `sown`: a snapshot also has the other test's objects, but not their sources.

use std::process::Command;

use tenure_lab::secrets::Searcher;
use tenure_lab::{GitRepo, Lab, Ran, Run, write_files};

use crate::pieces::formats;

const FILES: &str = r#"-- .gitignore --
.terraform*
*.tfstate*
-- charts/web/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- charts/web/values.yaml --
{env: {MODE: in-the-checkout}, password: none}
-- charts/web/templates/all.yaml --
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}}
spec:
  replicas: 0
  selector: {matchLabels: {app: {{ .Release.Name }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}}}
    spec:
      containers:
        - name: web
          image: web:1
          env:
          {{- range $name, $value := .Values.env }}
            - {name: {{ $name }}, value: {{ quote $value }}}
          {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}}
data: {setting: {{ printf "login as %s" .Values.password | quote }}}
-- app.yaml --
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: NS, namespace: argocd}
spec:
  project: default
  destination: {server: 'https://kubernetes.default.svc', namespace: NS}
  source:
    repoURL: REPO
    path: charts/web
    helm: {releaseName: app, valuesObject: {password: sown-App1ication, env: {DB_PASS: sown-named}}}
-- infra/terraform.tfvars --
file = "sown-tfvars"
-- infra/main.tf --
variable "file" { sensitive = true }
variable "exported" { sensitive = true }
variable "map" { sensitive = true }
variable "passing" { ephemeral = true }
resource "helm_release" "web" {
  name            = "terraform"
  namespace       = "NS"
  chart           = "../charts/web"
  values          = [yamlencode({ env = { A = var.exported, B = var.file, C = sha1(var.file) } })]
  set_sensitive   = [{ name = "env.D", value = "sown-set-sensitive" }]
  set_wo          = [{ name = "env.E", value = "sown-wr1te-only" }, { name = "env.F", value = var.passing }]
  set_wo_revision = 1
}
resource "kubernetes_config_map_v1" "settings" {
  data = { a = "x-${var.map}" }
  metadata {
    name      = "settings"
    namespace = "NS"
  }
}"#;

const EXPORTED: [(&str, &str); 3] = [
    ("TF_VAR_exported", "sown-exported"),
    ("TF_VAR_map", "sown-in-a-map"),
    ("TF_VAR_passing", "sown-ephemeral"),
];

/// Each with words that show that it got to its subject.
const RUNS: &[(&str, &str)] = &[
    ("who deploy/terraform -n NS", "terraform"),
    ("who deploy/terraform -n NS --state infra", "terraform"),
    ("who deploy/hand -n NS", "hand"),
    ("who deploy/app -n NS", "app"),
    ("who configmap/app -n NS", "setting"),
    ("who configmap/hand -n NS", "setting"),
    ("who configmap/settings -n NS", "settings"),
    ("drift -n NS --state infra", "manual-edit"),
    ("snapshot OUT/snapshot.json", "snapshot.json"),
    ("drift -n NS --snapshot OUT/snapshot.json", "manual-edit"),
    ("resolve NS --restore", "env"),
    ("resolve release/hand -n NS --restore", "env"),
    ("resolve helm_release.web --restore", "env"),
];

struct Site {
    lab: &'static Lab,
    repo: GitRepo,
    namespace: String,
    searcher: Searcher,
}

impl Site {
    fn new() -> Self {
        let lab = Lab::shared();
        let (repo, namespace) = (lab.git_repo("containers"), lab.namespace("containers"));
        let site = Self { lab, repo, namespace, searcher: Searcher::new(lab) };
        write_files(site.repo.dir(), &site.fill(FILES));
        site.repo.publish("Start");
        site.run("terraform -chdir=infra init");
        site.run("terraform -chdir=infra apply -auto-approve");
        site.run("helm install hand charts/web -n NS --set password=sown-release-1");
        site.run("kubectl apply -f app.yaml");
        lab.app(&site.namespace).sync();
        site.run(
            "kubectl -n NS set env deploy/app deploy/hand MODE=typed-by-hand DB_PASS=sown-edit",
        );
        site.run("kubectl -n NS set env deploy/terraform B=1 E=1");
        lab.app(&site.namespace).refresh();
        site
    }

    fn fill(&self, text: &str) -> String {
        let out = self.searcher.out().display().to_string();
        text.replace("NS", &self.namespace).replace("REPO", self.repo.url()).replace("OUT", &out)
    }

    fn run(&self, line: &str) {
        let line = self.fill(line);
        let (program, arguments) = line.split_once(' ').expect("there are arguments");
        let mut command = self.lab.command(program);
        command.envs(EXPORTED).current_dir(self.repo.dir()).args(arguments.split(' ')).run();
    }

    /// All that it prints and stores, once that is found to hold no secret.
    fn tenure(&self, command: Command, arguments: &str, proof: &str) -> String {
        let ran = Ran::of(command, self.repo.dir(), &self.fill(arguments)).says(proof);
        let mut all = ran.stdout + &ran.stderr;
        if arguments.starts_with("snapshot") {
            all +=
                &std::fs::read_to_string(self.fill("OUT/snapshot.json")).expect("it was written");
        }
        let found: Vec<_> = all.split(['"', '\n']).filter(|it| it.contains("sown")).collect();
        assert!(found.is_empty(), "{arguments}: {found:#?}");
        all
    }

    fn plain(&self, arguments: &str, proof: &str) -> String {
        self.tenure(self.searcher.command(self.lab), arguments, proof)
    }
}

#[test]
#[ignore = "needs the lab"]
fn what_git_does_not_hold_is_shown_only_on_request_and_a_secret_never() {
    let site = Site::new();
    let digest =
        site.lab.get(&site.namespace, "deploy/terraform")["spec"]["template"]["spec"]["containers"]
            [0]["env"][2]["value"]
            .to_string();
    // The variables are not exported: whoever reads need not be whoever applied.
    for (run, proof) in RUNS {
        for format in formats(&site.fill(run)) {
            let shown = site.plain(&format!("{run} {format}"), proof);
            assert!(!shown.contains("typed-by-hand"), "{run} {format}: {shown}");
        }
    }
    assert!(site.plain("who deploy/terraform -n NS", "MODE").contains("in-the-checkout"));

    for (run, proof) in RUNS.iter().filter(|(run, _)| !run.contains("snapshot")) {
        let shown = site.plain(&format!("{run} --show-values"), proof);
        assert!(!shown.contains(digest.trim_matches('"')), "{run}: {shown}");
    }
    site.plain("who deploy/hand -n NS --show-values", "typed-by-hand");
    site.plain("drift NS --show-values", "typed-by-hand");

    // With no record to pair the code with, only the variable itself tells.
    site.run("kubectl -n NS create configmap copy --from-literal=a=sown-exported");
    let mut command = site.searcher.command(site.lab);
    command.envs(EXPORTED);
    site.tenure(command, "who configmap/copy -n NS", "(hidden)");
    site.run("kubectl -n NS delete configmap copy");
}
