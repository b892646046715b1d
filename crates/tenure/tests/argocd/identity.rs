//! `self-management`, `duplicate-application` and `tracking-collision`.

use serde_json::{Value, json};

use crate::pieces::*;

const HANDED_OVER: &str = "lifecycle { ignore_changes = all }";

fn self_managed(application: Value, extra: &str) -> Repo {
    let release = format!(
        "resource \"helm_release\" \"argocd\" {{\n name = \"argocd\"\n namespace = \"argocd\"\n \
         repository = \"https://charts.example.com\"\n chart = \"argo-cd\"\n version = \"9.0.2\"\n {extra}\n}}"
    );
    tree(&[application.at("/spec/destination/namespace", "argocd")]).text("infra/main.tf", &release)
}

fn argocd(name: &str) -> Value {
    chart_app(name, "argo-cd", "9.0.2")
}

#[test]
fn a_contested_argo_cd_is_one_loud_finding() {
    let healing = argocd("argocd").at("/spec/syncPolicy/automated/selfHeal", true);
    let ran = self_managed(healing, "").project().tenure("check -o json");
    assert_eq!(
        ran.headlines("self-management"),
        ["error: Argo CD manages its own chart, which helm_release.argocd still owns"]
    );
    assert_eq!(ran.headlines("double-ownership"), QUIET);
    assert_eq!(
        ran.headlines("unsafe-automation"),
        ["note: Application argocd self-heals objects that have another owner"]
    );
}

#[test]
fn a_handover_must_keep_the_release_name() {
    assert_eq!(
        self_managed(argocd("argo"), HANDED_OVER).finds("self-management"),
        ["error: Application argo deploys Argo CD as release argo, but it was installed as argocd"]
    );
    let named = argocd("argo").at("/spec/source/helm/releaseName", "argocd");
    assert_eq!(self_managed(named, HANDED_OVER).finds("self-management"), QUIET);
}

#[test]
fn replace_empties_the_secret_that_the_chart_makes() {
    let replacing = argocd("argocd").option("Replace=true");
    assert_eq!(
        self_managed(replacing.clone(), HANDED_OVER).finds("self-management"),
        ["error: a sync of Application argocd empties argocd-secret"]
    );
    let without = replacing.at("/spec/source/helm/valuesObject/configs/secret/createSecret", false);
    assert_eq!(self_managed(without, HANDED_OVER).finds("self-management"), QUIET);
}

#[test]
fn a_copied_file_that_kept_its_name() {
    let repo = tree(&[app("web", "web")]).with("apps/worker.yaml", &[app("web", "worker")]);
    assert_eq!(
        repo.finds("duplicate-application"),
        ["error: Application root renders Application argocd/web twice"]
    );
}

#[test]
fn two_parents_with_one_name_are_one_finding() {
    let parents = tree(&[app_to("a", "a", "argocd"), app_to("b", "b", "argocd")]);
    for (path, level) in [("worker", "error"), ("web", "warning")] {
        let repo = parents
            .clone()
            .with("a/web.yaml", &[app("web", "web")])
            .with("b/web.yaml", &[app("web", path)]);
        let ran = repo.project().tenure("check -o json");
        assert_eq!(
            ran.headlines("duplicate-application"),
            [format!(
                "{level}: Application a and Application b both define Application argocd/web"
            )]
        );
        assert_eq!(ran.headlines("double-ownership"), QUIET);
    }
}

#[test]
fn sets_that_repeat_a_name() {
    let finds = |sets: &[Value]| tree(sets).finds("duplicate-application");
    let template = app("{{name}}", "{{name}}");
    assert_eq!(finds(&[set("s", &["a", "b"], &template)]), QUIET);
    assert_eq!(
        finds(&[set("s", &["a", "b"], &app("web", "{{name}}"))]),
        ["error: ApplicationSet s generates Application web twice"]
    );
    assert_eq!(
        finds(&[set("s", &["a"], &template), set("t", &["a", "b"], &template)]),
        ["error: ApplicationSet s and ApplicationSet t both define Application argocd/a"]
    );
    assert_eq!(
        finds(&[set("s", &["a"], &template), set("s", &["b"], &template)]),
        ["error: Application root renders ApplicationSet argocd/s twice"]
    );
}

#[test]
fn one_name_in_two_environments() {
    let repo = Repo::default()
        .with("dev/web.yaml", &[app("web", "a")])
        .with("prod/web.yaml", &[app("web", "b")]);
    assert_eq!(repo.finds("duplicate-application"), QUIET);
}

fn tracking(method: &str, application: Value) -> Repo {
    tree(&[application, settings("application.resourceTrackingMethod", method)])
}

#[test]
fn a_label_that_names_an_application_gets_terraforms_object_pruned() {
    let code = "resource \"kubernetes_config_map_v1\" \"it\" {\n metadata {\n name = \"extra\"\n \
                namespace = \"prod\"\n labels = { \"app.kubernetes.io/instance\" = \"web\" }\n }\n}";
    let finds = |method| {
        let repo =
            tracking(method, app("web", "web").pruning()).with("web/a.yaml", &[config_map("web")]);
        repo.text("infra/main.tf", code).finds("tracking-collision")
    };
    assert_eq!(
        finds("label"),
        [
            "error: Application web would prune ConfigMap prod/extra, which kubernetes_config_map_v1.it owns"
        ]
    );
    assert_eq!(finds("annotation"), QUIET);
}

#[test]
fn label_tracking_breaks_a_service_monitor() {
    let labels = json!({"app.kubernetes.io/instance": "mon"});
    let objects = [
        object("v1", "Service", "mon").at("/metadata/labels", labels.clone()),
        object("monitoring.coreos.com/v1", "ServiceMonitor", "mon")
            .at("/spec/selector/matchLabels", labels),
    ];
    let finds = |method, name| {
        tracking(method, app(name, "mon")).with("mon/a.yaml", &objects).finds("tracking-collision")
    };
    assert_eq!(
        finds("label", "mon-prod"),
        ["error: label tracking hides Service prod/mon from ServiceMonitor prod/mon"]
    );
    assert_eq!(finds("label", "mon"), QUIET);
    assert_eq!(finds("annotation", "mon-prod"), QUIET);
}

#[test]
fn a_set_that_generates_identical_twins() {
    let found = |names: &[&str]| {
        tree(&[set("all", names, &app("{{name}}", "web"))]).finds("duplicate-application")
    };
    assert_eq!(
        found(&["web", "web"]),
        ["error: ApplicationSet all generates Application web twice"]
    );
    assert_eq!(found(&["web", "api"]), QUIET);
}

#[test]
fn two_sets_of_one_name_that_are_applied_by_hand() {
    let found = |first: &str, second: &str| {
        let of = |name| [set("all", &[name], &app("{{name}}", "{{name}}"))];
        let repo = Repo::default().with(first, &of("web")).with(second, &of("api"));
        repo.finds("duplicate-application")
    };
    assert_eq!(
        found("sets/a.yaml", "sets/b.yaml"),
        ["warning: ApplicationSet all is defined twice"]
    );
    assert_eq!(found("dev/set.yaml", "prod/set.yaml"), QUIET);
}
