use tenure_lab::{Project, Ran, binary, tools};

use crate::pieces::*;

#[test]
fn every_rule_has_a_page_and_a_name_of_its_own() {
    let project = Project::new("");
    let index = project.tenure("rules").exits(0).stdout;
    for rule in tenure_rules::rules() {
        let rows = index.lines().filter(|row| row.starts_with(&format!("{} ", rule.name)));
        assert_eq!(rows.count(), 1, "{}", rule.name);
        let page = [rule.summary, rule.explanation, rule.before, rule.after, rule.remedy];
        assert!(!page.contains(&""), "{}", rule.name);
    }
    project.tenure(&format!("rules {RULE}")).exits(0).says("What to do").says("│ removed {");
    project.tenure("rules double").exits(2).says("did you mean double-ownership?");
}

#[test]
fn completions_and_man_pages_know_the_flags() {
    let project = Project::new("");
    for shell in ["bash", "zsh", "fish", "powershell"] {
        project.tenure(&format!("completions {shell}")).exits(0).says("write-waivers");
    }
    project.tenure("man").exits(0).says(".TH tenure 1");
    project.tenure("man man1").exits(0);
    assert!(read(&project, "man1/tenure-check.1").contains(r"\-\-base"));
}

#[test]
#[cfg(unix)]
#[ignore = "needs the lab"]
fn it_works_as_a_kubectl_plugin() {
    let (project, plugins) = (platform(&resource("a")), tempfile::tempdir().unwrap());
    std::os::unix::fs::symlink(binary(), plugins.path().join("kubectl-tenure")).unwrap();
    let mut kubectl = tools::command(tools::bin_dir().join("kubectl"));
    let inherited = std::env::var("PATH").unwrap();
    kubectl.env("PATH", format!("{}:{inherited}", plugins.path().display()));
    let ran = Ran::of(kubectl, project.repo.dir(), "tenure check -o json").exits(1);
    assert_eq!(ran.headlines(RULE), [conflict("a")]);
}
