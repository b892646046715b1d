//! A repository built from JSON objects.

use serde_json::{Value, json};
use tenure_lab::{GitRepo, Lab, PLATFORM_URL, Project, application, write_files};

pub(crate) const OPTIONS: &str = "argocd.argoproj.io/sync-options";
pub(crate) const QUIET: [&str; 0] = [];

#[derive(Clone, Default)]
pub(crate) struct Repo(String);

/// A repository in which Application `root` deploys `apps/`, which holds these objects.
pub(crate) fn tree(children: &[Value]) -> Repo {
    Repo::default()
        .with("root.yaml", &[app_to("root", "apps", "argocd")])
        .with("apps/all.yaml", children)
}

impl Repo {
    pub(crate) fn with(self, path: &str, objects: &[Value]) -> Self {
        self.text(path, &documents(objects))
    }

    pub(crate) fn text(self, path: &str, text: &str) -> Self {
        Self(format!("{}\n-- {path} --\n{text}", self.0))
    }

    pub(crate) fn project(&self) -> Project {
        Project::new(&self.0)
    }

    pub(crate) fn finds(&self, rule: &str) -> Vec<String> {
        self.project().tenure("check -o json").headlines(rule)
    }
}

pub(crate) fn documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object:#}\n")).collect()
}

pub(crate) fn app(name: &str, path: &str) -> Value {
    app_to(name, path, "prod")
}

pub(crate) fn app_to(name: &str, path: &str, namespace: &str) -> Value {
    application(name, json!({"repoURL": PLATFORM_URL, "path": path}), namespace)
}

pub(crate) fn chart_app(name: &str, chart: &str, version: &str) -> Value {
    let source =
        json!({"repoURL": "https://charts.example.com", "chart": chart, "targetRevision": version});
    application(name, source, name)
}

/// An ApplicationSet that fills `{{name}}` in an Application with each of the names.
pub(crate) fn set(name: &str, names: &[&str], template: &Value) -> Value {
    let elements: Vec<Value> = names.iter().map(|name| json!({"name": name})).collect();
    let template = json!({"metadata": template["metadata"], "spec": template["spec"]});
    let spec = json!({"generators": [{"list": {"elements": elements}}], "template": template});
    object("argoproj.io/v1alpha1", "ApplicationSet", name)
        .at("/metadata/namespace", "argocd")
        .at("/spec", spec)
}

/// An AppProject that allows every repository, and these namespaces of Argo CD's own cluster.
pub(crate) fn project(name: &str, namespaces: &[&str]) -> Value {
    let to =
        |namespace| json!({"server": "https://kubernetes.default.svc", "namespace": namespace});
    let spec =
        json!({"sourceRepos": ["*"], "destinations": namespaces.iter().map(to).collect::<Value>()});
    object("argoproj.io/v1alpha1", "AppProject", name)
        .at("/metadata/namespace", "argocd")
        .at("/spec", spec)
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}})
}

pub(crate) fn config_map(name: &str) -> Value {
    object("v1", "ConfigMap", name).at("/data/mode", "fast")
}

pub(crate) fn settings(key: &str, value: &str) -> Value {
    object("v1", "ConfigMap", "argocd-cm").at("/data", json!({key: value}))
}

/// The CRD of kind `Widget` in a group.
pub(crate) fn crd(group: &str) -> Value {
    let schema = json!({"openAPIV3Schema": {"type": "object"}});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}")).at(
        "/spec",
        json!({
            "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        }),
    )
}

pub(crate) trait Edit: Sized {
    /// Sets the field at a path of keys, and makes the maps on the way.
    fn at(self, path: &str, value: impl Into<Value>) -> Self;
    fn annotated(self, key: &str, value: &str) -> Self;

    fn wave(self, wave: i32) -> Self {
        self.annotated("argocd.argoproj.io/sync-wave", &wave.to_string())
    }

    fn option(self, option: &str) -> Self {
        self.at("/spec/syncPolicy/syncOptions", json!([option]))
    }

    fn pruning(self) -> Self {
        self.at("/spec/syncPolicy/automated/prune", true)
    }
}

impl Edit for Value {
    fn at(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').skip(1).fold(&mut self, |map, key| &mut map[key]) = value.into();
        self
    }

    fn annotated(mut self, key: &str, value: &str) -> Self {
        self["metadata"]["annotations"][key] = value.into();
        self
    }
}

pub(crate) fn argocd(name: &str) -> Value {
    chart_app(name, "argo-cd", "9.0.2")
}

pub(crate) fn team_app(name: &str, namespace: &str) -> Value {
    app_to(name, "web", namespace).at("/spec/project", "team")
}

/// A repository and a namespace, whose name the test's Applications start with.
pub(crate) struct Scene<'l> {
    pub(crate) lab: &'l Lab,
    pub(crate) repo: GitRepo,
    pub(crate) name: String,
}

impl<'l> Scene<'l> {
    pub(crate) fn new(prefix: &str) -> Self {
        Self::on(Lab::shared(), prefix)
    }

    pub(crate) fn on(lab: &'l Lab, prefix: &str) -> Self {
        Self { lab, repo: lab.git_repo(prefix), name: lab.namespace(prefix) }
    }

    /// Writes objects to a directory, and gives an Application for it.
    pub(crate) fn app(&self, directory: &str, objects: &[Value]) -> Value {
        self.repo.write(&format!("{directory}/all.yaml"), &documents(objects));
        self.repo.application(&format!("{}-{directory}", self.name), directory, &self.name)
    }

    /// The headlines of a rule about this scene, with `X` for its name.
    pub(crate) fn finds(&self, sources: &str, rule: &str) -> Vec<String> {
        let ran = self.lab.tenure(self.repo.dir(), &format!("check {sources} -o json"));
        let own = ran.headlines(rule).into_iter().filter(|it| it.contains(&self.name));
        let mut headlines: Vec<String> = own.map(|it| it.replace(&self.name, "X")).collect();
        headlines.sort();
        headlines
    }

    /// Writes a chart of these objects, and gives its directory.
    pub(crate) fn chart(&self, name: &str, objects: &[Value]) -> String {
        let dir = self.lab.scratch_dir("chart");
        let about = format!("-- Chart.yaml --\napiVersion: v2\nname: {name}\nversion: 1.0.0");
        write_files(&dir, &format!("{about}\n-- templates/all.yaml --\n{}", documents(objects)));
        dir.display().to_string()
    }

    pub(crate) fn fails(&self, app: &Value, reason: &str) {
        let state = self.lab.create_app(app).try_sync(json!({}));
        assert!(state["phase"] != "Succeeded" && state.to_string().contains(reason), "{state:#}");
    }
}
