//! `project-violation`, `privileged-app-of-apps` and `unreviewed-parent`.

use serde_json::{Value, json};

use crate::pieces::*;

fn team_app(name: &str, namespace: &str) -> Value {
    app_to(name, "web", namespace).at("/spec/project", "team")
}

fn violations(project: Value, app: Value, object: Value) -> Vec<String> {
    tree(&[project, app]).with("web/a.yaml", &[object]).finds("project-violation")
}

#[test]
fn each_limit_of_a_project() {
    let (team, web, plain) =
        (project("team", &["team-*"]), team_app("web", "team-a"), config_map("web"));
    let refusal =
        |what: &str| [format!("error: project team does not allow {what} for Application web")];
    assert_eq!(violations(team.clone(), web.clone(), plain.clone()), QUIET);
    assert_eq!(
        violations(team.clone(), team_app("web", "billing"), plain.clone()),
        refusal("namespace billing on https://kubernetes.default.svc")
    );
    assert_eq!(
        violations(team.clone(), web.clone(), plain.clone().at("/metadata/namespace", "billing")),
        refusal("objects in namespace billing")
    );
    assert_eq!(
        violations(team.clone(), web.clone(), object("v1", "Namespace", "team-a")),
        refusal("kind Namespace")
    );
    assert_eq!(
        violations(team.at("/spec/sourceRepos", json!(["git@git.example.com:*"])), web, plain),
        refusal("repository https://git.example.com/platform.git")
    );
}

#[test]
fn a_whitelisted_custom_kind_may_be_cluster_scoped() {
    let team = project("team", &["team-*"])
        .at("/spec/namespaceResourceWhitelist", json!([]))
        .at("/spec/clusterResourceWhitelist", json!([{"group": "example.com", "kind": "Widget"}]));
    assert_eq!(
        violations(team, team_app("web", "team-a"), object("example.com/v1", "Widget", "w")),
        QUIET
    );
}

#[test]
fn a_project_that_is_misspelt_or_not_named() {
    let children =
        [project("team", &["*"]), team_app("a", "a"), app("b", "b").at("/spec/project", "taem")];
    assert_eq!(
        tree(&children).finds("project-violation"),
        ["warning: nothing defines project taem, which Application b uses"]
    );
    let unnamed = ["a", "b"].map(|name| app(name, name).at("/spec/project", Value::Null));
    assert_eq!(
        tree(&unnamed).finds("project-violation"),
        ["error: Application a names no project"]
    );
}

#[test]
fn a_teams_child_escapes_and_an_administrators_does_not() {
    let finds = |namespaces: &[&str], child: Value| {
        let parent = app_to("parent", "children", "argocd").at("/spec/project", "team");
        let repo = Repo::default().with("parent.yaml", &[parent, project("team", namespaces)]);
        repo.with("children/a.yaml", &[child]).finds("privileged-app-of-apps")
    };
    let escape = ["warning: Application web escapes from its parent's project team"];
    assert_eq!(finds(&["argocd", "prod"], app("web", "web")), escape);
    assert_eq!(finds(&["argocd", "prod"], set("s", &["web"], &app("{{name}}", "web"))), escape);
    assert_eq!(finds(&["argocd", "prod"], team_app("web", "prod")), QUIET);
    assert_eq!(finds(&["argocd"], app("web", "web")), QUIET);
}

#[test]
fn a_parent_in_the_default_project_is_a_note() {
    assert_eq!(
        tree(&[app("web", "web")]).finds("privileged-app-of-apps"),
        ["note: parent Application root is in project default, which allows everything"]
    );
}

#[test]
fn a_parents_source_needs_a_code_owner() {
    let repo = tree(&[app("web", "web")]);
    let finds = |path, text| repo.clone().text(path, text).finds("unreviewed-parent");
    let message = "no code owner reviews the Applications that root creates";
    assert_eq!(repo.finds("unreviewed-parent"), [format!("note: {message}")]);
    assert_eq!(finds("CODEOWNERS", "/infra/ @a"), [format!("warning: {message}")]);
    assert_eq!(finds(".github/CODEOWNERS", "\u{feff}/apps/ @a\r\n"), QUIET);
    assert_eq!(finds("docs/CODEOWNERS", "* @a"), QUIET);
    assert_eq!(finds(".gitlab/CODEOWNERS", "[Platform] @a\n/apps/"), QUIET);
}

#[test]
fn codeowners_is_not_read_outside_the_paths() {
    let project = tree(&[app("web", "web")]).text("CODEOWNERS", "/infra/ @a").project();
    let ran = project.tenure("check root.yaml apps -o json");
    assert_eq!(ran.headlines("privileged-app-of-apps").len(), 1);
    assert_eq!(ran.headlines("unreviewed-parent"), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn a_chart_that_is_installed_by_hand_brings_its_own_project() {
    let member = app("web", "web").at("/spec/project", "shop");
    let repo = Repo::default()
        .text("chart/Chart.yaml", "{apiVersion: v2, name: apps, version: 1.0.0}")
        .text("chart/templates/note.yaml", "# argoproj.io, kind: Application")
        .with("chart/templates/all.yaml", &[project("shop", &["prod"]), member])
        .with("old/project.yaml", &[project("shop", &["dev"])]);
    let ran = repo.project().tenure_with_tools("check -o json").says("Application argocd/web");
    assert_eq!(ran.headlines("project-violation"), QUIET);
}
