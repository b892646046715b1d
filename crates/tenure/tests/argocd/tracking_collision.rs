//! `tracking-collision`.

use serde_json::{Value, json};
use tenure_lab::{Lab, Options, tools, wait_until};

use crate::pieces::*;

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
#[ignore = "needs the lab"]
fn a_stray_mark_gets_a_releases_object_pruned() {
    let scene = Scene::new("stray");
    let Scene { lab, name, .. } = &scene;
    let app = scene.app("web", &[config_map("own"), config_map("dropped")]);
    scene.repo.publish("Add the objects");
    let app = lab.create_app(&app);
    app.sync();
    scene.app("web", &[config_map("own")]);
    scene.repo.publish("Drop one on purpose");

    let marked = |object: &str, app: &str| {
        let id = format!("{name}-{app}:/ConfigMap:{name}/{object}");
        config_map(object)
            .annotated("argocd.argoproj.io/tracking-id", &id)
            .at("/metadata/labels", json!({"app.kubernetes.io/instance": format!("{name}-{app}")}))
    };
    let chart = scene.chart("c", &[marked("held", "web"), marked("left", "gone")]);
    lab.helm(&["install", "r", &chart, "-n", name]);
    lab.apply(name, &marked("exported", "web").to_string());
    wait_until("the Application to list three objects for pruning", || {
        app.refresh().get()["status"]["resources"].to_string().matches("requiresPruning").count()
            == 3
    });
    let expected = [
        "note: the mark of a former Application X-gone is still on ConfigMap X/left",
        "warning: Application X-web would prune ConfigMap X/exported, which it never deployed",
        "warning: Application X-web would prune ConfigMap X/held, which Helm release X/r owns",
    ];
    // A label that names no Application is usually a chart's own, so it gets no note.
    let from = usize::from(tools::is_argocd_2());
    assert_eq!(scene.finds("--live", "tracking-collision"), expected[from..]);
    // Annotations that Argo CD did not write say nothing of how it tracks.
    let advice = lab.tenure(scene.repo.dir(), "check --live -o json").stdout;
    assert_eq!(advice.contains("or stop setting the label"), tools::is_argocd_2());
    app.try_sync(json!({"prune": true}));
    assert_eq!(lab.try_get(name, "configmap/held"), None);
}

#[test]
#[ignore = "needs the lab"]
fn an_application_can_be_synced_without_tracking_anything() {
    let scene = Scene::new("untracked");
    let labelled =
        config_map("web").at("/metadata/labels", json!({"app.kubernetes.io/instance": "web"}));
    scene.lab.apply(&scene.name, &labelled.to_string());
    let app = scene.app("web", &[labelled]);
    scene.repo.publish("Add the object");
    let app = scene.lab.create_app(&app);
    // Under label tracking the missing mark is a difference like any other.
    let (status, expected): (_, &[&str]) = match tools::is_argocd_2() {
        true => ("OutOfSync", &[]),
        false => {
            ("Synced", &["warning: Application X-web is Synced, but has not adopted 1 object"])
        }
    };
    app.wait_until("to be compared", |app| app["status"]["sync"]["status"] == status);
    assert_eq!(scene.finds("--live", "tracking-collision"), expected);
    app.sync();
    assert_eq!(scene.finds("--live", "tracking-collision"), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn label_tracking_relabels_and_takes_what_bears_the_label() {
    let lab = Lab::start(
        Options::default().argocd_setting("application.resourceTrackingMethod", "label"),
    );
    let scene = Scene::on(&lab, "label");
    let labels = |value: &str| json!({"app.kubernetes.io/instance": value});
    let role = |name| object("rbac.authorization.k8s.io/v1", "ClusterRole", name);
    let selectors = json!([{"matchLabels": labels("mon")}]);
    let roles = [
        role("part").at("/metadata/labels", labels("mon")),
        role("whole").at("/aggregationRule/clusterRoleSelectors", selectors),
    ];
    let app = scene.app("mon", &roles);
    scene.repo.publish("Add the roles");
    let name = format!("{}-mon", scene.name);
    lab.apply(&scene.name, &config_map("copy").at("/metadata/labels", labels(&name)).to_string());
    let app = lab.create_app(&app);
    app.sync();
    assert_eq!(lab.get("default", "clusterrole/part")["metadata"]["labels"], labels(&name));
    wait_until("the copy to be listed", || {
        app.refresh().get().to_string().contains("requiresPruning")
    });
    assert_eq!(
        lab.tenure(scene.repo.dir(), "check . --live -o json").headlines("tracking-collision"),
        [
            "error: label tracking hides ClusterRole part from ClusterRole whole".to_owned(),
            format!(
                "warning: Application {name} would prune ConfigMap {}/copy, which it never deployed",
                scene.name
            ),
        ]
    );
}
