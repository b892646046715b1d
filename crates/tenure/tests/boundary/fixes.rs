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
