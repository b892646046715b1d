//! `privileged-app-of-apps`.

use serde_json::Value;

use crate::pieces::*;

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
