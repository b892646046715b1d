//! The faults as the real Argo CD, Terraform and Kubernetes make them, and their cures.

use serde_json::Value;
use tenure_lab::{GitRepo, Lab, Run, wait_until, write_files};

use crate::irsa_mismatch::{ACCOUNT, ROLE};
use crate::pieces::*;

/// One rule's messages about one namespace: other tests share the cluster.
fn found_live(lab: &Lab, repo: &GitRepo, rule: &str, namespace: &str) -> Vec<String> {
    let findings = lab.tenure(repo.dir(), &format!("{CHECK} . --live")).findings(rule);
    let here = findings.iter().filter(|finding| finding["objects"][0]["namespace"] == namespace);
    here.map(|finding| finding["message"].as_str().unwrap_or_default().to_owned()).collect()
}

fn lab_app(repo: &GitRepo, name: &str, namespace: &str, lines: &[&str]) -> String {
    app(lines)
        .replace("name: web", &format!("name: {name}"))
        .replace("prod", namespace)
        .replace(tenure_lab::PLATFORM_URL, repo.url())
}

/// Applies the Application as the working tree has it, and syncs it.
fn deploy(lab: &Lab, repo: &GitRepo, name: &str) {
    lab.command("kubectl").current_dir(repo.dir()).args(["apply", "-f", "apps/web.yaml"]).run();
    lab.app(name).refresh().sync();
}

fn replicas(lab: &Lab, namespace: &str) -> Value {
    lab.get(namespace, "deploy/web")["spec"]["replicas"].take()
}

fn scale(lab: &Lab, namespace: &str) {
    lab.kubectl(&["scale", "deploy/web", "--replicas=5", "-n", namespace]);
}

#[test]
#[ignore = "needs the lab"]
fn a_sync_scales_down_until_the_fix_is_made() {
    let lab = Lab::shared();
    let (repo, namespace) = (lab.git_repo("scaled"), lab.namespace("scaled"));
    let manifest = lab_app(&repo, &namespace, &namespace, &[&ignoring(REPLICAS)]);
    write_files(repo.dir(), &(manifest + DEPLOYMENT));
    repo.publish("Add the workload");
    deploy(lab, &repo, &namespace);
    scale(lab, &namespace);
    deploy(lab, &repo, &namespace);
    assert_eq!(replicas(lab, &namespace), 2);

    // The autoscaler is in the cluster only.
    lab.apply(&namespace, AUTOSCALER.split_once('\n').unwrap().1);
    let findings =
        lab.tenure(repo.dir(), &format!("{CHECK} . --live")).findings("ignore-not-respected");
    assert_eq!(findings[0]["severity"], "error");

    lab.tenure(repo.dir(), "check . --live --fix");
    scale(lab, &namespace);
    deploy(lab, &repo, &namespace);
    assert_eq!(replicas(lab, &namespace), 5);
    assert_eq!(found_live(lab, &repo, "ignore-not-respected", &namespace), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn a_controller_that_takes_a_declared_field_is_found_by_its_manager() {
    let lab = Lab::shared();
    let (repo, namespace) = (lab.git_repo("taken"), lab.namespace("taken"));
    write_files(repo.dir(), DEPLOYMENT);
    let manifest = repo.application(&namespace, "web", &namespace);
    repo.write("apps/web.yaml", &manifest.to_string()).publish("Add the workload");
    lab.create_app(&manifest).sync();
    let run =
        |words: &str| lab.command("kubectl").args(words.split(' ')).args(["-n", &namespace]).run();
    let taken = || found_live(lab, &repo, "controller-owned-field", &namespace);

    run("annotate deploy/web seen=yes --field-manager=image-robot");
    run("set image deploy/web web=web:2");
    assert_eq!(taken(), QUIET);

    run("set image deploy/web web=web:3 --field-manager=image-robot");
    let expected = format!(
        "Application {namespace} sets spec.template.spec.containers[0].image of \
         Deployment {namespace}/web, which field manager image-robot writes"
    );
    assert_eq!(taken(), [expected]);
}

#[test]
#[ignore = "needs the lab"]
fn controllers_keep_their_fields_once_the_fix_is_made() {
    let lab = Lab::shared();
    let (repo, name) = (lab.git_repo("kept"), lab.unique_name("kept"));
    // The webhook has no rules, so the API server never calls it.
    let files = format!(
        "-- web/role.yaml --
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {{name: {name}}}
rules: []
aggregationRule:
  clusterRoleSelectors: [matchLabels: {{rbac.authorization.k8s.io/aggregate-to-view: 'true'}}]
-- web/webhook.yaml --
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{name: {name}}}
webhooks:
  - name: check.example.com
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {{caBundle: Cg==, service: {{name: check, namespace: default}}}}
"
    );
    write_files(repo.dir(), &(lab_app(&repo, &name, "default", &[]) + &files));
    repo.publish("Add the objects");
    let webhook = format!("validatingwebhookconfiguration/{name}");
    let patch =
        r#"[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "Y2E="}]"#;
    let inject = || lab.kubectl(&["patch", &webhook, "--type=json", "-p", patch]);
    let bundle = || lab.get("", &webhook)["webhooks"][0]["clientConfig"]["caBundle"].take();
    let status = || {
        wait_until("the rules to be aggregated", || {
            lab.get("", &format!("clusterrole/{name}"))["rules"][0].is_object()
        });
        lab.app(&name).refresh().get()["status"]["sync"]["status"].take()
    };

    deploy(lab, &repo, &name);
    inject();
    deploy(lab, &repo, &name);
    assert_eq!((bundle(), status()), ("Cg==".into(), "OutOfSync".into()));
    assert_eq!(lab.tenure(repo.dir(), CHECK).findings("controller-owned-field").len(), 2);

    lab.tenure(repo.dir(), "check --fix");
    inject();
    deploy(lab, &repo, &name);
    assert_eq!((bundle(), status()), ("Y2E=".into(), "Synced".into()));
}

#[test]
#[ignore = "needs the lab"]
fn terraform_leaves_replicas_alone_exactly_when_the_rule_is_quiet() {
    let lab = Lab::shared();
    let (repo, namespace) = (lab.git_repo("terraform"), lab.namespace("terraform"));
    let root = repo.dir().join("infra");
    let write = |files: String| write_files(repo.dir(), &files.replace("prod", &namespace));
    let plan_is_empty = || {
        let mut plan = lab.command("terraform");
        plan.current_dir(&root).args(["plan", "-no-color"]).run().contains("No changes")
    };
    let is_quiet = || found_live(lab, &repo, "autoscaled-replicas", &namespace).is_empty();

    write(manifest_deployment(&lifecycle("manifest.spec.replicas")));
    lab.terraform(&root, &["init"]);
    lab.terraform(&root, &["apply", "-auto-approve"]);
    scale(lab, &namespace);
    lab.apply(&namespace, AUTOSCALER.split_once('\n').unwrap().1);
    assert_eq!((plan_is_empty(), is_quiet()), (false, false));

    let computed =
        r#"computed_fields = ["spec.replicas", "metadata.annotations", "metadata.labels"]"#;
    write(manifest_deployment(&format!("{computed}\nfield_manager {{ force_conflicts = true }}")));
    lab.terraform(&root, &["apply", "-auto-approve"]);
    scale(lab, &namespace);
    assert_eq!((plan_is_empty(), is_quiet()), (true, true));

    lab.terraform(&root, &["destroy", "-auto-approve"]);
    write(typed_deployment("wait_for_rollout = false"));
    lab.terraform(&root, &["apply", "-auto-approve"]);
    scale(lab, &namespace);
    assert_eq!((plan_is_empty(), is_quiet()), (false, false));
    lab.tenure(repo.dir(), "check . --live --fix");
    assert_eq!((plan_is_empty(), is_quiet()), (true, true));
}

#[test]
#[ignore = "needs the lab"]
fn what_only_the_cluster_has_is_judged_too() {
    let lab = Lab::shared();
    let (repo, namespace) = (lab.git_repo("unseen"), lab.namespace("unseen"));
    let (chart, contract) =
        (lab.scratch_dir("chart"), "[[contract.boundary]]\nowners = [\"argocd\"]");
    let about = "-- Chart.yaml --\n{apiVersion: v2, name: jobs, version: 1.0.0}\n";
    write_files(&chart, &(ACCOUNT.replace("web/", "templates/") + about));
    lab.command("helm").args(["install", "jobs", "-n", &namespace]).arg(&chart).run();
    write_files(
        repo.dir(),
        &format!("{ROLE}-- tenure.toml --\n{contract}\nnamespaces = [\"{namespace}\"]"),
    );

    let account = format!("ServiceAccount {namespace}/worker");
    assert_eq!(
        found_live(lab, &repo, "irsa-mismatch", &namespace),
        [format!("{account} points at role jobs, which trusts only prod/worker")]
    );
    assert_eq!(
        found_live(lab, &repo, "boundary-violation", &namespace),
        [format!(
            "Helm release {namespace}/jobs owns {account}, which the contract gives to Argo CD"
        )]
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_kubectl_manifest_writes_an_ignored_field_and_not_one_that_is_left_out() {
    let lab = Lab::shared();
    let (repo, namespace) = (lab.git_repo("kubectl"), lab.namespace("kubectl"));
    let root = repo.dir().join("infra");
    let apply = |image: &str, replicas: &str| {
        let code = format!(
            r#"provider "kubectl" {{ config_path = {:?} }}
            resource "kubectl_manifest" "web" {{
              wait_for_rollout = false
              ignore_fields    = ["spec.replicas"]
              yaml_body = yamlencode({{
                apiVersion = "apps/v1", kind = "Deployment", metadata = {{ name = "web", namespace = "{namespace}" }}
                spec = {{
                  {replicas}
                  selector = {{ matchLabels = {{ app = "web" }} }}
                  template = {{ metadata = {{ labels = {{ app = "web" }} }}, spec = {{ containers = [{{ name = "web", image = "{image}" }}] }} }}
                }}
              }})
            }}"#,
            lab.kubeconfig()
        );
        repo.write("infra/main.tf", &code);
        lab.terraform(&root, &["init"]);
        lab.terraform(&root, &["apply", "-auto-approve"]);
    };
    let is_quiet = || found_live(lab, &repo, "autoscaled-replicas", &namespace).is_empty();

    apply("web:1", "replicas = 2");
    scale(lab, &namespace);
    apply("web:2", "replicas = 2");
    assert_eq!(replicas(lab, &namespace), 2);
    lab.apply(&namespace, AUTOSCALER.split_once('\n').unwrap().1);
    assert!(!is_quiet());

    apply("web:2", "");
    scale(lab, &namespace);
    apply("web:3", "");
    assert_eq!((replicas(lab, &namespace), is_quiet()), (5.into(), true));
}
