use serde_json::json;
use tenure_lab::{Project, Ran, binary, tools};

use crate::pieces::*;

const LOOSENED: &str = "loosened-policy";

/// A project whose files are committed on `main`, on a branch of its own.
fn branched(project: Project) -> Project {
    project.repo.commit("Start");
    project.repo.git(&["switch", "--create", "change"]);
    project
}

fn new(project: &Project, rule: &str) -> Vec<String> {
    project.tenure("check --base main -o json").headlines(rule)
}

#[test]
fn only_what_is_new_is_reported_whatever_moved() {
    let project = branched(platform(&resource("a")));
    project.tenure("check --base main").exits(0);

    project.repo.git(&["mv", "infra", "terraform"]);
    project.repo.git(&["mv", "apps/web.yaml", "apps/shop.yaml"]);
    project.repo.write("terraform/main.tf", &format!("\n\n{}{}", resource("b"), resource("a")));
    assert_eq!(new(&project, RULE), [conflict("b")]);
}

#[test]
fn the_base_is_where_the_branches_parted() {
    let project = branched(platform(&resource("a")));
    project.repo.git(&["switch", "main"]);
    project.repo.write("infra/main.tf", &resource("b")).commit("Swap the conflict");
    project.repo.git(&["switch", "change"]);
    assert_eq!(new(&project, RULE), [""; 0]);
}

#[test]
fn untracked_variables_apply_to_the_base_and_untracked_code_does_not() {
    let named = resource("a").replace("= \"a\"", "= var.name") + "variable \"name\" {}\n";
    let project = branched(platform(&named));
    project.repo.write("infra/terraform.tfvars", "name = \"a\"\n");
    project.repo.write("infra/new.tf", &resource("b"));
    assert_eq!(project.tenure("check -o json").headlines(RULE).len(), 2);
    assert_eq!(new(&project, RULE), [conflict("b")]);
    let from_below = project.tenure("-C infra check .. --base main -o json");
    assert_eq!(from_below.headlines(RULE), [conflict("b")]);
}

#[test]
fn a_local_state_applies_to_the_base_whether_found_or_named() {
    let project = branched(platform(""));
    let attributes = json!({"id": "prod/a", "metadata": [{"name": "a", "namespace": "prod"}]});
    let state = json!({"version": 4, "serial": 1, "lineage": "x", "resources": [{
        "mode": "managed", "type": "kubernetes_config_map_v1", "name": "a",
        "provider": "provider[\"registry.terraform.io/hashicorp/kubernetes\"]",
        "instances": [{"attributes": attributes}],
    }]});
    project.repo.write("infra/terraform.tfstate", &state.to_string());
    assert_eq!(project.tenure("check -o json").headlines(RULE), [conflict("a")]);
    assert_eq!(new(&project, RULE), [""; 0]);
    let named = project.tenure("check . --state infra/terraform.tfstate --base main -o json");
    assert_eq!(named.headlines(RULE), [""; 0]);
}

#[test]
fn a_base_that_is_empty_or_broken_makes_everything_new() {
    let project = platform(&resource("a"));
    project.repo.git(&["commit", "--allow-empty", "--message", "Nothing"]);
    let ran = project.tenure("check infra apps web --base HEAD -o json").exits(1);
    assert_eq!(ran.headlines(RULE), [conflict("a")]);
    assert_eq!(ran.json()["blind_spots"], json!([]));

    project.repo.write("tenure.toml", "versoin = 1\n").commit("Break");
    project.repo.write("tenure.toml", "version = 1\n");
    project.tenure("check --base HEAD").exits(1).says("the base, commit").says("tenure.toml:1");
}

#[test]
fn a_base_that_is_not_at_hand_is_an_error() {
    let project = branched(platform(""));
    project.repo.commit("Change");
    project.tenure("check --base mian").exits(2).says("has no revision mian");
    project.tenure("check --base=--all").exits(2).says("has no revision --all");

    let clone = tempfile::tempdir().unwrap();
    let (from, to) = (project.repo.dir().display(), clone.path().display().to_string());
    project.repo.git(&["clone", "--depth=1", "--no-single-branch", &format!("file://{from}"), &to]);
    let ran = Ran::of(tools::command(binary()), clone.path(), "check --base main");
    ran.exits(2).says("git fetch --unshallow");
}

#[test]
fn a_change_cannot_quietly_excuse_itself() {
    let project =
        platform(&format!("# tenure: waive {RULE} until 2998-01-01: old\n{}", resource("a")));
    project.repo.write("tenure.toml", "exclude = [\"old\"]\n[rules]\nexpired-waiver = \"error\"\n");
    let project = branched(project);
    project.repo.git(&["mv", "infra", "terraform"]);
    assert_eq!(new(&project, LOOSENED), [""; 0]);

    let waived = |name| format!("# tenure: waive {RULE}: trust me\n{}", resource(name));
    project.repo.write("terraform/main.tf", &(waived("a") + &waived("b")));
    project.repo.write(
        "tenure.toml",
        &format!(
            "exclude = [\"old\", \"secret\"]\n[rules]\n{RULE} = \"note\"\nunused-waiver = \"off\"\n\
             expired-waiver = \"warning\"\ninvalid-waiver = \"error\"\n\
             [[waiver]]\nrule = \"{RULE}\"\nreason = \"all of it\"\n"
        ),
    );
    assert_eq!(
        new(&project, LOOSENED),
        [
            "waives double-ownership everywhere",
            "extends the waiver of double-ownership for resource kubernetes_config_map_v1.a",
            "waives double-ownership for resource kubernetes_config_map_v1.b",
            "caps double-ownership at note",
            "lowers expired-waiver to warning",
            "turns unused-waiver off",
            "excludes secret",
        ]
        .map(|clause| format!("warning: this change {clause}"))
    );
}

#[test]
fn removing_a_waiver_makes_its_finding_new() {
    let project = branched(platform(&format!("# tenure: waive {RULE}: old\n{}", resource("a"))));
    project.repo.write("infra/main.tf", &resource("a"));
    assert_eq!(new(&project, RULE), [conflict("a")]);
}

#[test]
fn removing_or_hiding_the_configuration_loosens_the_contract() {
    let project = platform("");
    project.repo.write("tenure.toml", "[contract]\nterraform-budget = 1\n");
    let project = branched(project);
    let dropped = ["warning: this change drops the Terraform budget of 1"];
    project.repo.write("infra/tenure.toml", "");
    assert_eq!(project.tenure("check infra --base main -o json").headlines(LOOSENED), dropped);
    project.repo.git(&["rm", "tenure.toml"]);
    assert_eq!(new(&project, LOOSENED), dropped);
}
