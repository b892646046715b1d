//! A repository and a namespace of one test's own, in the shared lab.

use serde_json::{Value, json};
use tenure_lab::{ARGOCD_NAMESPACE, App, GitRepo, Lab, Ran, binary, wait_until, write_files};
use tenure_manifest::yaml;

pub(crate) const DEPLOYMENT: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2 # enough
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: web
          image: web:1";

pub(crate) struct Scene {
    pub(crate) lab: &'static Lab,
    pub(crate) repo: GitRepo,
    /// The namespace, and the name of the Application under test.
    pub(crate) name: String,
}

impl Scene {
    pub(crate) fn new(prefix: &str) -> Self {
        let lab = Lab::shared();
        Self { lab, repo: lab.git_repo(prefix), name: lab.namespace(prefix) }
    }

    /// Runs tenure in the checkout. `APP` stands for the Application's name.
    pub(crate) fn tenure(&self, arguments: &str) -> Ran {
        self.lab.tenure(self.repo.dir(), &arguments.replace("APP", &self.name))
    }

    /// Runs it again and again, killed after each change, until it gets through. Counts the kills.
    pub(crate) fn tenure_interrupted(&self, arguments: &str) -> usize {
        let killed = |_: &usize| {
            let mut command = self.lab.command(binary());
            command.env(tenure_actions::STOP_AFTER_STEP, "1");
            let ran = Ran::of(command, self.repo.dir(), &arguments.replace("APP", &self.name));
            eprintln!("{}{}", ran.stdout, ran.stderr);
            ran.code == tenure_actions::STOPPED_EXIT_CODE || ran.exits(0).code != 0
        };
        let kills = (0..10).take_while(killed).count();
        assert!(kills < 10, "`tenure {arguments}` never gets through");
        kills
    }

    /// Runs it and shows that it sent no write, to the cluster or the checkout.
    pub(crate) fn tenure_writing_nothing(&self, arguments: &str) -> Ran {
        let state = || {
            (
                self.writes(),
                self.repo.git(&["status", "--porcelain"]),
                self.repo.git(&["rev-parse", "HEAD"]),
            )
        };
        let before = state();
        let ran = self.tenure(arguments);
        assert_eq!(state(), before, "`tenure {arguments}` wrote:\n{}", ran.stdout);
        ran
    }

    pub(crate) fn writes(&self) -> usize {
        let log =
            std::fs::read_to_string(self.lab.audit_log()).expect("the lab keeps an audit log");
        let ours = |event: &&str| {
            [format!("{}\"", self.name), format!("{}-", self.name)]
                .iter()
                .any(|name| event.contains(name))
        };
        log.lines()
            .filter(|event| event.contains("fieldManager=tenure") && !event.contains("dryRun"))
            .filter(ours)
            .count()
    }

    pub(crate) fn write(&self, path: &str, object: &Value) {
        self.repo.write(path, &yaml::to_string(object));
    }

    /// The self-healing Application that deploys `web`.
    pub(crate) fn manifest(&self) -> Value {
        healing(self.repo.application(&self.name, "web", &self.name))
    }

    /// A self-healing parent that deploys `apps`.
    pub(crate) fn parent_manifest(&self) -> Value {
        healing(self.repo.application(&format!("{}-root", self.name), "apps", ARGOCD_NAMESPACE))
    }

    /// A set that generates `app`.
    pub(crate) fn set_manifest(&self, app: &Value) -> Value {
        json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet",
            "metadata": {"name": format!("{}-set", self.name), "namespace": ARGOCD_NAMESPACE},
            "spec": {
                "generators": [{"list": {"elements": [{"name": self.name}]}}],
                "template": {"metadata": {"name": "{{name}}"}, "spec": app["spec"]},
            },
        })
    }

    pub(crate) fn app(&self) -> App {
        self.lab.app(&self.name)
    }

    /// Commits the ConfigMap `settings` with this release in it.
    pub(crate) fn release(&self, release: &str) -> String {
        let settings = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"release": release}});
        self.write("web/settings.yaml", &settings);
        self.repo.publish(release)
    }

    pub(crate) fn live_release(&self) -> Value {
        self.lab.try_get(&self.name, "configmap/settings").unwrap_or_default()["data"]["release"]
            .clone()
    }

    pub(crate) fn wait_for_release(&self, release: &str) {
        self.app().refresh();
        wait_until(&format!("release {release} in {}", self.name), || {
            self.live_release() == release
        });
        self.app().refresh().wait_synced();
    }

    /// Publishes files, in which a line `-- path --` starts each.
    pub(crate) fn publish(&self, files: &str) {
        write_files(
            self.repo.dir(),
            &files.replace("APP", &self.name).replace("REPO", self.repo.url()),
        );
        self.repo.publish("Publish");
    }

    /// Makes an Application without auto-sync for `path`, and syncs it once.
    pub(crate) fn deploy(&self, path: &str) -> App {
        let app = self.lab.create_app(&self.repo.application(&self.name, path, &self.name));
        app.sync().wait_healthy();
        app
    }

    /// Waits until Argo CD has seen live edits to this many objects.
    pub(crate) fn wait_out_of_sync(&self, objects: usize) {
        wait_until("the edits to be noticed", || {
            let resources = self.app().refresh().get()["status"]["resources"].to_string();
            resources.matches("OutOfSync").count() == objects
        });
    }

    pub(crate) fn get(&self, object: &str) -> Value {
        self.lab.get(&self.name, object)
    }

    /// The lines that the newest pushed commit removes and adds.
    pub(crate) fn pushed(&self) -> Vec<String> {
        let diff =
            self.repo.git(&["show", "--format=", "--unified=0", "--no-prefix", "origin/main"]);
        let changed =
            diff.lines().filter(|line| line.starts_with(['+', '-']) && !line.starts_with("---"));
        changed.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
    }

    pub(crate) fn kubectl(&self, arguments: &str) {
        let arguments: Vec<&str> =
            ["-n", &self.name].into_iter().chain(arguments.split_whitespace()).collect();
        self.lab.kubectl(&arguments);
    }
}

fn healing(mut app: Value) -> Value {
    app["spec"]["syncPolicy"] = json!({"automated": {"selfHeal": true}});
    app
}

pub(crate) fn gate(application: &str, action: &str) -> Value {
    json!({
        "apiVersion": "tenure.dev/v1alpha1", "kind": "RolloutGate",
        "metadata": {"name": application, "namespace": ARGOCD_NAMESPACE},
        "spec": {"application": application, "action": action},
    })
}
