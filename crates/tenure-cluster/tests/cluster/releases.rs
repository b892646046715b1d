use std::path::PathBuf;

use serde_json::json;
use tenure_lab::{Lab, Run, write_file};
use tenure_model::live::{LiveCluster, Release};
use tenure_model::{ObjectId, secret};

use crate::{connect, read_all, read_only};

const TEMPLATES: &str = r#"
{apiVersion: v1, kind: Secret, metadata: {name: "{{ .Release.Name }}"}, stringData: {key: swordfish}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: "{{ .Release.Name }}-hook", annotations: {helm.sh/hook: pre-install}}
"#;

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";

fn chart(lab: &Lab) -> PathBuf {
    let chart = lab.scratch_dir("chart");
    write_file(chart.join("Chart.yaml"), "{apiVersion: v2, name: demo, version: 1.2.3}");
    write_file(chart.join("templates/all.yaml"), TEMPLATES);
    write_file(chart.join("crds/gadgets.yaml"), CRD);
    chart
}

fn release<'a>(live: &'a LiveCluster, namespace: &str, name: &str) -> &'a Release {
    let found = live.releases.iter().find(|r| r.namespace == namespace && r.name == name);
    found.expect("the release is found")
}

#[test]
#[ignore = "needs the lab"]
fn helms_records_are_read_from_secrets_and_config_maps() {
    let lab = Lab::shared();
    let (namespace, chart) = (lab.namespace("helm"), chart(lab));
    let chart = chart.to_str().unwrap();
    let helm = |driver: &str, arguments: &[&str]| {
        lab.command("helm")
            .env("HELM_DRIVER", driver)
            .args(arguments)
            .args(["-n", &namespace])
            .run();
    };
    helm("secret", &["install", "web", chart]);
    helm("secret", &["upgrade", "web", chart, "--set", "replicas=3"]);
    helm("configmap", &["install", "old", chart, tenure_lab::tools::helm_client_side()]);
    helm("secret", &["install", "gone", chart]);
    helm("secret", &["uninstall", "gone", "--keep-history"]);
    let cluster = connect(lab.read_only_kubeconfig());
    let live = read_all(&cluster);

    let web = release(&live, &namespace, "web");
    assert_eq!((web.revision, web.deployed_revision, &*web.status), (2, Some(2), "deployed"));
    assert_eq!((&*web.chart, &*web.chart_version, &*web.installer), ("demo", "1.2.3", "Helm"));
    assert_eq!(web.server_side, !tenure_lab::tools::is_helm_3());
    assert!(web.first_deployed.is_some() && web.first_deployed < web.last_deployed);
    assert_eq!((&web.values, web.records.len()), (&json!({"replicas": 3}), 2));
    assert_eq!(web.hooks, [ObjectId::new("", "ConfigMap", &namespace, "web-hook")]);
    assert_eq!(web.crds[0].name, "gadgets.example.com");
    assert!(web.records.iter().all(|record| live.object(record).is_none()));

    let secret = &web.manifests[0];
    let held = cluster.get(&secret.id).unwrap().unwrap().body.unwrap();
    assert_eq!(secret.body["data"], held["data"]);
    assert_eq!(secret::for_display(&held)["data"]["key"], secret::HIDDEN);
    assert!(!format!("{live:?}").contains("swordfish"));

    let (old, gone) = (release(&live, &namespace, "old"), release(&live, &namespace, "gone"));
    assert_eq!(
        (&*old.records[0].kind, old.server_side, old.manifests.len()),
        ("ConfigMap", false, 1)
    );
    assert_eq!((&*gone.status, gone.manifests.len()), ("uninstalled", 0));

    lab.kubectl(&["annotate", "-n", &namespace, "secret/web", "meta.helm.sh/release-name-"]);
    let holders = read_only(&cluster, &secret.id).releases;
    assert_eq!(Vec::from_iter(holders.iter().map(|release| &release.name)), ["web"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_corrupt_record_hides_only_its_own_release() {
    let lab = Lab::shared();
    let (namespace, chart) = (lab.namespace("corrupt"), chart(lab));
    let install = ["install", "-n", &namespace, "--skip-crds"];
    // More than are fetched one by one, so that the list is what meets the corrupt one.
    let names: Vec<_> = (0..14).map(|index| format!("web-{index}")).collect();
    for name in &names {
        lab.helm(&[&install[..], &[name, chart.to_str().unwrap(), "--no-hooks"]].concat());
    }
    let patch = r#"{"stringData": {"release": "H4sIAAAA"}}"#;
    lab.kubectl(&["patch", "-n", &namespace, "secret/sh.helm.release.v1.web-0.v1", "-p", patch]);
    let live = read_all(&connect(lab.kubeconfig()));
    let spots: Vec<_> = live.blind_spots.iter().filter(|s| s.what.contains(&namespace)).collect();
    assert_eq!((spots.len(), &spots[0].what), (1, &format!("Helm release {namespace}/web-0")));
    assert!(release(&live, &namespace, "web-0").unread);
    assert!(names[1..].iter().all(|name| release(&live, &namespace, name).manifests.len() == 1));
}
