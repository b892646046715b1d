//! `manual-write-access`, from Git and against the real authorizer.

use tenure_lab::{PLATFORM_URL, Project, application};

use crate::pieces::{Site, config_map, deployment};

const RULE: &str = "manual-write-access";

fn grants(prefix: &str) -> String {
    let rbac = "apiVersion: rbac.authorization.k8s.io/v1";
    let binding = |kind: &str, name: &str, role_kind: &str, role: &str| {
        format!(
            "---\n{{{rbac}, kind: RoleBinding, metadata: {{name: {name}}}, subjects: [{{kind: {kind}, name: {prefix}{name}}}], \
             roleRef: {{kind: {role_kind}, name: {role}}}}}\n"
        )
    };
    let role = |name: &str, rule: &str| {
        format!("---\n{{{rbac}, kind: Role, metadata: {{name: {name}}}, rules: [{{{rule}}}]}}\n")
    };
    [
        deployment("web"),
        "---\n".to_owned() + &config_map("settings", ""),
        role(
            "tuner",
            "apiGroups: [''], resources: [configmaps], resourceNames: [settings], verbs: [patch]",
        ),
        role("restarter", "apiGroups: [''], resources: [pods], verbs: [delete]"),
        binding("Group", "developers", "ClusterRole", "edit"),
        binding("Group", "viewers", "ClusterRole", "view"),
        binding("User", "tuner", "Role", "tuner"),
        binding("User", "restarter", "Role", "restarter"),
        binding("ServiceAccount", "robot", "ClusterRole", "edit"),
    ]
    .concat()
}

#[test]
fn naming_break_glass_roles_makes_the_others_warnings() {
    let app =
        application("web", serde_json::json!({"repoURL": PLATFORM_URL, "path": "web"}), "prod");
    let project =
        Project::new(&format!("-- app.yaml --\n{app}\n-- web/all.yaml --\n{}", grants("")));
    assert_eq!(
        project.tenure("check -o json").headlines(RULE),
        [
            "note: group developers may write 2 objects that Argo CD owns",
            "note: user tuner may write 1 object that Argo CD owns"
        ]
    );
    project.repo.write("tenure.toml", "[contract]\nbreak-glass = ['edit']\n");
    assert_eq!(
        project.tenure("check -o json").headlines(RULE),
        ["warning: user tuner may write 1 object that Argo CD owns"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn the_authorizer_agrees() {
    let site = Site::new("rbac");
    let Site { lab, repo, namespace } = &site;
    repo.write("web/all.yaml", &grants(&format!("{namespace}-"))).publish("Grant access");
    lab.create_app(&repo.application(namespace, "web", namespace)).sync();
    assert_eq!(
        site.headlines(&site.check("--live"), RULE),
        [
            "note: group NS-developers may write 2 objects that Argo CD owns",
            "note: user NS-tuner may write 1 object that Argo CD owns"
        ]
    );
    assert_eq!(
        site.kubectl(&format!("auth can-i patch cm/settings --as {namespace}-tuner")).trim(),
        "yes"
    );
}
