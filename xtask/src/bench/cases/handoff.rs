//! `tenure handoff` of a `helm_release` to Argo CD, beside the shortest safe sequence by hand.

use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;
use serde_json::{Value, json};
use tenure_lab::{GitRepo, Lab, Options, Run, write_files};

use crate::bench::comparison::Contender;
use crate::bench::inputs::in_dir;
use crate::bench::{Bench, measure};

const FILES: &str = r#"-- .gitignore --
.terraform*
*.tfstate*
-- chart/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- chart/templates/all.yaml --
{{- range until OBJECTS }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: web-{{ . }}}, data: {key: value}}
{{- end }}
-- main.tf --
resource "helm_release" "web" {
  name      = "web"
  namespace = "NAMESPACE"
  chart     = "${path.module}/chart"
}"#;

const FORGET: &str = "removed {\n  from = helm_release.web\n  lifecycle { destroy = false }\n}\n";

pub(super) fn run(bench: &Bench<'_>, objects: usize) -> Result<()> {
    let lab = Lab::start(Options::default());
    let with_tenure = || {
        let handoff = "handoff helm_release.web --to argocd --apply --yes --push";
        measure::processes(&[Site::new(&lab, objects)?.command(&bench.tenure, handoff)])
    };
    let by_hand = || measure::processes(&Site::new(&lab, objects)?.by_hand(objects));
    bench.compare(
        &format!("Handing a release of {objects} objects from Terraform to Argo CD"),
        &[
            Contender::staged("`tenure handoff`", with_tenure),
            Contender::staged("terraform, argocd and kubectl, with no proofs", by_hand),
        ],
    )
}

/// A release that Terraform has installed, and an Application for it that has never synced.
struct Site<'a> {
    lab: &'a Lab,
    repo: GitRepo,
    /// Also the Application's name.
    namespace: String,
}

impl<'a> Site<'a> {
    fn new(lab: &'a Lab, objects: usize) -> Result<Self> {
        let site = Self { lab, repo: lab.git_repo("web"), namespace: lab.namespace("web") };
        let Self { repo, namespace, .. } = &site;
        let files = FILES.replace("OBJECTS", &objects.to_string()).replace("NAMESPACE", namespace);
        write_files(repo.dir(), &files);
        repo.publish("Add the release");
        site.command("terraform", "init").try_run()?;
        site.command("terraform", "apply -auto-approve").try_run()?;
        let mut application = repo.application(namespace, "chart", namespace);
        application["spec"]["source"]["helm"] = json!({"releaseName": "web"});
        application["spec"]["syncPolicy"] = json!({"syncOptions": ["ServerSideApply=true"]});
        lab.create_app(&application).refresh();
        Ok(site)
    }

    fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        in_dir(self.lab.command(program), self.repo.dir(), arguments)
    }

    fn by_hand(&self, objects: usize) -> Vec<Command> {
        let namespace = &self.namespace;
        let kubectl = |words: &str| self.command("kubectl", &format!("-n {namespace} {words}"));
        self.repo.write("main.tf", FORGET);
        let mut commands = vec![
            self.command("git", "commit --all --message Forget"),
            self.command("git", "push"),
            self.command("terraform", "plan -out=.terraform/plan"),
            self.command("terraform", "apply .terraform/plan"),
            self.command("argocd", &format!("app sync {namespace}")),
        ];
        let paths = [
            "annotations/meta.helm.sh~1release-name",
            "annotations/meta.helm.sh~1release-namespace",
            "managedFields/1",
        ];
        let patch = Value::from_iter(
            paths.map(|path| json!({"op": "remove", "path": format!("/metadata/{path}")})),
        );
        for object in (0..objects).map(|n| format!("configmap/web-{n}")) {
            commands.push(kubectl(&format!("get {object} -o yaml --show-managed-fields")));
            commands.push(kubectl(&format!("patch {object} --type json -p {patch}")));
        }
        commands.push(kubectl("get secrets -l owner=helm,name=web -o yaml"));
        commands.push(kubectl("delete secrets -l owner=helm,name=web"));
        commands
    }
}
