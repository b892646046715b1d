//! `--fix` mends each fault in one run, and leaves alone what is not certain.

use tenure_lab::Project;

use crate::pieces::*;

const RULES: [&str; 5] = [
    "autoscaled-replicas",
    "broad-ignore",
    "controller-owned-field",
    "dead-ignore",
    "ignore-not-respected",
];

fn faults(project: &Project) -> Vec<String> {
    let ran = project.tenure(CHECK);
    RULES.iter().flat_map(|rule| ran.headlines(rule)).collect()
}

/// The lines that `--fix` changes in a repository that has a fault, and the faults that remain.
fn fix(files: &str) -> (String, Vec<String>) {
    let project = Project::new(files);
    project.repo.commit("Add the files");
    assert_ne!(faults(&project), QUIET, "{files}");
    project.tenure("check --fix");
    (project.repo.git(&["diff", "--unified=0"]), faults(&project))
}

#[test]
fn fixes_converge() {
    let scaled = format!("{DEPLOYMENT}{AUTOSCALER}");
    let no_group = ignoring(&REPLICAS.replace("group: apps, ", ""));
    for (files, added) in [
        (app(&[]) + &scaled, "/spec/replicas"),
        (app(&[]) + &scaled + WEBHOOK, r#"select(.name == "check.example.com")"#),
        (app(&[&ignoring(REPLICAS)]) + &scaled, "RespectIgnoreDifferences=true"),
        (app(&[&no_group]) + &scaled, "group: apps"),
        (app(&[&no_group]) + DEPLOYMENT, "group: apps"),
        (set(&[]) + &scaled + &scaled.replace("web", "shop"), "name: shop"),
        (typed_deployment("") + &app(&[]) + AUTOSCALER, "spec[0].replicas"),
    ] {
        let (diff, remaining) = fix(&files);
        assert!(diff.contains(added), "{added} is not in:\n{diff}");
        assert_eq!(remaining, QUIET, "{diff}");
    }
}

#[test]
fn no_fix_stops_git_from_changing_something_else() {
    let template = ignoring("{group: apps, kind: Deployment, jsonPointers: [/spec/template]}");
    let route = "-- web/route.yaml --\napiVersion: example.com/v1\nkind: Route\n\
                 metadata: {name: web}\nspec: {hosts: [{weight: 1}]}\n";
    let in_list =
        ignoring("{group: example.com, kind: Route, jsonPointers: [/spec/hosts/0/weight]}");
    let two = typed_deployment(r#"for_each = toset(["web", "shop"])"#)
        .replace(r#"name      = "web""#, "name = each.key");
    for files in [
        app(&[&template]) + DEPLOYMENT + AUTOSCALER,
        app(&[&in_list]) + route,
        two + &app(&[]) + AUTOSCALER,
    ] {
        assert_eq!(fix(&files).0, "");
    }
}

#[test]
fn no_fix_begins_to_respect_or_wakes_a_rule_that_would_freeze_a_list() {
    let pod = "spec: {tolerations: [{key: a}], containers: [{name: web, image: 'web:1', args: [a, b], env: [{name: A, value: a}]}]}";
    let deployment = DEPLOYMENT.replace("spec: {containers: [{name: web, image: 'web:1'}]}", pod);
    let diff = |group: &str, field: &str| {
        let rule =
            format!("{{{group}kind: Deployment, jsonPointers: [/spec/template/spec/{field}]}}");
        fix(&(app(&[&ignoring(&rule)]) + &deployment)).0
    };
    for group in ["group: apps, ", ""] {
        for field in ["containers/0/args/1", "containers/0/env", "tolerations/0/key"] {
            assert_eq!(diff(group, field), "", "{group}{field}");
        }
        assert!(diff(group, "containers/0/env/0/value").contains("RespectIgnoreDifferences"));
    }
}

#[test]
fn no_advice_is_to_ignore_an_image() {
    let rule =
        "{group: apps, kind: Deployment, jsonPointers: ['/spec/template/spec/containers/*/image']}";
    let ran = Project::new(&(app(&[&ignoring(rule)]) + DEPLOYMENT)).tenure("check");
    ran.says("once repaired, it would freeze the images");
}
