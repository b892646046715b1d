//! A platform repository and a namespace, for one test.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tenure_lab::secrets::Searcher;
use tenure_lab::{App, GitRepo, Lab, Ran, Run, wait_until, write_files};

pub(crate) const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
pub(crate) const GO: &str = "--apply --yes --push";

/// Every object has the instance label, with which Argo CD calls it Synced before any sync.
const CHART: &str = r#"-- charts/web/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- charts/web/values.yaml --
{replicas: 1, image: "web:1", selector: web}
-- charts/web/templates/all.yaml --
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }}, labels: {app.kubernetes.io/instance: {{ .Release.Name }}}}
data:
  kept: "yes"
  extra: "yes"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name }}, labels: {app.kubernetes.io/instance: {{ .Release.Name }}}}
spec:
  replicas: {{ .Values.replicas }}
  selector: {matchLabels: {app: {{ .Release.Name }}-{{ .Values.selector }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name }}-{{ .Values.selector }}}}
    spec: {containers: [{name: web, image: {{ .Values.image | quote }}}]}
{{- with .Values.login }}
---
apiVersion: v1
kind: Secret
metadata: {name: {{ $.Release.Name }}}
stringData: {hash: {{ sha256sum . }}}
{{- end }}
{{- if .Values.generated }}
---
{{- $old := lookup "v1" "Secret" .Release.Namespace "generated" }}
apiVersion: v1
kind: Secret
metadata: {name: generated}
data: {key: {{ dig "data" "key" (randAlphaNum 12 | b64enc) $old }}}
{{- end }}
{{- if .Values.hook }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: migrate, annotations: {helm.sh/hook: post-install}}
{{- end }}"#;

/// The same two objects as plain YAML.
pub(crate) const PLAIN: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: web
data:
  extra: "yes"
  kept: "yes"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: "web:1"}]}
"#;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Apply {
    ClientSide,
    ServerSide,
}

pub(crate) struct Site {
    pub(crate) lab: &'static Lab,
    pub(crate) repo: GitRepo,
    /// The namespace, and the start of every Application's name. `NS` in a text stands for it.
    pub(crate) ns: String,
    pub(crate) searcher: Searcher,
}

impl Site {
    pub(crate) fn new(prefix: &str) -> Self {
        Self::on(Lab::shared(), prefix)
    }

    pub(crate) fn on(lab: &'static Lab, prefix: &str) -> Self {
        let searcher = Searcher::new(lab);
        let site = Self { lab, repo: lab.git_repo(prefix), ns: lab.namespace(prefix), searcher };
        site.write(CHART).write("-- .gitignore --\n.terraform*\n*.tfstate*").publish();
        site
    }

    fn fill(&self, text: &str) -> String {
        text.replace("NS", &self.ns)
    }

    pub(crate) fn write(&self, files: &str) -> &Self {
        write_files(self.repo.dir(), &self.fill(files));
        self
    }

    pub(crate) fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.repo.dir().join(self.fill(path))).unwrap_or_default()
    }

    pub(crate) fn replace(&self, path: &str, old: &str, new: &str) -> &Self {
        let text = self.read(path);
        assert!(text.contains(old), "{old:?} is not in {path}:\n{text}");
        self.repo.write(&self.fill(path), &text.replace(old, new));
        self
    }

    pub(crate) fn publish(&self) -> &Self {
        self.repo.publish("Change the platform");
        self
    }

    pub(crate) fn app(&self, name: &str) -> App {
        self.lab.app(&self.fill(name))
    }

    pub(crate) fn has_app(&self, name: &str) -> bool {
        self.lab.try_get("argocd", &self.fill(&format!("application/{name}"))).is_some()
    }

    /// An Application that syncs by hand.
    pub(crate) fn manifest(&self, name: &str, path: &str, apply: Apply) -> Value {
        let mut app = self.repo.application(&self.fill(name), path, &self.ns);
        if apply == Apply::ServerSide {
            app["spec"]["syncPolicy"] = json!({"syncOptions": ["ServerSideApply=true"]});
        }
        if path == "charts/web" {
            app["spec"]["source"]["helm"] = json!({"releaseName": "web"});
        }
        app
    }

    /// Declares an Application that heals, prunes and cascades, for [`Site::with_root`] to create.
    pub(crate) fn child(&self, name: &str, path: &str, apply: Apply) -> &Self {
        let mut app = self.manifest(name, path, apply);
        app["spec"]["syncPolicy"]["automated"] = json!({"prune": true, "selfHeal": true});
        app["metadata"]["finalizers"] = json!([FINALIZER]);
        self.repo.write(
            &self.fill(&format!("apps/{name}.yaml")),
            &tenure_manifest::yaml::to_string(&app),
        );
        self
    }

    /// A child with one ConfigMap, for a new Application to take after.
    pub(crate) fn sibling(&self, apply: Apply) -> &Self {
        self.write("-- workloads/other/map.yaml --\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
        self.child("NS-other", "workloads/other", apply)
    }

    /// Publishes, under a parent that heals and prunes, and waits until these children have synced.
    pub(crate) fn with_root(&self, children: &[&str]) -> &Self {
        let mut root = self.repo.application(&self.fill("NS-root"), "apps", "argocd");
        root["spec"]["syncPolicy"] = json!({"automated": {"prune": true, "selfHeal": true}});
        self.repo.write("bootstrap/root.yaml", &root.to_string());
        self.publish().lab.create_app(&root);
        for child in children {
            self.app(child)
                .wait_until("to have synced", |app| app["status"]["history"].is_array())
                .wait_synced();
        }
        self.app("NS-root").wait_synced();
        self
    }

    pub(crate) fn terraform(&self, program: &str, arguments: &str) -> String {
        let mut command = self.lab.command(program);
        command.current_dir(self.repo.dir().join("infra")).args(arguments.split(' ')).run()
    }

    pub(crate) fn provision(&self, program: &str, code: &str) -> &Self {
        self.write(&format!("-- infra/main.tf --\n{code}")).publish();
        self.terraform(program, "init");
        self.terraform(program, "apply -auto-approve");
        self
    }

    pub(crate) fn helm(&self, arguments: &str) -> &Self {
        let mut command = self.lab.command("helm");
        command
            .current_dir(self.repo.dir())
            .args(arguments.split(' '))
            .args(["-n", &self.ns])
            .run();
        self
    }

    pub(crate) fn handoff(&self, arguments: &str) -> Ran {
        self.searcher.tenure(self.lab, self.repo.dir(), &self.fill(&format!("handoff {arguments}")))
    }

    /// Runs the command again and again, ending it after one change each time, until it is through.
    pub(crate) fn handoff_step_by_step(&self, arguments: &str) -> usize {
        let (uids, arguments) = (self.uids(), self.fill(&format!("handoff {arguments}")));
        for stops in 0..20 {
            let mut command = self.lab.command(tenure_lab::binary());
            command.env(tenure_actions::STOP_AFTER_STEP, "1");
            let ran = Ran::of(command, self.repo.dir(), &arguments);
            assert_eq!(self.uids(), uids, "after stop {stops}:\n{}{}", ran.stdout, ran.stderr);
            if ran.code != tenure_actions::STOPPED_EXIT_CODE {
                ran.exits(0);
                return stops;
            }
        }
        panic!("the handoff does not come to an end");
    }

    /// The same without `--push`: whenever it stops for a merge, the edits are merged.
    pub(crate) fn handoff_by_pull_request(&self, arguments: &str) {
        let uids = self.uids();
        let arguments = self.fill(&format!("handoff {arguments} --apply --yes"));
        let mut merges = 0;
        for _ in 0..30 {
            let mut command = self.lab.command(tenure_lab::binary());
            command.env(tenure_actions::STOP_AFTER_STEP, "1");
            let ran = Ran::of(command, self.repo.dir(), &arguments);
            assert_eq!(self.uids(), uids, "{}{}", ran.stdout, ran.stderr);
            match ran.code {
                0 => return assert!(merges > 0 && self.assert_committed().uids() == uids),
                tenure_actions::STOPPED_EXIT_CODE => {}
                _ => {
                    ran.exits(1).says("have to be merged");
                    self.publish();
                    merges += 1;
                }
            }
        }
        panic!("the handoff does not come to an end");
    }

    pub(crate) fn create(&self, manager: &str, manifests: &str) -> &Self {
        let file = self.lab.scratch_dir("created").join("objects.yaml");
        tenure_lab::write_file(&file, &self.fill(manifests));
        let file = file.to_string_lossy();
        self.lab.kubectl(&["create", "-n", &self.ns, "--field-manager", manager, "-f", &file]);
        self
    }

    /// The UIDs of some objects, each of which is there and is not being deleted.
    #[track_caller]
    pub(crate) fn living(&self, objects: &[&str]) -> Vec<Value> {
        let uid = |object: &&str| {
            let found = self.lab.try_get(&self.ns, object).unwrap_or_default();
            let metadata = &found["metadata"];
            assert!(
                metadata.is_object() && metadata["deletionTimestamp"].is_null(),
                "{object} is lost"
            );
            metadata["uid"].clone()
        };
        objects.iter().map(uid).collect()
    }

    /// A whole sync of the newest commit, which prunes.
    pub(crate) fn prune(&self, app: &str) -> &Self {
        let (name, app) = (self.fill(app), self.app(app));
        app.refresh();
        let head = self.repo.git(&["rev-parse", "HEAD"]);
        // It fails while an automatic sync runs, and after it has skipped an object.
        wait_until("a sync with pruning", || {
            _ = self.lab.command("argocd").args(["app", "sync", &name, "--prune"]).try_run();
            let state = &app.get()["status"]["operationState"];
            state["operation"]["sync"]["prune"] == true
                && state["syncResult"]["revision"] == head.trim()
                && state["phase"] == "Succeeded"
        });
        self
    }

    pub(crate) fn get(&self, object: &str) -> Value {
        self.lab.get(&self.ns, object)
    }

    fn list(&self, prefix: &str, plural: &str) -> Vec<Value> {
        let listed = self.lab.api().get(&format!("{prefix}/namespaces/{}/{plural}", self.ns));
        listed.expect("cannot list")["items"].as_array().cloned().unwrap_or_default()
    }

    /// Of the ConfigMaps, Deployments, ReplicaSets and pods, once every Deployment has its pods.
    pub(crate) fn uids(&self) -> BTreeMap<String, String> {
        wait_until("the pods to be there", || {
            let deployments = self.list("/apis/apps/v1", "deployments");
            let wanted: u64 =
                deployments.iter().filter_map(|it| it["spec"]["replicas"].as_u64()).sum();
            self.list("/api/v1", "pods").len() as u64 == wanted
        });
        let kinds = [
            ("/api/v1", "configmaps"),
            ("/api/v1", "pods"),
            ("/apis/apps/v1", "deployments"),
            ("/apis/apps/v1", "replicasets"),
        ];
        let of_kind = |(prefix, plural)| {
            let objects = self.list(prefix, plural).into_iter().map(|it| it["metadata"].clone());
            let ours = objects.filter(|it| it["name"] != "kube-root-ca.crt");
            ours.map(move |it| (format!("{plural}/{}", it["name"]), it["uid"].to_string()))
        };
        kinds.into_iter().flat_map(of_kind).collect()
    }

    pub(crate) fn tracker(&self, object: &str) -> String {
        // Under label tracking the chart's own label reads as a mark, and names no Application.
        let mark = self.lab.tracker(&self.ns, object).filter(|it| it.starts_with(&self.ns));
        mark.unwrap_or_default().replace(&self.ns, "NS")
    }

    pub(crate) fn assert_committed(&self) -> &Self {
        assert_eq!(self.repo.git(&["status", "--porcelain"]), "");
        assert_eq!(self.repo.git(&["log", "--oneline", "@{upstream}.."]), "");
        assert_eq!(self.read("tenure.toml"), "");
        self
    }

    pub(crate) fn remove_extra_from(&self, file: &str) -> &Self {
        let text = self.read(file);
        let line =
            text.lines().find(|line| line.trim_start().starts_with("extra")).expect("no such key");
        self.replace(file, &format!("{line}\n"), "").publish()
    }

    /// Takes a key out of the Application's source, and sees it go from the ConfigMap.
    pub(crate) fn assert_removal_works(&self, app: &str, file: &str, config_map: &str) {
        assert_eq!(self.get(config_map)["data"]["extra"], "yes");
        self.remove_extra_from(file).app(app).refresh().sync();
        assert_eq!(self.get(config_map)["data"], json!({"kept": "yes"}));
    }

    pub(crate) fn assert_helm_cannot_uninstall(&self, release: &str) {
        let uninstall =
            self.lab.command("helm").args(["uninstall", release, "-n", &self.ns]).try_run();
        assert!(uninstall.is_err_and(|error| error.to_string().contains("not found")));
    }
}

pub(crate) const TEMPLATE: &str = "charts/web/templates/all.yaml";

/// A `helm_release` of the chart, with more arguments.
pub(crate) fn release(more: &str) -> String {
    format!(
        "resource \"helm_release\" \"web\" {{\n  name      = \"web\"\n  namespace = \"NS\"\n  \
         chart     = \"${{path.module}}/../charts/web\"\n  wait      = false\n  {more}\n}}\n"
    )
}

/// A PersistentVolumeClaim, with more of its metadata.
pub(crate) fn claim(name: &str, metadata: &str) -> String {
    format!(
        "---\napiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {{name: {name}, {metadata}}}\n\
         spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}\n"
    )
}

/// A root with no resources yet.
pub(crate) const PROVIDERS: &str = r#"terraform {
  required_providers {
    helm       = { source = "hashicorp/helm" }
    kubernetes = { source = "hashicorp/kubernetes" }
  }
}
"#;
