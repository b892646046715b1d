//! `self-management`.

use serde_json::{Value, json};
use tenure_lab::{Run, application};

use crate::pieces::*;

const HANDED_OVER: &str = "lifecycle { ignore_changes = all }";

fn self_managed(application: Value, extra: &str) -> Repo {
    let release = format!(
        "resource \"helm_release\" \"argocd\" {{\n name = \"argocd\"\n namespace = \"argocd\"\n \
         repository = \"https://charts.example.com\"\n chart = \"argo-cd\"\n version = \"9.0.2\"\n {extra}\n}}"
    );
    tree(&[application.at("/spec/destination/namespace", "argocd")]).text("infra/main.tf", &release)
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
#[ignore = "needs the lab"]
fn the_syncs_that_empty_a_secret_are_those_reported() {
    let secret = || object("v1", "Secret", "argocd-secret");
    let null = || secret().at("/data", Value::Null);
    let cases = [
        (secret(), "Replace=true", true),
        (null(), "Validate=true", true),
        (null(), "ServerSideApply=true", false),
        (secret(), "Validate=true", false),
    ];
    for (secret, option, is_emptied) in cases {
        let scene = Scene::new("wipe");
        let app = scene.app("argo", &[secret]).option(option);
        scene.repo.write("app.yaml", &app.to_string()).publish("Add the Secret");
        let running = object("v1", "Secret", "argocd-secret")
            .at("/stringData", json!({"server.secretkey": "k"}));
        scene
            .lab
            .command("kubectl")
            .args(["create", "-n", &scene.name, "-f", "-"])
            .input(&running.to_string())
            .run();
        scene.lab.create_app(&app).sync();
        let data = scene.lab.get(&scene.name, "secret/argocd-secret")["data"].take();
        assert_eq!(data.is_null(), is_emptied, "{option}");
        assert_eq!(scene.finds(".", "self-management").len(), usize::from(is_emptied), "{option}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_release_of_argo_cd_that_an_application_takes_under_another_name() {
    let scene = Scene::new("self");
    let Scene { lab, name, .. } = &scene;
    // A stand-in for the chart: the lab's own Argo CD must not be touched.
    let chart = scene.chart("argo-cd", &[config_map("argocd-cm")]);
    lab.publish_chart(&chart);
    lab.helm(&["install", "argocd", &chart, "-n", name]);
    let source =
        json!({"repoURL": lab.charts_url(), "chart": "argo-cd", "targetRevision": "1.0.0"});
    let app = lab.create_app(&application(name, source, name));
    app.refresh();
    assert_eq!(
        scene.finds("--live", "self-management"),
        ["error: Application X deploys Argo CD as release X, but it was installed as argocd"]
    );
    app.patch(json!({}).at("/spec/source/helm/releaseName", "argocd")).refresh();
    assert_eq!(
        scene.finds("--live", "self-management"),
        ["error: Argo CD manages its own chart, which Helm release X/argocd still owns"]
    );
    assert_eq!(scene.finds("--live", "double-ownership"), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn a_secret_that_is_no_longer_rendered_would_be_pruned() {
    let scene = Scene::new("prune");
    let app = scene.app("argo", &[config_map("a"), object("v1", "Secret", "argocd-secret")]);
    scene.repo.publish("Add the Secret");
    let app = scene.lab.create_app(&app);
    app.sync();
    scene.app("argo", &[config_map("a")]);
    scene.repo.publish("Drop the Secret");
    app.refresh();
    assert_eq!(
        scene.finds("--live", "self-management"),
        ["warning: Application X-argo would prune Secret X/argocd-secret"]
    );
}
