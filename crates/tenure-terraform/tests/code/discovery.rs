//! Roots, their files and their variables.

use serde_json::json;
use tenure_model::FieldPath;
use tenure_model::unknown::marked;
use tenure_terraform::code::{self, Environment};

use crate::{Tree, addresses, code_of, whys};

const RELEASE: &str = "resource \"helm_release\" \"web\" {\n  name = \"web\"\n}\n";

#[test]
fn modules_are_not_roots_whether_called_or_not() {
    let tree = Tree::new(&[
        ("prod/main.tf", "module \"web\" { source = \"../web\" }"),
        ("web/main.tf", RELEASE),
        ("modules/unused/main.tf", RELEASE),
        ("library/main.tf", "variable \"needed\" {}"),
        ("modules/applied/main.tf", "terraform {\n backend \"s3\" {}\n}"),
    ]);
    let dirs: Vec<_> = tree.roots().into_iter().map(|root| root.dir).collect();
    assert_eq!(dirs, ["modules/applied", "prod"].map(|name| tree.dir.join(name)));
}

#[test]
fn each_environment_and_workspace_is_a_root() {
    let mut tree = Tree::new(&[
        (
            "main.tf",
            "variable \"v\" { default = \"none\" }\nresource \"helm_release\" \"web\" { name = \"${terraform.workspace}-${var.v}\" }",
        ),
        ("prod.tfvars", "v = \"file\""),
        ("terraform.tfstate.d/dev/terraform.tfstate", "{}"),
    ]);
    let (root, var_files) = (tree.dir.clone(), vec!["prod.tfvars".into()]);
    tree.options.environments.push(Environment {
        root,
        name: "prod".into(),
        var_files,
        ..Environment::default()
    });
    let evaluate = |spec| code::evaluate(&spec, &tree.options, &Default::default());
    let names = tree.roots().into_iter().map(evaluate).map(|root| {
        json!([root.environment, code_of(&root, "helm_release.web").attributes["name"]])
    });
    assert_eq!(
        json!(names.collect::<Vec<_>>()),
        json!([["prod", "default-file"], ["dev", "dev-none"]])
    );
}

#[test]
fn variables_are_loaded_in_terraforms_order_and_converted() {
    let mut tree = Tree::new(&[
        (
            "main.tf",
            r#"
variable "a" {}
variable "b" {}
variable "list" { type = set(string) }
variable "unset" {}
variable "token" { sensitive = true }
variable "shape" {
  type    = map(object({ port = optional(string, 80), tls = optional(object({ on = optional(bool, true) }), {}) }))
  default = { web = {} }
}
resource "helm_release" "web" { values = [var.a, var.b, var.list, var.unset, base64encode(var.token), var.shape] }"#,
        ),
        ("terraform.tfvars", "a = 1\nb = 1\ntoken = \"hunter2\""),
        ("a.auto.tfvars.json", r#"{"b": "${literal}"}"#),
        ("other.tfvars", "a = 3"),
    ]);
    tree.options.vars.push(("list".into(), "[2, 1]".into()));
    let root = tree.evaluate();
    let shape = json!({"web": {"port": "80", "tls": {"on": true}}});
    let expected = json!([
        1,
        "${literal}",
        ["1", "2"],
        &marked("‹var.unset›"),
        &marked("‹base64encode(var.token)›"),
        shape
    ]);
    assert_eq!(code_of(&root, "helm_release.web").attributes["values"], expected);
    assert_eq!(root.sensitive, ["hunter2"]);
}

#[test]
fn every_kind_of_file_is_read_and_a_broken_one_is_a_blind_spot() {
    let json = r#"{"resource": {"kubernetes_namespace": {
        "n": {"metadata": {"name": "${helm_release.web.name}", "labels": {"a": "b"}}, "lifecycle": {"ignore_changes": ["metadata[0].labels"]}}}}}"#;
    let root = Tree::new(&[
        ("main.tf", "\u{feff}resource \"helm_release\" \"web\" {\r\n  name = \"old\"\r\n  values = [<<-E\r\n    a\r\n  E\r\n  ]\r\n}\r\n"),
        ("a_override.tf", "resource \"helm_release\" \"web\" { name = \"new\" }"),
        ("more.tf.json", json),
        ("x.tf", "resource \"helm_release\" \"hidden\" {}"),
        ("x.tofu", "resource \"helm_release\" \"off\" {\n lifecycle { enabled = false }\n}"),
        ("broken.tf", "password = \"hunter2"),
    ])
    .evaluate();
    assert_eq!(addresses(&root), ["helm_release.web", "kubernetes_namespace.n"]);
    assert_eq!(
        code_of(&root, "helm_release.web").attributes,
        json!({"name": "new", "values": ["a\n"]})
    );
    let namespace = code_of(&root, "kubernetes_namespace.n");
    assert_eq!(namespace.attributes, json!({"metadata": [{"name": "new", "labels": {"a": "b"}}]}));
    assert_eq!(
        (namespace.location.line, &namespace.ignore_changes[..]),
        (2, &[FieldPath::parse("/metadata/0/labels")][..])
    );
    assert_eq!(whys(&root), "it does not parse: a string is never closed\n");
}

#[test]
fn an_argument_is_located_as_closely_as_it_is_written() {
    let text = "\nresource \"a\" \"b\" {\n  set { name = 1 }\n  set {\n    name = { k = local.x }\n  }\n}\n";
    let at = |pointer| {
        let span = code::locate(text, 2, &FieldPath::parse(pointer)).unwrap();
        &text.lines().nth(span.line as usize - 1).unwrap()[span.columns]
    };
    assert_eq!(
        ["", "/absent", "/set/0/name", "/set/1/name/k/deeper"].map(at),
        ["resource \"a\" \"b\"", "resource \"a\" \"b\"", "name = 1", "k = local.x"]
    );
}
