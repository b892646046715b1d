//! Calls of modules, their providers and their sources.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::Arc;

use serde_json::json;
use tenure_git::Repositories;
use tenure_model::unknown::marked;
use tenure_terraform::code;

use crate::{Tree, addresses, code_of, whys};

const RELEASE: &str = "resource \"helm_release\" \"web\" {}";

#[test]
fn providers_and_labels_are_followed_through_modules() {
    let root = Tree::new(&[
        ("main.tf", r#"
module "eks" {
  source = "./eks"
  name   = module.apps["a"].name
}
provider "helm" { host = "default" }
provider "helm" {
  alias = "eks"
  kubernetes { host = module.eks.endpoint }
}
module "apps" {
  source    = "./apps"
  for_each  = toset(["a"])
  cluster   = module.eks.endpoint
  providers = { helm = helm.eks }
}
module "plain" { source = "./apps" }"#),
        ("eks/main.tf", "variable \"name\" {}\nresource \"aws_eks_cluster\" \"this\" {\n count = 1\n name = var.name\n}\noutput \"endpoint\" { value = try(aws_eks_cluster.this[0].endpoint, null) }"),
        ("apps/main.tf", "variable \"cluster\" {}\noutput \"name\" { value = path.module }\noutput \"echo\" { value = var.cluster }\nresource \"helm_release\" \"web\" {}"),
    ])
    .evaluate();
    let provider = |address| {
        code_of(&root, address).provider.as_ref().map(|block| json!([block.name, block.attributes]))
    };
    let endpoint =
        json!({"kubernetes": [{"host": &marked("‹module.eks.aws_eks_cluster.this(0).endpoint›")}]});
    assert_eq!(
        provider("module.apps[\"a\"].helm_release.web"),
        Some(json!(["helm.eks", endpoint]))
    );
    assert_eq!(
        provider("module.plain.helm_release.web"),
        Some(json!(["helm", {"host": "default"}]))
    );
    assert_eq!(code_of(&root, "module.eks.aws_eks_cluster.this[0]").attributes["name"], "apps");
    assert_eq!(whys(&root), "");
}

#[test]
fn a_module_that_is_not_at_hand_keeps_its_inputs() {
    let root = Tree::new(&[(
        "main.tf",
        r#"
module "eks" { source = "terraform-aws-modules/eks/aws" }
module "addons" {
  source = "git::https://user:hunter2@example.com/addons.git"
  count  = var.off ? 0 : 1
  host   = module.eks.cluster_endpoint
}"#,
    )])
    .evaluate();
    let addons = &root.code.as_ref().unwrap().unread_modules[0];
    assert_eq!(addons.name, "module.addons[0]");
    assert_eq!(
        json!([addons.condition.as_ref().map(ToString::to_string), addons.attributes["host"]]),
        json!(["var.off is false", &marked("‹module.eks.cluster_endpoint›")])
    );
    assert!(!addons.attributes.to_string().contains("hunter2"));
}

#[test]
fn installed_and_mapped_modules_are_read() {
    let manifest = r#"{"Modules": [
        {"Key": "installed", "Source": "registry.terraform.io/acme/web/helm", "Dir": ".terraform/modules/installed"},
        {"Key": "stale", "Source": "registry.terraform.io/acme/old/helm", "Dir": ".terraform/modules/installed"}]}"#;
    let calls = [
        ("installed", "acme/web/helm"),
        ("stale", "acme/new/helm"),
        ("mapped", "acme/other/helm//sub"),
    ];
    let calls = calls
        .map(|(name, source)| format!("module \"{name}\" {{ source = \"{source}\" }}\n"))
        .concat();
    let mut tree = Tree::new(&[
        ("main.tf", &calls),
        (".terraform/modules/modules.json", manifest),
        (".terraform/modules/installed/main.tf", RELEASE),
    ]);
    let other = Tree::new(&[("sub/main.tf", RELEASE)]);
    let mapped = [("acme/other/helm".to_owned(), other.dir.clone())];
    tree.options.repositories =
        Arc::new(Repositories::new(std::slice::from_ref(&tree.dir), &mapped, None).unwrap());
    assert_eq!(
        addresses(&tree.evaluate()),
        ["module.installed.helm_release.web", "module.mapped.helm_release.web"]
    );
}

/// A mock of the registry protocol, whose one fitting version lies in a mapped Git repository.
#[test]
fn a_registry_is_asked_only_when_fetching() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let host = listener.local_addr().unwrap();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let request: Vec<_> = BufReader::new(&stream)
                .lines()
                .map_while(Result::ok)
                .take_while(|line| !line.is_empty())
                .collect();
            let reply = match request[0].split(' ').nth(1).unwrap() {
                "/.well-known/terraform.json" => "200 OK\r\n\r\n{\"modules.v1\": \"/m/\"}",
                "/m/acme/web/helm/versions" => {
                    "200 OK\r\n\r\n{\"modules\": [{\"versions\": [{\"version\": \"1.4.0\"}, {\"version\": \"2.0.0\"}]}]}"
                }
                "/m/acme/web/helm/1.4.0/download" => {
                    "204 No Content\r\nX-Terraform-Get: git::https://127.0.0.1:1/acme/web//sub\r\n\r\n"
                }
                _ => "404 Not Found\r\n\r\n",
            };
            write!(stream, "HTTP/1.0 {reply}").unwrap();
        }
    });
    let call = |name| {
        format!(
            "module \"{name}\" {{\n source = \"{host}/acme/{name}/helm\"\n version = \"~> 1.0\"\n}}\n"
        )
    };
    let (mut tree, other) = (
        Tree::new(&[("main.tf", &(call("web") + &call("absent")))]),
        Tree::new(&[("sub/main.tf", RELEASE)]),
    );
    let mapped = [("https://127.0.0.1:1/acme/web".to_owned(), other.dir.clone())];
    tree.options.repositories =
        Arc::new(Repositories::new(std::slice::from_ref(&tree.dir), &mapped, None).unwrap());
    assert!(tree.evaluate().resources.is_empty());

    tree.options.fetch_into = Some(tree.dir.join("cache"));
    let root = tree.evaluate();
    assert_eq!(addresses(&root), ["module.web.helm_release.web"]);
    assert!(whys(&root).contains("404"), "{}", whys(&root));
}

#[test]
fn a_cycle_of_modules_ends_in_a_message() {
    let cycle = [
        ("a/main.tf", "module \"b\" { source = \"../b\" }"),
        ("b/main.tf", "module \"a\" { source = \"../a\" }"),
    ];
    let tree = Tree::new(&cycle);
    assert!(code::discover(&tree.files, &tree.options).1[0].why.contains("cycle"));
    let tree = Tree::new(&[cycle[0], cycle[1], ("main.tf", "module \"a\" { source = \"./a\" }")]);
    assert!(whys(&tree.evaluate()).contains("calls itself"));
}

#[test]
fn a_git_source_is_read_at_its_revision() {
    let mut tree = Tree::new(&[(
        "main.tf",
        "module \"m\" { source = \"git@example.com:acme/modules.git//web?ref=v1\" }",
    )]);
    let other = Tree::new(&[("web/main.tf", RELEASE)]);
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "First"], &["tag", "v1"]] {
        assert!(
            tenure_lab::tools::command("git")
                .args(args)
                .current_dir(&other.dir)
                .status()
                .unwrap()
                .success()
        );
    }
    std::fs::write(other.dir.join("web/main.tf"), "resource \"helm_release\" \"later\" {}")
        .unwrap();
    let mapped = [("https://example.com/acme/modules".to_owned(), other.dir.clone())];
    tree.options.repositories =
        Arc::new(Repositories::new(std::slice::from_ref(&tree.dir), &mapped, None).unwrap());
    assert_eq!(addresses(&tree.evaluate()), ["module.m.helm_release.web"]);
}
