//! An empty cluster, on which Argo CD's processes run only while its chart's controller pod is ready.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};
use tenure_lab::secrets::Searcher;
use tenure_lab::{Component, GitRepo, Lab, Options, Ran, wait_until};

pub(crate) const VALUES: &str = "clusters/dev/values/argocd.yaml";
pub(crate) const CONTROLLER: &str = "statefulset/argocd-application-controller";
pub(crate) const APPLY: &str = "--apply --yes --timeout 3m";

const CONTROLLER_POD: &str = "/api/v1/namespaces/argocd/pods/argocd-application-controller-0";
const LOOK_EVERY: Duration = Duration::from_millis(100);
const PROCESSES: [Component; 4] = [
    Component::Redis,
    Component::RepoServer,
    Component::ArgoServer,
    Component::ApplicationController,
];

pub(crate) struct Scene {
    pub(crate) lab: Lab,
    pub(crate) repo: GitRepo,
    pub(crate) searcher: Searcher,
    is_running: AtomicBool,
    is_over: AtomicBool,
}

struct Ending<'a>(&'a AtomicBool);

impl Drop for Ending<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Scene {
    pub(crate) fn play(story: impl FnOnce(&Self)) {
        let lab = Lab::start(Options::without_argocd());
        lab.publish_chart(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/platform/stand-in-chart"));
        let (repo, searcher) = (lab.git_repo("platform"), Searcher::new(&lab));
        let scene = Self { lab, repo, searcher, is_running: false.into(), is_over: false.into() };
        thread::scope(|scope| {
            scope.spawn(|| scene.follow_the_pod());
            let _ending = Ending(&scene.is_over);
            story(&scene);
        });
    }

    fn follow_the_pod(&self) {
        let mut to_start = &PROCESSES[..];
        while !self.is_over.load(Ordering::SeqCst) {
            let pod = self.lab.api().get(CONTROLLER_POD).unwrap_or_default();
            let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
            let is_ready = conditions.any(|it| it["type"] == "Ready" && it["status"] == "True");
            if is_ready && !self.is_running() {
                to_start.iter().for_each(|&process| self.lab.restart(process));
                to_start = &PROCESSES[2..];
            } else if !is_ready && self.is_running() {
                to_start.iter().for_each(|&process| self.lab.stop(process));
            }
            self.is_running.store(is_ready, Ordering::SeqCst);
            thread::sleep(LOOK_EVERY);
        }
    }

    pub(crate) fn is_running(&self) -> bool {
        self.is_running.load(Ordering::SeqCst)
    }

    /// Every run is searched for planted secrets.
    pub(crate) fn tenure(&self, arguments: &str) -> Ran {
        let ran = self.searcher.tenure(&self.lab, self.repo.dir(), arguments);
        eprintln!("$ tenure {arguments}\n{}{}", ran.stdout, ran.stderr);
        ran
    }

    pub(crate) fn init(&self) {
        let (url, charts) = (self.repo.url(), self.lab.charts_url());
        let flags = format!("--platform existing --repo-url {url} --argocd-chart-repo {charts}");
        self.tenure(&format!("init . {flags} --yes")).exits(0);
    }

    pub(crate) fn write_platform(&self) {
        self.init();
        self.repo.publish("Add the platform");
    }

    pub(crate) fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.repo.dir().join(path)).expect("init wrote it")
    }

    pub(crate) fn controller_image(&self) -> Value {
        self.get(CONTROLLER)["spec"]["template"]["spec"]["containers"][0]["image"].take()
    }

    /// Has Argo CD apply a pushed commit that stops it.
    pub(crate) fn wait_until_broken(&self) {
        wait_until("the controller to stop", || {
            // The repo server remembers a branch's commit for a moment.
            let refresh =
                json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "hard"}}});
            self.lab.app("argocd").patch(refresh);
            !self.is_running()
        });
    }

    pub(crate) fn delete_argocd(&self) {
        self.kubectl("delete statefulset argocd-application-controller -n argocd");
        wait_until("the controller to stop", || !self.is_running());
        self.kubectl("delete crd applications.argoproj.io appprojects.argoproj.io");
        self.kubectl("delete namespace argocd");
    }

    pub(crate) fn kubectl(&self, arguments: &str) -> String {
        self.lab.kubectl(&arguments.split_whitespace().collect::<Vec<_>>())
    }

    pub(crate) fn get(&self, object: &str) -> Value {
        self.lab.get("argocd", object)
    }

    pub(crate) fn can(&self, group: &str, action: &str) -> bool {
        let mut command = self.lab.command("kubectl");
        command
            .args(["auth", "can-i", "--as=someone", "--as-group", group])
            .args(action.split(' '));
        let answer = command.output().expect("kubectl starts").stdout;
        assert!(answer == b"yes\n" || answer == b"no\n", "kubectl did not answer");
        answer == b"yes\n"
    }

    pub(crate) fn sample_pods(&self) -> String {
        self.kubectl("get pods -n sample -o jsonpath={.items[*].metadata.uid}")
    }
}
