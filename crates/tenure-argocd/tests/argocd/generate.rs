use serde_json::{Value, json};
use tenure_argocd::Generated;
use tenure_model::argocd::RegisteredCluster;
use tenure_model::unknown::marked;

use crate::support::{URL, declared, repository};

fn generate(generators: Value, name: &str, clusters: &[RegisteredCluster]) -> Generated {
    let (_dir, reader) = repository(&[
        ("apps/a/config.yaml", "team: x"),
        ("apps/a/nested/config.yaml", "{ broken"),
        ("apps/.hidden/README", ""),
    ]);
    let template = json!({"metadata": {"name": name}, "spec": {"source": {"repoURL": URL}}});
    let spec = json!({"generators": generators, "template": template});
    reader.generate(&declared("ApplicationSet", spec), clusters)
}

fn names(generated: &Generated) -> Vec<&str> {
    generated.applications.iter().map(|(application, _)| application.name()).collect()
}

fn cluster(name: &str, env: &str) -> RegisteredCluster {
    let (labels, server) = ([("env".into(), env.into())].into(), format!("https://{name}.example"));
    RegisteredCluster { name: name.into(), server, labels, ..RegisteredCluster::default() }
}

#[test]
fn an_application_points_into_its_set() {
    let git = json!({"repoURL": URL, "directories": [{"path": "apps/**"}]});
    let generated = generate(json!([{"git": git}]), "{{path.basename}}", &[]);
    assert_eq!(names(&generated), ["a"]);
    let (application, assumption) = &generated.applications[0];
    assert!(application.cascades() && assumption.is_none());
    assert_eq!(application.namespace(), "argocd");
    let place = application.location_of(application.source_field(0)).unwrap();
    assert_eq!((place.line, &*place.field.unwrap().to_string()), (4, "/spec/template/spec/source"));
}

#[test]
fn one_failure_leaves_the_other_applications() {
    let git = json!({"repoURL": URL, "files": [{"path": "apps/*.yaml"}]});
    let generated = generate(json!([{"pullRequest": {}}, {"git": git}]), "{{team}}", &[]);
    assert_eq!(names(&generated), ["x"]);
    assert!(generated.needs_cluster);
    assert_eq!(generated.blind_spots.len(), 2, "{:?}", generated.blind_spots);
}

#[test]
fn unknown_labels_match_under_an_assumption() {
    let prod = json!([{"clusters": {"selector": {"matchLabels": {"env": "prod"}}}}]);
    let clusters = [
        cluster("a", "prod"),
        cluster("b", &marked("‹var.env›")),
        cluster("c", &marked("dev-‹var.n›")),
    ];
    let generated = generate(prod.clone(), "{{name}}", &clusters);
    let found = generated.applications.iter().map(|(app, why)| (app.name(), why.as_deref()));
    let expected = [("a", None), ("b", Some("cluster b's label env is prod"))];
    assert_eq!(found.collect::<Vec<_>>(), expected);

    let none = generate(prod, "{{name}}", &[]);
    assert!(none.applications.is_empty() && none.blind_spots[0].help.contains("--live"));
}

#[test]
fn an_override_that_may_apply_leaves_its_values_unknown() {
    let layer = |env: &str, version| json!({"clusters": {"selector": {"matchLabels": {"env": env}}, "values": {"v": version}}});
    let all = json!({"clusters": {"values": {"v": "1"}}});
    let merge = json!({"mergeKeys": ["server"], "generators": [all, layer("prod", "2")]});
    let clusters = [cluster("a", "prod"), cluster("b", &marked("‹var.env›"))];
    let generated = generate(json!([{"merge": merge}]), "{{name}}-{{values.v}}", &clusters);
    assert_eq!(names(&generated), ["a-2", &*marked("b-‹values.v›"), "in-cluster-1"]);
    assert_eq!(generate(json!([{"merge": merge}]), "{{name}}", &[]).blind_spots, []);
}

#[test]
fn unknown_generators_are_a_blind_spot_that_names_the_value() {
    for generators in
        [json!(&marked("‹var.x›")), json!([{"list": {"elements": &marked("‹var.x›")}}])]
    {
        let generated = generate(generators, "x", &[]);
        assert!(
            generated.applications.is_empty() && generated.blind_spots[0].why.contains("var.x")
        );
    }
}

#[test]
fn a_matrix_cannot_grow_without_limit() {
    let list = |key: &str| json!({"list": {"elements": vec![json!({key: "x"}); 300]}});
    let generated = generate(json!([{"matrix": {"generators": [list("a"), list("b")]}}]), "x", &[]);
    assert!(generated.applications.is_empty() && generated.blind_spots[0].why.contains("over"));
}
