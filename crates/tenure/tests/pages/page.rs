//! The code on a page, and what scenes are made of.

use serde_json::{Value, json};
use tenure_lab::{PLATFORM_URL, Project, Ran, application};
use tenure_manifest::yaml;

pub(crate) const CHECK: &str = "check --notes -o json";

pub(crate) struct Page {
    rule: &'static str,
    pub(crate) before: Example,
    pub(crate) after: Example,
}

/// The code blocks of one section.
pub(crate) struct Example(pub(crate) Vec<String>);

impl Page {
    pub(crate) fn of(rule: &'static str) -> Self {
        let found = tenure_rules::find_rule(rule).expect("the rule exists");
        let [before, after] = [found.before, found.after].map(|markdown| {
            let fenced = markdown.split("```").skip(1).step_by(2);
            Example(fenced.filter_map(|it| Some(it.split_once('\n')?.1.to_owned())).collect())
        });
        Self { rule, before, after }
    }

    /// For a page whose two examples take the same place.
    #[track_caller]
    pub(crate) fn holds_in(&self, scene: impl Fn(&Example) -> String) {
        self.holds(&scene(&self.before), &scene(&self.after));
    }

    #[track_caller]
    pub(crate) fn holds(&self, before: &str, after: &str) {
        self.reports(&Project::new(before).tenure(CHECK));
        self.is_quiet(&Project::new(after).tenure(CHECK));
    }

    #[track_caller]
    pub(crate) fn reports(&self, ran: &Ran) {
        assert!(!ran.findings(self.rule).is_empty(), "before: {}", ran.stdout);
    }

    #[track_caller]
    pub(crate) fn is_quiet(&self, ran: &Ran) {
        assert_eq!(ran.headlines(self.rule), [""; 0], "after");
    }
}

impl Example {
    pub(crate) fn text(&self) -> &str {
        &self.0[0]
    }

    /// One YAML document of the first block.
    pub(crate) fn document(&self, index: usize) -> Value {
        yaml::documents(self.text()).expect("it is YAML").swap_remove(index).value
    }

    pub(crate) fn yaml(&self) -> Value {
        self.document(0)
    }

    /// A diff's old side with `-`, or its new side with `+`.
    pub(crate) fn side(&self, sign: char) -> String {
        let lines = self.text().lines().filter_map(|line| line.strip_prefix([sign, ' ']));
        lines.map(|line| format!("{line}\n")).collect()
    }
}

/// `base` with the fields of `fragment`.
pub(crate) fn with(mut base: Value, fragment: Value) -> Value {
    let (true, Some(fields)) = (base.is_object(), fragment.as_object()) else { return fragment };
    for (key, value) in fields {
        base[key] = with(base[key].take(), value.clone());
    }
    base
}

pub(crate) fn file(path: &str, objects: &[Value]) -> String {
    text(path, &objects.iter().map(|it| format!("---\n{it}\n")).collect::<String>())
}

pub(crate) fn text(path: &str, text: &str) -> String {
    format!("-- {path} --\n{text}\n")
}

/// An Application that deploys the directory of its name to namespace `prod`.
pub(crate) fn app(name: &str, spec: Value) -> Value {
    let plain = application(name, json!({"repoURL": PLATFORM_URL, "path": name}), "prod");
    with(plain, json!({"spec": spec}))
}

/// The same for a chart that is not at hand.
pub(crate) fn chart_app(name: &str, spec: Value) -> Value {
    let source = json!({"repoURL": "https://charts.example.com", "targetRevision": "80.0.0"});
    with(application(name, source, "prod"), json!({"spec": spec}))
}

/// Application `root`, with this fragment, and its children.
pub(crate) fn tree(root: Value, children: &[Value]) -> String {
    let spec = json!({"source": {"path": "apps"}, "destination": {"namespace": "argocd"}});
    file("root.yaml", &[with(app("root", spec), root)]) + &file("apps/all.yaml", children)
}

pub(crate) fn object(api_version: &str, kind: &str, name: &str, fragment: Value) -> Value {
    with(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}), fragment)
}

pub(crate) fn config_map(name: &str, data: Value) -> Value {
    object("v1", "ConfigMap", name, json!({"data": data}))
}

pub(crate) fn deployment(fragment: Value) -> Value {
    let (labels, container) = (json!({"app": "web"}), json!({"name": "web", "image": "web:1"}));
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [container]}});
    let spec = json!({"selector": {"matchLabels": labels}, "template": template});
    with(object("apps/v1", "Deployment", "web", json!({"spec": spec})), fragment)
}

pub(crate) fn autoscaler() -> Value {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let spec = json!({"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 9});
    object("autoscaling/v2", "HorizontalPodAutoscaler", "web", json!({"spec": spec}))
}

/// Application `web` with these objects.
pub(crate) fn web(spec: Value, objects: &[Value]) -> String {
    file("apps/web.yaml", &[app("web", spec)]) + &file("web/all.yaml", objects)
}

pub(crate) const RELEASE: &str = r#"resource "helm_release" "web" {
  name       = "web"
  namespace  = "prod"
  repository = "https://charts.example.com"
  chart      = "web"
}"#;

/// This code beside an Application that installs the chart of [`RELEASE`].
pub(crate) fn beside_chart_app(code: &str) -> String {
    file("apps/web.yaml", &[chart_app("web", json!({"source": {"chart": "web"}}))])
        + &text("infra/main.tf", code)
}

/// A check of the change from `base` to `files`.
pub(crate) fn change(base: &str, files: &str) -> Ran {
    let project = Project::new(base);
    project.repo.commit("Base");
    tenure_lab::write_files(project.repo.dir(), files);
    project.tenure(&format!("{CHECK} --base HEAD"))
}
