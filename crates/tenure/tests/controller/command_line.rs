//! What needs no cluster.

use tenure_lab::Project;

fn project() -> Project {
    Project::new("-- README.md --\nEmpty")
}

#[test]
fn the_crd_is_the_charts() {
    let chart = std::fs::read_to_string(format!("{}/crds/rolloutgates.yaml", crate::stage::CHART));
    assert_eq!(project().tenure("controller crds").exits(0).stdout, chart.unwrap());
}

#[test]
fn bad_flags_are_named_without_their_credentials() {
    let ran = project().tenure("controller --prometheus user:hunter2@localhost:9090").exits(2);
    assert!(!ran.says("not an http or https URL").stderr.contains("hunter2"));
    project().tenure("controller --lease-duration 1s").exits(2).says("at least 3s");
    project().tenure("gate status").exits(2).says("no kubeconfig");
}
