//! `autoscaled-replicas`.

use tenure_lab::Project;

use crate::pieces::*;

const SCALED: &str = "autoscaled-replicas";
#[test]
fn replicas_in_git_under_an_autoscaler_are_an_error() {
    assert_eq!(
        found(SCALED, &(app(&[]) + DEPLOYMENT + AUTOSCALER)),
        [
            "error: Application web sets the replicas of Deployment prod/web, which HorizontalPodAutoscaler web scales"
        ]
    );
    let keda = "-- web/keda.yaml --\napiVersion: keda.sh/v1alpha1\nkind: ScaledObject\n\
                metadata: {name: queue}\nspec: {scaleTargetRef: {name: web}}\n";
    let [both] = &found(SCALED, &(app(&[]) + DEPLOYMENT + AUTOSCALER + keda))[..] else { panic!() };
    assert!(both.ends_with("which ScaledObject queue scales"), "{both}");
}

#[test]
fn replicas_that_meet_no_autoscaler_are_quiet() {
    let by_manager = "{group: '*', kind: '*', managedFieldsManagers: [kube-controller-manager]}";
    for files in [
        app(&[]) + &DEPLOYMENT.replace("  replicas: 2\n", "") + AUTOSCALER,
        app(&[]) + &DEPLOYMENT.replace("replicas: 2", "replicas: 0") + AUTOSCALER,
        app(&[]) + DEPLOYMENT + &AUTOSCALER.replace("kind: Deployment", "kind: StatefulSet"),
        app(&[]) + DEPLOYMENT + &AUTOSCALER.replace("{name: web}", "{name: web, namespace: dev}"),
        app(&[]) + DEPLOYMENT + &AUTOSCALER.replace(": 4", ": 2").replace(": 9", ": 2"),
        app(&[&ignoring(REPLICAS), RESPECT]) + DEPLOYMENT + AUTOSCALER,
        app(&[&ignoring(by_manager), RESPECT]) + DEPLOYMENT + AUTOSCALER,
    ] {
        assert_eq!(found(SCALED, &files), QUIET, "{files}");
    }
}

#[test]
fn terraform_meets_an_autoscaler_that_argo_cd_deploys() {
    let scaled = |root: String| found(SCALED, &(root + &app(&[]) + AUTOSCALER)).len();
    assert_eq!(scaled(typed_deployment("")), 1);
    assert_eq!(scaled(typed_deployment(&lifecycle("spec[0].replicas"))), 0);
    assert_eq!(scaled(typed_deployment(&lifecycle("spec[0].template"))), 1);
    assert_eq!(scaled(manifest_deployment(r#"computed_fields = ["spec.replicas"]"#)), 0);
    assert_eq!(scaled(manifest_deployment(&lifecycle("manifest.spec.replicas"))), 1);
}

#[test]
fn a_set_is_one_cause() {
    let web = format!("{DEPLOYMENT}{AUTOSCALER}");
    assert_eq!(
        found(SCALED, &(set(&[]) + &web + &web.replace("web", "shop"))),
        [
            "error: ApplicationSet all sets the replicas of Deployment prod/shop and Deployment prod/web, which autoscalers scale"
        ]
    );
}

#[test]
fn an_entry_that_misses_is_named_by_the_fight_that_it_leaves() {
    let entry = ignoring(&REPLICAS.replace("group: apps, ", ""));
    let project = Project::new(&(app(&[&entry]) + DEPLOYMENT + AUTOSCALER));
    assert_eq!(project.tenure(CHECK).headlines("dead-ignore"), QUIET);
    project.tenure("check").exits(1).says("matches nothing without group: \"apps\"");
}

#[test]
fn a_rule_in_settings_that_were_not_read_is_an_assumption() {
    let [finding] = &found(SCALED, &(app(&[RESPECT]) + DEPLOYMENT + AUTOSCALER))[..] else {
        panic!("not one finding")
    };
    assert!(finding.starts_with("warning:"), "{finding}");
}

#[test]
fn ignore_fields_does_not_keep_a_kubectl_manifest_from_writing_the_field() {
    let root = r#"-- infra/main.tf --
        resource "kubectl_manifest" "web" {
          yaml_body = yamlencode({
            apiVersion = "apps/v1", kind = "Deployment"
            metadata = { name = "web", namespace = "prod" }, spec = { replicas = 2 }
          })
          ignore_fields = ["spec.replicas"]
        }
"#;
    let ran = Project::new(&(root.to_owned() + &app(&[]) + AUTOSCALER)).tenure("check");
    ran.says("an update still applies it").says("take spec.replicas out of yaml_body");
}
