//! Every cause, made for real under each of Argo CD's three ways to diff.

use std::sync::LazyLock;
use std::thread;

use serde_json::{Value, json};
use tenure_lab::{GitRepo, Lab, Run, tools, wait_until, write_files};

use crate::support::{chart, config_map, deployment, kubectl, secret};

pub(crate) const WEBHOOK: &str = "mirror.example.com";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Mode {
    Legacy,
    StructuredMerge,
    ServerSide,
}

pub(crate) struct Scene {
    pub(crate) repo: GitRepo,
    /// Each mode's namespace, which is also the name of its drifting Application. Beside that are
    /// `NAME-healthy` and `NAME-unstable`.
    pub(crate) apps: [(Mode, String); 3],
}

pub(crate) static SCENE: LazyLock<Scene> = LazyLock::new(Scene::build);

const AUTOSCALER: &str = "---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: NAME}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: NAME}
  minReplicas: 2
  maxReplicas: 2
";

const SERVICE: &str = "---
apiVersion: v1
kind: Service
metadata: {name: NAME}
spec:
  ports: [{name: http, port: 80}]
";

/// Spelled in ways that the server does not keep, none of which Argo CD minds.
const UNTIDY: &str = "resources: {limits: {cpu: 0.5, memory: 1024Mi}}, env: [{name: A, value: ''}, \
    {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}], ports: [{containerPort: 80}], \
    readinessProbe: {httpGet: {port: 80}}";

/// What only some of Argo CD's diffs can tell from a real difference.
const FALSE_DIFFS: &str = "---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: defaulted}
spec:
  replicas: 0
  selector: {matchLabels: {app: defaulted}}
  template:
    metadata: {labels: {app: defaulted}}
    spec: {containers: [{name: main, image: 'app:1'}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: things.NAME.example.com}
spec:
  group: NAME.example.com
  names: {kind: Thing, plural: things}
  scope: Namespaced
  preserveUnknownFields: false
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

impl Scene {
    fn build() -> Self {
        let lab = Lab::shared();
        lab.mutate_deployments(WEBHOOK, |_| {
            let path = "/spec/template/spec/containers/0/image";
            json!([{"op": "replace", "path": path, "value": "mirror/app:1"}])
        });
        let modes = [Mode::Legacy, Mode::StructuredMerge, Mode::ServerSide];
        let apps = modes.map(|mode| (mode, lab.namespace(&format!("{mode:?}").to_lowercase())));
        let scene = Self { repo: lab.git_repo("drift"), apps };
        wait_until("the webhook to be called", || {
            let mut create = lab.command("kubectl");
            create.args(["create", "--dry-run=server", "-o", "yaml", "-f", "-"]);
            create
                .input(&deployment("probe", &format!("{WEBHOOK}: x"), ""))
                .run()
                .contains("mirror/")
        });

        scene.commit(1);
        let ports = SERVICE.replace("NAME", "adopted").replace("80}", "80}, {name: old, port: 99}");
        scene.install_chart("retired", &ports);
        kubectl("default", "delete secret -l name=retired");
        scene.for_each(|mode, name| {
            for app in scene.applications(mode, name) {
                let state = lab.create_app(&app).try_sync(json!({}));
                assert_eq!(state["phase"], "Succeeded", "{state:#}");
            }
        });
        scene.commit(2);
        scene.for_each(|_, name| drop(lab.app(name).refresh().try_sync(json!({}))));
        scene.commit(3);
        scene.install_chart("rival", &config_map("contested", "a: rival"));
        scene.for_each(|_, name| interfere(lab, name));
        scene
    }

    pub(crate) fn names(&self) -> Vec<String> {
        let three = |(_, name): &(Mode, String)| {
            ["", "-healthy", "-unstable"].map(|end| format!("{name}{end}"))
        };
        self.apps.iter().flat_map(three).collect()
    }

    fn for_each(&self, work: impl Fn(Mode, &str) + Sync) {
        thread::scope(|scope| {
            for (mode, name) in &self.apps {
                scope.spawn(|| work(*mode, name));
            }
        });
    }

    /// The second commit is synced without pruning, and the third is not synced.
    fn commit(&self, number: u8) {
        if number == 1 {
            let random = secret("random", "key: planted-{{ randAlphaNum 8 }}");
            write_files(self.repo.dir(), &chart("unstable", &random));
        }
        let healthy = [
            deployment("tidy", "", UNTIDY),
            deployment("delegated", "", ""),
            AUTOSCALER.replace("NAME", "delegated"),
            SERVICE.replace("NAME", "tidy"),
            secret("tidy", "key: planted-tidy"),
        ];
        self.repo.write("healthy/all.yaml", &healthy.concat());
        for (_, name) in &self.apps {
            let objects = [
                deployment("edited", "", ""),
                deployment("trimmed", "", "args: [--quiet]"),
                deployment("stopped", "", ""),
                deployment("scaled", "", ""),
                AUTOSCALER.replace("NAME", "scaled"),
                deployment("hooked", &format!("{WEBHOOK}: x"), ""),
                deployment("ignored", "", ""),
                SERVICE.replace("NAME", "adopted"),
                config_map("changed", if number < 3 { "a: old, gone: x" } else { "a: new, b: x" }),
                config_map("contested", "a: git"),
                config_map("deleted", "a: x"),
                config_map("shared", "a: x, b: x"),
                if number == 1 { config_map("dropped", "a: x") } else { String::new() },
                secret(
                    "keys",
                    if number == 1 {
                        "a: planted-a, b: planted-b, c: planted-c"
                    } else {
                        "a: planted-a, b: planted-b"
                    },
                ),
                FALSE_DIFFS.replace("NAME", name),
            ];
            self.repo.write(&format!("{name}/all.yaml"), &objects.concat());
        }
        self.repo.commit(&format!("Commit {number}"));
        self.repo.git(&["tag", &format!("v{number}")]);
        self.repo.push();
    }

    /// A release in `default` with one object in each mode's namespace.
    fn install_chart(&self, release: &str, object: &str) {
        let lab = Lab::shared();
        let placed = |(_, namespace): &(Mode, String)| {
            let field = format!("namespace: {namespace}");
            let flow = object.replace("metadata: {", &format!("metadata: {{{field}, "));
            flow.replace("metadata:\n", &format!("metadata:\n  {field}\n"))
        };
        let dir = lab.scratch_dir(release);
        write_files(&dir, &chart(".", &self.apps.iter().map(placed).collect::<String>()));
        let flags = ["install", release, ".", "--take-ownership"];
        let force = (!tools::is_helm_3()).then_some("--force-conflicts");
        lab.command("helm").args(flags).args(force).current_dir(dir).run();
    }

    fn applications(&self, mode: Mode, name: &str) -> [Value; 3] {
        let sources = [("", name), ("-healthy", "healthy"), ("-unstable", "unstable")];
        sources.map(|(suffix, path)| {
            let mut app = self.repo.application(&format!("{name}{suffix}"), path, name);
            let replicas = |name| json!({"group": "apps", "kind": "Deployment", "name": name, "jsonPointers": ["/spec/replicas"]});
            app["spec"]["ignoreDifferences"] = json!(["ignored", "delegated"].map(replicas));
            if path == "unstable" {
                app["spec"]["source"]["targetRevision"] = "v1".into();
                app["spec"]["source"]["helm"] = json!({"valuesObject": {"token": "planted-value"}});
            }
            if mode != Mode::Legacy {
                app["spec"]["syncPolicy"] = json!({"syncOptions": ["ServerSideApply=true"]});
            }
            if mode == Mode::ServerSide {
                app["metadata"]["annotations"] = json!({"argocd.argoproj.io/compare-options": "ServerSideDiff=true"});
            }
            app
        })
    }
}

fn interfere(lab: &Lab, name: &str) {
    let by = |user: &str, arguments: &str| {
        kubectl(name, &format!("--as {user} --as-group system:masters {arguments}"))
    };
    by("oncall", "set image deploy/edited main=app:hotfix");
    by("oncall", "set env deploy/edited DEBUG=1");
    by("oncall", "set resources deploy/edited --limits memory=1Gi");
    by("oncall", "scale deploy/ignored --replicas 2");
    by("oncall", "scale deploy/stopped --replicas 0");
    by("oncall", "delete configmap/deleted");
    by("oncall", r#"patch secret/keys -p {"stringData":{"a":"planted-by-hand"}}"#);
    by("oncall", r#"patch configmap/shared -p {"data":{"a":"first"}}"#);
    by("deputy", r#"patch configmap/shared -p {"data":{"b":"second"}}"#);
    by("deputy", "rollout restart deploy/tidy");
    let mut edit = lab.command("kubectl");
    edit.env("KUBE_EDITOR", "sed -i -e '/^ *- --quiet/d' -e 's/^  replicas: 1/  replicas: 0/'");
    edit.args(["edit", "deploy/trimmed", "-n", name]).run();
    for scaled in ["scaled", "delegated"] {
        let path = format!("/apis/apps/v1/namespaces/{name}/deployments/{scaled}");
        wait_until("the autoscaler to act", || {
            lab.api().get(&path).is_ok_and(|d| d["spec"]["replicas"] == 2)
        });
    }
    for suffix in ["", "-healthy", "-unstable"] {
        lab.app(&format!("{name}{suffix}")).refresh();
    }
}
