//! What resembles double ownership and is not.

use tenure_lab::Project;

use crate::pieces::*;

#[track_caller]
fn assert_quiet(terraform: &str, application: &str) {
    let files = format!(
        "-- infra/main.tf --\n{terraform}\n-- apps/web.yaml --\n{application}\n-- web/a.yaml --\n{}",
        config_map("web")
    );
    assert_eq!(conflicts(&files), [""; 0]);
}

#[test]
fn a_destination_namespace_is_no_claim_on_the_namespace() {
    assert_quiet(
        "resource \"kubernetes_namespace_v1\" \"it\" {\n metadata { name = \"prod\" }\n}",
        &app("web", "web"),
    );
}

#[test]
fn a_resource_that_is_switched_off() {
    assert_quiet(&tf_config_map("web", "count = 0"), &app("web", "web"));
}

#[test]
fn a_partly_known_name_that_cannot_match() {
    assert_quiet(
        &(tf_config_map("${var.env}-worker", "") + "variable \"env\" {}"),
        &app("web", "web"),
    );
}

#[test]
fn an_application_named_like_a_release_that_deploys_something_else() {
    assert_quiet(&tf_release("web", "nginx", ""), &app("web", "web"));
    assert_quiet(&tf_release("web", "nginx", ""), &chart_app("web", "redis"));
}

#[test]
fn a_declared_handover() {
    let release = tf_release("web", "nginx", "lifecycle { ignore_changes = all }");
    assert_quiet(&release, &chart_app("web", "nginx"));
}

#[test]
fn after_a_handover_the_map_shows_one_owner() {
    let terraform = tf_config_map("web", "lifecycle { ignore_changes = all }");
    let files = format!(
        "-- main.tf --\n{terraform}\n-- app.yaml --\n{}\n-- web/a.yaml --\n{}",
        app("web", "web"),
        config_map("web")
    );
    let owners = Project::new(&files).tenure("map -o json").json()["objects"][0]["owners"].clone();
    assert_eq!((&owners[0]["system"], owners.get(1)), (&"argocd".into(), None));
}

#[test]
fn a_handoff_under_way_until_it_expires() {
    let until = |day: &str| {
        conflicts(&format!(
            "-- main.tf --\n{}\n-- web.yaml --\n{}\n-- tenure.toml --\n\
             [[handoff]]\nsubject = 'helm_release.it'\nto = 'argocd:web'\nroot = '.'\nexpires = {day}",
            tf_release("web", "nginx", ""),
            chart_app("web", "nginx"),
        ))
    };
    assert_eq!((until("2999-01-01").len(), until("2020-01-01").len()), (0, 1));
}
