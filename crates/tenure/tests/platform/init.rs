use std::fs;

use tenure_lab::{PLATFORM_URL, Project, Ran};

fn init(project: &Project, flags: &str) -> Ran {
    project.tenure(&format!("init . --repo-url {PLATFORM_URL} --yes {flags}"))
}

fn read(project: &Project, path: &str) -> String {
    fs::read_to_string(project.repo.dir().join(path)).unwrap_or_else(|_| panic!("no {path}"))
}

#[track_caller]
fn assert_clean(checked: Ran) {
    let report = checked.exits(0).json();
    let findings = report["findings"].as_array().expect("a list of findings").iter();
    let serious: Vec<_> = findings.filter(|finding| finding["severity"] != "note").collect();
    assert!(serious.is_empty(), "{serious:#?}");
}

#[test]
fn both_platforms_pass_the_check_with_one_cluster_and_with_two() {
    for platform in ["eks", "existing"] {
        let project = Project::new("");
        for cluster in ["blue", "green"] {
            init(&project, &format!("--platform {platform} --cluster {cluster}")).exits(0);
            assert_clean(project.tenure("check -o json"));
        }
        assert_eq!(
            project
                .repo
                .git(&["grep", "--untracked", "-c", "-e", "@@", "-e", "^version = 1$"])
                .trim(),
            "tenure.toml:1"
        );
    }
}

#[test]
#[ignore = "needs the lab"]
fn rendered_they_pass_too_and_the_contract_bites() {
    let project = Project::new("");
    init(&project, "--platform eks --cluster blue").exits(0);
    init(&project, "--platform eks --cluster green").exits(0);
    init(&project, "--platform existing --cluster grey").exits(0);
    assert_clean(project.tenure_with_tools("check -o json"));

    let path = "clusters/grey/terraform/extra.tf";
    project.repo.write(
        path,
        "resource \"helm_release\" \"web\" {\n  name = \"web\"\n  chart = \"web\"\n}\n",
    );
    project.tenure_with_tools("check").exits(1).says("terraform-budget");
}

#[test]
fn a_second_cluster_is_one_more_directory_and_nothing_is_overwritten() {
    let project = Project::new("-- README.md --\nOurs\n");
    init(&project, "--platform eks --cluster blue").exits(0).says("though they differ: README.md");
    assert_eq!(read(&project, "README.md"), "Ours\n");
    assert!(read(&project, "docs/ownership.md").contains("module.argocd.helm_release.root"));
    project.repo.write("clusters/blue/values/argocd.yaml", "{}\n");
    project.repo.commit("Add blue");

    init(&project, "--platform eks --cluster blue").exits(0).says("wrote 0 files");
    init(&project, "--platform eks --cluster green --region eu-west-1").exits(0);
    assert_eq!(project.repo.git(&["status", "--porcelain"]).trim(), "?? clusters/green/");
    assert!(read(&project, "clusters/green/terraform/main.tf").contains("\"eu-west-1\""));
    project.tenure("bootstrap").exits(2).says("name one of the clusters: blue and green");
}

#[test]
fn bad_answers_are_named_and_write_nothing() {
    let project = Project::new("");
    project.tenure("init .").exits(2).says("give --platform");
    project.tenure("init . --platform eks").exits(2).says("give --repo-url");
    let url = "https://me:hunter22@git.example.com/platform.git";
    let ran = project.tenure(&format!("init . --platform eks --repo-url {url}")).exits(2);
    assert!(!ran.says("no credentials").stderr.contains("hunter22"));
    for (flags, flag) in [
        ("--platform eks --cluster ../up", "--cluster"),
        ("--platform eks --context lab", "--context"),
        ("--platform existing --context ${var.x}", "--context"),
        ("--platform existing --argocd-chart-version 10.*", "--argocd-chart-version"),
    ] {
        init(&project, flags).exits(2).says(flag);
    }
    assert_eq!(project.repo.git(&["status", "--porcelain"]), "");
    project.tenure("bootstrap").exits(2).says("run this where `tenure init` wrote");
}
