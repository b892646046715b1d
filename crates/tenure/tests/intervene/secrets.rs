//! What somebody typed into a live Deployment: which of it `resolve` shows, and which it keeps.

use tenure_lab::secrets::Searcher;

use crate::scene::{DEPLOYMENT, Scene};

#[test]
#[ignore = "needs the lab"]
fn keep_pushes_an_ordinary_variable_and_no_credential() {
    let scene = Scene::new("keep-password");
    scene.publish(&format!(
        "-- web/web.yaml --\n{DEPLOYMENT}
          args: [serve]
          env:
            - {{name: DB_PASSWORD, value: changeme}}
            - {{name: DATABASE_URL, value: 'postgres://db/shop'}}
            - {{name: LOG_LEVEL, value: info}}"
    ));
    let app = scene.deploy("web");
    let searcher = Searcher::new(scene.lab);
    let tenure = |flags: &str| {
        searcher.tenure(scene.lab, scene.repo.dir(), &format!("resolve {} {flags}", scene.name))
    };
    let keep = "--keep --push --apply --yes";
    let argument = r#"[{"op":"add","path":"/spec/template/spec/containers/0/args/-","value":"--password=planted-flag"}]"#;
    let before = scene.repo.git(&["rev-parse", "origin/main"]);
    scene.kubectl("create secret generic by-hand --from-literal=password=planted-c0py");
    for edit in [
        "set env deploy/web LOG_LEVEL=planted-c0py",
        "set env deploy/web DB_PASSWORD=planted-named",
        "set env deploy/web DATABASE_URL=postgres://app:planted-url@db/shop",
        "set env deploy/web SMTP_PASS=planted-added",
        &format!("patch deploy/web --type json -p {argument}"),
    ] {
        scene.kubectl(edit);
        app.refresh();
        tenure(keep).exits(1).says("never written into Git");
        tenure("--restore --remove-added --show-values --apply --yes").exits(0);
    }
    assert_eq!(scene.repo.git(&["rev-parse", "origin/main"]), before);

    scene.kubectl("set env deploy/web LOG_LEVEL=debug");
    scene.wait_out_of_sync(1);
    assert!(!tenure("--restore").exits(0).says("\"info\"").stdout.contains("debug"));
    tenure("--restore --show-values").exits(0).says("debug");
    tenure(keep).exits(0);
    assert!(scene.pushed().contains(&"+ - {name: LOG_LEVEL, value: debug}".to_owned()));
}

#[test]
#[ignore = "needs the lab"]
fn a_secrets_password_is_hidden_in_the_config_map_that_it_was_pasted_into() {
    let scene = Scene::new("pasted");
    scene.publish(
        "-- web/map.yaml --\n---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {note: none}}",
    );
    scene.deploy("web");
    scene.kubectl("create secret generic by-hand --from-literal=password=planted-p4sted");
    scene.kubectl(r#"patch configmap web -p {"data":{"note":"planted-p4sted"}}"#);
    scene.wait_out_of_sync(1);
    let searcher = Searcher::new(scene.lab);
    for command in ["drift APP", "who cm/web -n APP", "resolve APP --restore"] {
        let command = command.replace("APP", &scene.name);
        searcher.tenure(scene.lab, scene.repo.dir(), &command).says("(hidden)");
    }
}
