use serde_json::json;

use crate::{Project, release, resource, state};

fn code(name: &str) -> String {
    format!(
        "variable \"ns\" {{}}\nresource \"helm_release\" \"web\" {{\n name = \"{name}\"\n namespace = var.ns\n}}"
    )
}

fn applied(lineage: &str, name: &str) -> String {
    state(lineage, &[("helm_release.web", json!({"id": name, "name": name, "namespace": lineage}))])
}

#[test]
fn a_state_finds_its_code_counts_once_and_fills_unknowns() {
    let other = state("c", &[("helm_release.db", json!({"name": "db"}))]);
    let project = Project::new(&[
        ("dev/main.tf", &code("dev-web")),
        ("prod/main.tf", &code("prod-web")),
        ("one.json", &applied("shop", "prod-web")),
        ("copy.json", &applied("shop", "prod-web")),
        ("other.json", &other),
    ]);
    let roots = project.roots(&["one.json", "copy.json", "other.json"], &[]);
    let seen: Vec<_> = roots
        .iter()
        .map(|it| (it.path.file_name().unwrap().to_str().unwrap(), it.has_state))
        .collect();
    assert_eq!(seen, [("dev", false), ("prod", true), ("other.json", true)]);
    assert_eq!(release(&resource(&roots[1], "helm_release.web").declared).namespace, "shop");
}

#[test]
fn a_state_that_fits_two_roots_joins_neither() {
    let project = Project::new(&[
        ("a/main.tf", &code("web")),
        ("b/main.tf", &code("web")),
        ("s", &applied("x", "web")),
    ]);
    let (roots, blind_spots) = project.read(&["s"], &[]).unwrap();
    assert_eq!(roots.iter().map(|root| root.has_state).collect::<Vec<_>>(), [false, false, true]);
    assert!(blind_spots[0].why.contains("several roots"));
}

#[test]
fn workspaces_beside_a_root_are_read_and_a_broken_one_is_a_blind_spot() {
    let project = Project::new(&[
        ("main.tf", &code("${terraform.workspace}")),
        ("terraform.tfstate.d/dev/terraform.tfstate", &applied("a", "dev")),
        ("terraform.tfstate.d/prod/terraform.tfstate", &applied("b", "prod")),
        ("terraform.tfstate.d/torn/terraform.tfstate", "{"),
    ]);
    let (roots, blind_spots) =
        project.read(&["terraform.tfstate.d/dev/terraform.tfstate"], &[]).unwrap();
    let applied = roots.iter().filter(|root| root.has_state);
    let names: Vec<_> = applied.map(|root| &release(&root.resources[0].declared).release).collect();
    assert_eq!(names, ["dev", "prod"]);
    assert!(roots.iter().all(|root| root.environment.is_some()));
    assert_eq!(blind_spots[0].why, "it is truncated");
}

#[test]
fn state_settles_an_unknown_for_each() {
    let code = "variable \"all\" {}\nresource \"helm_release\" \"web\" {\n for_each = var.all\n name = each.key\n}";
    let state = applied("a", "web").replace(r#""attributes""#, r#""index_key":"web","attributes""#);
    let root =
        Project::new(&[("main.tf", code), ("terraform.tfstate", &state)]).roots(&[], &[]).remove(0);
    assert_eq!(root.resources.len(), 1);
    assert_eq!(release(&resource(&root, r#"helm_release.web["web"]"#).declared).release, "web");
    assert_eq!(root.blind_spots, []);
}

#[test]
fn state_follows_a_moved_block() {
    let code = code("web").replace(r#""helm_release" "web""#, r#""helm_release" "shop""#)
        + "\nmoved {\n from = helm_release.web\n to = helm_release.shop\n}";
    let project = Project::new(&[("main.tf", &code), ("terraform.tfstate", &applied("a", "web"))]);
    let root = project.roots(&[], &[]).remove(0);
    assert_eq!(root.resources.len(), 1);
    assert_eq!(release(&resource(&root, "helm_release.shop").recorded).release, "web");
}
