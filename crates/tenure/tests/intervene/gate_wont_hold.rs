use tenure_lab::{PLATFORM_URL, Project};

use crate::scene::gate;

const RULE: &str = "gate-wont-hold";

fn spec(path: &str) -> String {
    format!(
        "project: default, source: {{repoURL: '{PLATFORM_URL}', path: {path}}}, \
         destination: {{server: 'https://kubernetes.default.svc', namespace: argocd}}"
    )
}

fn application(name: &str, path: &str, policy: &str) -> String {
    let head = "apiVersion: argoproj.io/v1alpha1\nkind: Application";
    format!(
        "{head}\nmetadata: {{name: {name}, namespace: argocd}}\nspec: {{{}, syncPolicy: {policy}}}",
        spec(path)
    )
}

fn under_parent(policy: &str, action: &str) -> Project {
    let (root, web) = (application("root", "apps", policy), application("web", "web", "{}"));
    Project::new(&format!(
        "-- root.yaml --\n{root}\n-- apps/web.yaml --\n{web}\n-- web/gate.json --\n{}",
        gate("web", action)
    ))
}

fn mends(project: &Project, headline: &str) {
    assert_eq!(project.tenure("check -o json").headlines(RULE), [headline]);
    project.tenure("check --fix");
    assert_eq!(project.tenure("check -o json").headlines(RULE), [""; 0]);
}

#[test]
fn a_parent_that_would_undo_a_revert_is_mended() {
    mends(
        &under_parent("{automated: {selfHeal: true}}", "Revert"),
        "error: Application root would undo the gate's revert of web",
    );
    mends(
        &under_parent("{}", "Revert"),
        "warning: Application root would undo the gate's revert of web",
    );
}

#[test]
fn a_gate_that_only_observes_needs_nothing() {
    let project = under_parent("{automated: {selfHeal: true}}", "Observe");
    assert_eq!(project.tenure("check -o json").headlines(RULE), [""; 0]);
}

#[test]
fn a_set_is_one_finding_for_all_its_gates() {
    let project = Project::new(&format!(
        "-- set.yaml --
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {{name: shop, namespace: argocd}}
spec:
  generators: [list: {{elements: [name: cart, name: web]}}]
  template: {{metadata: {{name: '{{{{name}}}}'}}, spec: {{{}}}}}
-- cart/gate.json --\n{}\n-- web/gate.json --\n{}",
        spec("'{{name}}'"),
        gate("cart", "Revert"),
        gate("web", "Revert"),
    ));
    mends(&project, "error: ApplicationSet shop would undo the gate's revert of cart and web");
}
