//! `boundary-violation`.

use tenure_lab::Project;

use crate::pieces::*;

const RULE: &str = "boundary-violation";
/// The contract that the manual shows.
fn documented() -> String {
    let page = include_str!("../../../../docs/contract.md");
    let example = page.split("```").find_map(|block| block.strip_prefix("toml\n"));
    format!("-- tenure.toml --\n{}", example.expect("the page has no example"))
}

#[test]
fn the_first_entry_that_covers_an_object_decides() {
    assert_eq!(
        found(RULE, &(documented() + &typed_deployment(""))),
        [
            "error: kubernetes_deployment_v1.web owns Deployment prod/web, which the contract gives to Argo CD"
        ]
    );
    assert_eq!(
        found(RULE, &(documented() + &typed_deployment("").replace("prod", "argocd"))),
        QUIET
    );
    assert_eq!(found(RULE, &(documented() + &namespaces(r#"["prod"]"#))), QUIET);
}

#[test]
fn a_field_may_be_declared_only_if_it_is_given_away() {
    let contract = documented().replace("shop-*", "prod");
    assert_eq!(
        found(RULE, &(app(&[]) + DEPLOYMENT + &contract)),
        [
            "error: Application web sets spec.replicas of Deployment prod/web, which the contract gives to a controller"
        ]
    );
    assert_eq!(
        found(RULE, &(app(&[&ignoring(REPLICAS), RESPECT]) + DEPLOYMENT + &contract)),
        QUIET
    );
}

#[test]
fn a_chart_that_is_not_at_hand_is_judged_by_its_namespace() {
    let release = |namespace: &str| {
        let contract = "[[contract.boundary]]\nowners = [\"argocd\"]\nnamespaces = [\"prod\"]";
        let body = format!("name = \"web\"\nchart = \"example/web\"\nnamespace = \"{namespace}\"");
        let root = format!("resource \"helm_release\" \"web\" {{\n{body}\n}}");
        found(RULE, &format!("-- tenure.toml --\n{contract}\n-- infra/main.tf --\n{root}\n"))
    };
    assert!(release("prod")[0].starts_with("error: helm_release.web owns release prod/web"));
    assert_eq!(release("tools"), QUIET);
}

#[test]
fn without_a_contract_there_is_only_advice() {
    assert_eq!(
        found(RULE, &typed_deployment("")),
        ["note: Terraform owns Deployment prod/web, where Argo CD would correct drift"]
    );
    let creating = app(&["syncPolicy: {syncOptions: [CreateNamespace=true]}"]) + DEPLOYMENT;
    assert_eq!(
        found(RULE, &(namespaces(r#"["prod"]"#) + &creating)),
        ["note: CreateNamespace=true can make Namespace prod before Terraform does"]
    );
    assert_eq!(found(RULE, &creating), QUIET);

    let bucket = "-- web/bucket.yaml --\napiVersion: s3.services.k8s.aws/v1alpha1\nkind: Bucket\nmetadata: {name: logs}\n";
    assert!(
        found(RULE, &(app(&[]) + bucket))[0].starts_with("note: Argo CD owns Bucket prod/logs")
    );

    let passing = r#"-- infra/main.tf --
resource "aws_sqs_queue" "jobs" {}
resource "argocd_application" "web" {
  metadata { name = "web" }
  spec {
    source {
      repo_url = "https://charts.example.com"
      chart    = "web"
      helm { values = yamlencode({ queue = aws_sqs_queue.jobs.url }) }
    }
  }
}
"#;
    assert_eq!(
        found(RULE, passing),
        ["note: Terraform passes its outputs through Application web"]
    );
}

#[test]
fn a_mistake_in_the_contract_is_refused_at_its_line() {
    for (line, why) in [
        ("owners = [\"argo\"]", "expected one of"),
        ("fields = [\"spec.replicas\"]\nowners = []", "a field is a JSON pointer"),
    ] {
        let files = format!("{}-- tenure.toml --\n[[contract.boundary]]\n{line}\n", app(&[]));
        Project::new(&files).tenure("check").exits(2).says("tenure.toml:2").says(why);
    }
}
