//! The providers that are not installed here, with arguments as their schemas have them.

use serde_json::json;
use tenure_model::helm::ChartSource;
use tenure_model::terraform::Declaration;
use tenure_model::unknown::marked;

use crate::{Project, manifest, release, resource, root_of, state};

#[test]
fn argocd_resources_are_kubernetes_objects() {
    let root = root_of(
        r#"
        resource "argocd_application" "web" {
          metadata { name = "web" }
          spec {
            destination { name = "prod" }
            source {
              repo_url = "https://git.test/a"
              helm {
                parameter {
                  name  = "replicas"
                  value = 2
                }
              }
            }
            sync_policy {
              automated {}
            }
          }
        }
        resource "argocd_project" "team" {
          metadata { name = "team" }
          spec {
            destination { namespace = "*" }
          }
        }
        resource "argocd_cluster" "prod" { server = "http://foo" }"#,
    );
    let [web, team, prod] =
        ["argocd_application.web", "argocd_project.team", "argocd_cluster.prod"]
            .map(|address| manifest(&resource(&root, address).declared));
    assert_eq!(web.id.to_string(), "Application argocd/web");
    let helm = json!({"parameters": [{"name": "replicas", "value": "2"}]});
    assert_eq!(
        web.body["spec"],
        json!({"project": "default", "destination": {"name": "prod"}, "syncPolicy": {"automated": {}},
            "source": {"repoURL": "https://git.test/a", "helm": helm}})
    );
    assert_eq!(team.body["spec"], json!({"destinations": [{"namespace": "*"}]}));
    assert_eq!(prod.id.name, "cluster-foo-752281925");
}

#[test]
fn charts_are_found_as_helm_finds_them() {
    let remote = |repository: &str, name: &str, version: &str| ChartSource::Remote {
        repository: repository.into(),
        name: name.into(),
        version: version.into(),
    };
    let project = Project::new(&[("charts/web/Chart.yaml", "")]);
    let local = ChartSource::Local(project.dir.join("charts/web"));
    for (repository, chart, expected) in [
        ("", "charts/web", local.clone()),
        ("./charts", "web", local),
        ("", "stable/web", remote("stable", "web", "1.x")),
        ("https://charts.test", "web", remote("https://charts.test", "web", "1.x")),
        ("", "oci://registry.test/a/web", remote("oci://registry.test/a", "web", "1.x")),
        (
            "",
            "https://charts.test/k8s-web-2.0.0-rc.1.tgz",
            remote("https://charts.test", "k8s-web", "2.0.0-rc.1"),
        ),
    ] {
        let attributes = json!({"name": "web", "repository": repository, "chart": chart, "version": "1.x",
            "metadata": [{"revision": 3}]});
        crate::write(&project.dir, &[("s", &state("a", &[("helm_release.web", attributes)]))]);
        let recorded = &project.roots(&["s"], &[])[0].resources[0].recorded;
        assert_eq!(release(recorded).chart, expected);
        assert!(matches!(recorded[0], Declaration::Release { record: Some((3, None)), .. }));
    }
}

#[test]
fn only_a_wholly_unknown_identity_is_a_blind_spot() {
    let root = root_of(
        r#"
        variable "env" {}
        resource "kubectl_manifest" "partly" {
          yaml_body          = "apiVersion: v1\nkind: Service\nmetadata: {name: ${var.env}-web}"
          override_namespace = "shop"
        }
        resource "kubectl_manifest" "wholly" { yaml_body = var.env }"#,
    );
    let partly = manifest(&resource(&root, "kubectl_manifest.partly").declared);
    assert_eq!(partly.id.to_string(), marked("Service shop/‹var.env›-web"));
    assert!(resource(&root, "kubectl_manifest.wholly").declared.is_empty());
    let [spot] = &root.blind_spots[..] else { panic!("{:?}", root.blind_spots) };
    assert!(spot.what.starts_with("kubectl_manifest.wholly") && spot.why.contains("var.env"));
}

#[test]
fn a_false_that_somebody_wrote_is_kept() {
    let root = root_of(
        r#"
        resource "kubernetes_cron_job_v1" "it" {
          metadata { name = "report" }
          spec { suspend = false }
        }"#,
    );
    let declared = &resource(&root, "kubernetes_cron_job_v1.it").declared;
    assert_eq!(manifest(declared).body["spec"], json!({"suspend": false}));
}
