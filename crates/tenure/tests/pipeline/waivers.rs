use tenure_lab::{PLATFORM_URL, Project};

use crate::pieces::*;

const UNUSED: &str = "unused-waiver";
const NONE: [&str; 0] = [];

fn configured(config: &str) -> Project {
    let project = platform(&(resource("a") + &resource("b")));
    project.repo.write("tenure.toml", config);
    project
}

fn waiver(rule: &str, rest: &str) -> String {
    format!("[[waiver]]\nrule = \"{rule}\"\nreason = \"known\"\n{rest}\n")
}

#[test]
fn a_level_changes_the_severity_and_the_exit_code() {
    let project = configured(&format!("[rules]\n{RULE} = \"warning\"\n"));
    let ran = project.tenure(&format!("check --rule {RULE} -o json")).exits(0);
    assert!(ran.headlines(RULE)[0].starts_with("warning: Terraform and Argo CD"));
    let project = configured(&format!("[rules]\n{RULE} = \"off\"\n"));
    project
        .tenure(&format!("check --rule {RULE} --fail-on note"))
        .exits(0)
        .says("1 rule turned off");
}

#[test]
fn only_the_named_rules_run() {
    let project = configured("");
    assert_eq!(
        project.tenure(&format!("check --rule {UNUSED} -o json")).exits(0).headlines(RULE),
        NONE
    );
    project.tenure("check --rule double-ownershp").exits(2).says("did you mean double-ownership?");
}

#[test]
fn a_waiver_covers_what_it_names_and_no_more() {
    for scope in [
        "objects = [\"ConfigMap prod/a\"]",
        "owners = [\"*.a\", \"web\"]\nexpires = 2999-01-01",
        "objects = [\"* prod/a\"]\npaths = [\"infra\"]\nexpires = \"2999-01-01\"",
    ] {
        let project = configured(&waiver(RULE, scope));
        let ran = project.tenure("check -o json");
        assert_eq!(ran.headlines(RULE), [conflict("b")], "{scope}");
        assert_eq!((ran.json()["waived"].as_u64(), ran.headlines(UNUSED).len()), (Some(1), 0));
    }
    let project = configured(&waiver(RULE, "owners = [\"kubernetes_config_map_v1.a\"]"));
    project.tenure("check").says("2 errors").says("a finding like it also concerns web");
}

#[test]
fn an_expired_waiver_is_reported_and_covers_nothing() {
    let project = configured(&format!("version = 1\n\n{}", waiver(RULE, "expires = 2020-01-31")));
    let ran = project.tenure("check -o json");
    assert_eq!((ran.headlines(RULE).len(), ran.headlines(UNUSED).len()), (2, 0));
    project.tenure("check").says("tenure.toml:3").says("held until 2020-01-31");
}

#[test]
fn a_waiver_is_unused_only_where_the_run_could_have_used_it() {
    let unused = |config: &str, arguments: &str| {
        let ran = configured(config).tenure(&format!("check {arguments} -o json"));
        ran.findings(UNUSED)
            .iter()
            .map(|finding| finding["severity"].to_string())
            .collect::<String>()
    };
    let gone = |needs: &str| waiver(RULE, &format!("objects = [\"ConfigMap prod/gone\"]\n{needs}"));
    assert_eq!(unused(&gone("needs = [\"files\"]"), ""), "\"warning\"");
    assert_eq!(unused(&gone(""), ""), "\"note\"");
    assert_eq!(unused(&gone("needs = [\"live\"]"), ""), "");
    assert_eq!(unused(&gone("needs = [\"files\"]"), "infra"), "");
    assert_eq!(unused(&gone("needs = [\"files\"]"), "--rule unused-waiver"), "");
}

#[test]
fn a_comment_waives_its_own_block_or_document() {
    let project =
        platform(&format!("// tenure: waive {RULE}: known\n{}{}", resource("a"), resource("b")));
    assert_eq!(project.tenure("check -o json").headlines(RULE), [conflict("b")]);

    let commented = app().replace("name: web", &format!("name: web # tenure: waive {RULE}: known"));
    project.repo.write("apps/web.yaml", &format!("\u{feff}{}", commented.replace('\n', "\r\n")));
    project.tenure(&format!("check --rule {RULE}")).exits(0).says("2 findings waived");
}

#[test]
fn a_mistake_in_a_comment_is_an_error_at_its_line() {
    for (comment, problem) in [
        ("double-owner: x", "did you mean double-ownership?"),
        ("double-ownership", "it gives no reason"),
        ("double-ownership until soon: x", "YYYY-MM-DD"),
        ("loosened-policy: x", "cannot be waived"),
    ] {
        let project = platform(&format!("\n# tenure: waive {comment}\n{}", resource("c")));
        project.tenure("check").exits(1).says(problem).says("infra/main.tf:2");
    }
}

#[test]
fn a_mistake_in_the_file_stops_the_run_at_its_line() {
    for (config, problem) in [
        ("[rules]\n\ndouble-owner = \"off\"".to_owned(), "3: there is no rule double-owner; did"),
        ("[rules]\nloosened-policy = \"off\"".to_owned(), "2: the level of loosened-policy cannot"),
        ("[rules]\ndouble-ownership = \"allow\"".to_owned(), "2: unknown variant `allow`"),
        (waiver(RULE, "") + &waiver("zzz", ""), "6: there is no rule zzz"),
        (waiver("loosened-policy", ""), "2: loosened-policy cannot be waived"),
        (waiver(RULE, "expires = \"soon\""), "4: expected a date"),
        (waiver(RULE, "").replace("known", " "), "3: a waiver needs a reason"),
    ] {
        configured(&config).tenure("check").exits(2).says(&format!("tenure.toml:{problem}"));
    }
}

#[test]
fn written_waivers_cover_today_and_not_tomorrow() {
    let original =
        "\u{feff}# Ours.\r\nversion = 1 # one\r\n\r\n[rules]\r\nexpired-waiver = 'error'";
    let project = platform(&resource("a"));
    project.repo.write("tenure.toml", original);
    project.tenure("check --write-waivers it's\"old\\ --expires 2999-01-01").exits(0).says("wrote");
    let written = read(&project, "tenure.toml");
    assert!(written.starts_with(original) && written.contains("expires = 2999-01-01\r\n"));
    project
        .tenure("check --fail-on warning --write-waivers again")
        .exits(0)
        .says("nothing to waive");
    assert_eq!(read(&project, "tenure.toml"), written);

    project.repo.write("infra/main.tf", &resource("b"));
    let ran = project.tenure("check -o json");
    assert_eq!(ran.headlines(RULE), [conflict("b")]);
    assert!(ran.headlines(UNUSED)[0].starts_with("warning: the waiver of double-ownership"));
}

#[test]
fn waivers_go_into_a_new_file_or_are_refused_cleanly() {
    let project = platform(&resource("a"));
    project.tenure("check --write-waivers old --expires 2020-01-01").exits(2).says("in the past");
    project.tenure("check apps infra web --write-waivers old").exits(0);
    assert!(read(&project, "tenure.toml").starts_with("version = 1\n\n[[waiver]]\n"));
    project.tenure("check --fail-on warning").exits(0);

    project.repo.write("tenure.toml", "waiver = []\n");
    project.tenure("check --write-waivers old").exits(2).says("as [[waiver]] tables");
    assert_eq!(read(&project, "tenure.toml"), "waiver = []\n");
}

#[test]
fn a_waiver_written_with_a_chart_at_hand_holds_without_it() {
    let repository = "https://charts.example.com";
    let project = platform(&format!(
        "resource \"helm_release\" \"web\" {{\n  name = \"web\"\n  namespace = \"prod\"\n  \
         repository = \"{repository}\"\n  chart = \"web\"\n}}\n"
    ));
    let chart = app().replace(PLATFORM_URL, repository).replace("path: web", "chart: web");
    project.repo.write("apps/web.yaml", &chart);
    let objects = "objects = [\"Deployment prod/web\"]";
    project.repo.write("tenure.toml", &waiver(RULE, objects));
    assert_eq!(project.tenure("check -o json").headlines(RULE).len(), 1);
    let both = format!("{objects}\nowners = [\"helm_release.web\", \"web\"]");
    project.repo.write("tenure.toml", &waiver(RULE, &both));
    assert_eq!(project.tenure("check -o json").headlines(RULE), NONE);
}

/// Add to that file when the format grows, and never take from it.
#[test]
fn a_full_file_of_version_1_keeps_opening() {
    let project = configured(include_str!("version-1.toml"));
    project.repo.write("infra/prod.tfvars", "");
    project
        .tenure(&format!("check --rule {RULE} --fail-on never"))
        .exits(0)
        .says("1 finding waived");
}
