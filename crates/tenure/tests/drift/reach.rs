//! Applications with several sources, and those on a cluster that only Argo CD can reach.

use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::{io, thread};

use serde_json::{Value, json};
use tenure_lab::{Lab, application, write_files};
use tenure_model::Json;

use crate::support::{Login, causes, chart, config_map, find, kubectl, run, secret};

#[test]
#[ignore = "needs the lab"]
fn each_source_is_compared_at_its_own_revision() {
    let lab = Lab::shared();
    let name = lab.namespace("sources");
    let (charts, settings) = (lab.git_repo("charts"), lab.git_repo("settings"));
    let template = config_map("charted", "a: {{ .Values.a }}, b: {{ .Values.b }} ");
    write_files(charts.dir(), &chart("web", &template));
    charts.publish("Add the chart");
    settings.write("plain/all.yaml", &config_map("plain", "a: x"));
    settings.write("values.yaml", "{a: old, b: x}").publish("Add the settings");
    let mut manifest = application(&name, Value::Null, &name);
    manifest["spec"]["sources"] = json!([
        {"repoURL": charts.url(), "path": "web", "helm": {"valueFiles": ["$values/values.yaml"]}},
        {"repoURL": settings.url(), "ref": "values"},
        {"repoURL": settings.url(), "path": "plain"},
    ]);
    manifest["spec"].as_object_mut().unwrap().remove("source");
    let app = lab.create_app(&manifest);
    app.sync();

    let empty = lab.scratch_dir("empty");
    let checkout = format!("--repo {}={}", charts.url(), charts.dir().display());
    let ways = [(&*empty, Login::ToArgoCd, ""), (settings.dir(), Login::None, &checkout)];
    for (dir, login, flags) in ways {
        run(dir, login, &format!("drift {name} --strict {flags}")).exits(0).says("in 2 objects");
    }

    let commit = settings.write("values.yaml", "{a: new, b: x}").publish("Change a value");
    kubectl(&name, r#"patch cm/charted cm/plain -p {"data":{"b":"edited"}}"#);
    tenure_lab::wait_until("Argo CD to see the commit", || {
        app.refresh().get()["status"]["sync"]["revisions"][1] == commit
    });
    // Argo CD has not seen this one, so it is no drift yet.
    settings.write("plain/all.yaml", &config_map("plain", "a: later")).commit("Not pushed");
    for (dir, login, flags) in ways {
        let report = run(dir, login, &format!("drift {name} -o json {flags}")).exits(1).json();
        assert_eq!(report["blind_spots"], json!([]));
        assert_eq!(
            causes(&report, &name),
            [
                "ConfigMap/charted /data/a git-changed",
                "ConfigMap/charted /data/b manual-edit",
                "ConfigMap/plain /data/b manual-edit hidden",
            ]
        );
    }
}

/// The lab's API server under a second address, which nothing shows to be the same cluster.
fn second_address(lab: &Lab) -> io::Result<String> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let (address, server) = (listener.local_addr()?, lab.server().replace("https://", ""));
    thread::spawn(move || -> io::Result<()> {
        loop {
            let (client, _) = listener.accept()?;
            let server = TcpStream::connect(&server)?;
            let ways = [(client.try_clone()?, server.try_clone()?), (server, client)];
            for (mut from, mut to) in ways {
                thread::spawn(move || io::copy(&mut from, &mut to));
            }
        }
    });
    Ok(format!("https://{address}"))
}

#[test]
#[ignore = "needs the lab"]
fn a_cluster_with_no_context_is_compared_through_the_api() {
    let lab = Lab::shared();
    let (name, repo) = (lab.namespace("far"), lab.git_repo("far"));
    let server = second_address(lab).unwrap();
    let token = lab.kubectl(&["config", "view", "--raw", "-o", "jsonpath={..token}"]);
    let config = json!({"bearerToken": token, "tlsClientConfig": {"insecure": true}}).to_string();
    let registration = json!({
        "apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": name, "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        "stringData": {"name": name, "server": server, "namespaces": name, "config": config},
    });
    lab.apply("argocd", &registration.to_string());
    let objects = [
        config_map("edited", "a: x"),
        config_map("deleted", "a: x"),
        secret("keys", "a: planted-a, b: planted-b"),
    ];
    repo.write("web/all.yaml", &objects.concat()).publish("Add the objects");
    let mut manifest = repo.application(&name, "web", &name);
    manifest["spec"]["destination"]["server"] = json!(server);
    let app = lab.create_app(&manifest);
    app.sync();
    let drift = |login, flags: &str| run(repo.dir(), login, &format!("drift {name} {flags}"));
    drift(Login::ToArgoCd, "--strict").exits(0).says("No drift in 3 objects");

    kubectl(&name, r#"patch cm/edited -p {"data":{"a":"edited"}}"#);
    kubectl(&name, r#"patch secret/keys -p {"stringData":{"a":"planted-by-hand"}}"#);
    kubectl(&name, "delete cm/deleted");
    tenure_lab::wait_until("Argo CD to see all three", || {
        let status = app.refresh().get()["status"].take();
        status["resources"].items().iter().all(|it| it["status"] == "OutOfSync")
    });
    let report = drift(Login::ToArgoCd, "-o json").exits(1).json();
    assert_eq!(
        causes(&report, &name),
        [
            "ConfigMap/deleted missing",
            "ConfigMap/edited /data/a manual-edit",
            "Secret/keys /data/a manual-edit",
        ]
    );
    let edited = find(&report, &name, "ConfigMap/edited");
    assert_eq!([&edited["desired"], &edited["live"]], ["x", "edited"]);
    assert_eq!(edited["object"]["cluster"], name);
    drift(Login::None, "--strict").exits(1).says("is not known to be one that was read");
}
