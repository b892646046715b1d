//! What these tests share.

use std::path::Path;

use tenure_lab::{PLATFORM_URL, Project, Ran, binary, tools};

/// Runs tenure within 20 s of CPU and 1.5 GB, thread stacks and the allocator's reserve included.
/// Programs in the project's `.bin` come before the real ones.
pub(crate) fn capped(project: &Project, arguments: &str) -> Ran {
    capped_at(1500, project, arguments)
}

pub(crate) fn capped_at(megabytes: u32, project: &Project, arguments: &str) -> Ran {
    let script = format!(
        r#"ulimit -t 20 && ulimit -d {megabytes}000 && PATH="$PWD/.bin:$PATH" exec "$0" "$@""#
    );
    let mut command = tools::command("sh");
    command.args(["-c", &script]).arg(binary()).env("RAYON_NUM_THREADS", "2");
    Ran::of(command, project.repo.dir(), arguments)
}

/// An Application that deploys from this repository; `source` continues its source's flow map.
pub(crate) fn app(name: &str, source: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}, namespace: argocd}}\n\
         spec:\n  project: default\n  source: {{repoURL: '{PLATFORM_URL}', {source}}}\n  \
         destination: {{server: https://kubernetes.default.svc, namespace: prod}}\n"
    )
}

fn help(command: &str) -> String {
    Ran::of(tools::command(binary()), Path::new("/"), &format!("{command} -h")).stdout
}

/// Every command that the help lists.
pub(crate) fn commands() -> Vec<String> {
    let help = help("");
    let listing = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let entries = listing.map_while(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<String> = entries.filter(|name| !name.is_empty()).map(Into::into).collect();
    assert!(names.len() > 10, "{help}");
    names
}

/// `-o FORMAT` for each format that the help of these words lists, or one empty text.
pub(crate) fn formats(command: &str) -> Vec<String> {
    let help = help(command).split_whitespace().collect::<Vec<_>>().join(" ");
    let Some((_, rest)) = help.split_once("--output <") else { return vec![String::new()] };
    let list = rest.split("[possible values: ").nth(1).and_then(|rest| rest.split(']').next());
    list.expect("the formats are listed").split(", ").map(|name| format!("-o {name}")).collect()
}
