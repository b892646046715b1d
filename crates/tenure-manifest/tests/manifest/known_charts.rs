use serde_json::{Value, json};
use tenure_model::helm::{ChartInstall, ChartSource, Rendering};
use tenure_model::unknown::marked;

use crate::fixture::{Repo, chart, named, names, only_gap, place};

const REPOSITORY: &str = "https://argoproj.github.io/argo-helm";

fn offline(name: &str, version: &str, values: Value) -> Rendering {
    let repo = Repo::with(&[]);
    let chart = ChartSource::Remote {
        repository: REPOSITORY.into(),
        name: name.into(),
        version: version.into(),
    };
    repo.without_programs(&ChartInstall { chart, ..repo.install("", values) })
}

#[test]
fn the_argo_cd_charts_fixed_objects_follow_its_values() {
    let extra = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "{{ .Release.Name }}-extra"}});
    let rendering = offline(
        "argo-cd",
        "9.1.0",
        json!({
            "crds": {"install": &marked("‹var.crds›")},
            "notifications": {"enabled": false},
            "dex": {"enabled": false},
            "server": {"serviceAccount": {"name": "own"}},
            "configs": {
                "cm": {"exec.enabled": true},
                "secret": {"createSecret": false},
                "repositories": {"git": {"url": "u"}},
                "clusterCredentials": {"dev": {"server": "https://dev.example"}},
            },
            "extraObjects": [extra],
        }),
    );
    assert_eq!(
        names(&rendering.manifests).join(" "),
        "argocd-application-controller argocd-applicationset-controller argocd-cluster-dev \
         argocd-cm argocd-cmd-params-cm argocd-gpg-keys-cm argocd-rbac-cm \
         argocd-repo-git argocd-ssh-known-hosts-cm argocd-tls-certs-cm own web-extra"
    );
    let data = &named(&rendering, "argocd-cm").body["data"];
    assert_eq!(data["application.instanceLabelKey"], "argocd.argoproj.io/instance");
    assert_eq!(data["exec.enabled"], "true");
    assert_eq!(rendering.conditional.len(), 3);
    assert_eq!(only_gap(&rendering), "it is in a remote repository");
}

#[test]
fn only_old_argo_cd_charts_make_applications() {
    let values =
        json!({"server": {"additionalApplications": [{"name": "root", "project": "default"}]}});
    assert!(names(&offline("argo-cd", "4.10.0", values.clone()).manifests).contains(&"root"));
    assert!(!names(&offline("argo-cd", "5.0.0", values).manifests).contains(&"root"));
}

#[test]
fn argocd_apps_is_complete_as_a_dependency_and_points_at_its_values() {
    let dependency =
        format!("dependencies: [{{name: argocd-apps, alias: apps, repository: '{REPOSITORY}'}}]");
    let values = "apps:\n  projects:\n  - {name: team, sourceRepos: ['*']}\n  applications:\n    gone: {project: a}\n    root:\n      project: team\n      ignored: 1\n";
    let repo = Repo::with(&[
        ("c/Chart.yaml", &(chart("c", "1.0.0") + &dependency)),
        ("c/values.yaml", values),
    ]);
    let rendering = repo
        .without_programs(&repo.install("c", json!({"apps": {"applications": {"gone": null}}})));
    assert_eq!(names(&rendering.manifests), ["root", "team"]);
    assert_eq!(named(&rendering, "root").body["spec"], json!({"project": "team"}));
    assert_eq!(place(&repo, named(&rendering, "root")), "c/values.yaml:6");
    assert_eq!(rendering.blind_spots, []);
    for partial in [json!({"itemTemplates": [1]}), json!({"applications": &marked("‹var.apps›")})]
    {
        assert_eq!(offline("argocd-apps", "", partial).blind_spots.len(), 1);
    }
}
