use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;
use tenure_lab::{Lab, Ran, binary};
use tenure_model::Json;

/// Every secret that the tests plant begins like this.
pub(crate) const PLANTED: &str = "planted";
/// The same in base64.
const ENCODED: &str = "cGxhbnRlZ";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Login {
    ToArgoCd,
    None,
}

/// Runs tenure with an account that may only read, and checks that it prints no secret.
#[track_caller]
pub(crate) fn run(dir: &Path, login: Login, arguments: &str) -> Ran {
    static READ_ONLY: LazyLock<PathBuf> = LazyLock::new(|| Lab::shared().read_only_kubeconfig());
    let mut command = Lab::shared().command(binary());
    command.env("KUBECONFIG", &*READ_ONLY);
    if login == Login::None {
        command.env_remove("ARGOCD_SERVER");
    }
    let ran = Ran::of(command, dir, arguments);
    assert_no_secret(&format!("{}{}", ran.stdout, ran.stderr));
    ran
}

#[track_caller]
pub(crate) fn assert_no_secret(text: &str) {
    for spelling in [PLANTED, ENCODED] {
        if let Some(at) = text.find(spelling) {
            let around = text.floor_char_boundary(at.saturating_sub(300))..at;
            panic!("a secret follows {}", &text[around]);
        }
    }
}

/// Each difference as `Kind/name path cause`, with `hidden` after it if it is, sorted.
#[track_caller]
pub(crate) fn causes(report: &Value, owner: &str) -> Vec<String> {
    let of_owner = report["differences"].items().iter().filter(|one| one["owner"]["name"] == owner);
    let mut lines: Vec<String> = of_owner.map(line).collect();
    lines.sort();
    lines
}

fn line(difference: &Value) -> String {
    let object = &difference["object"];
    let name = format!("{}/{}", object["kind"].text(), object["name"].text());
    let hidden = if difference["hidden"] == true { "hidden" } else { "" };
    let words = [&name, difference["path"].text(), difference["cause"].text(), hidden];
    words.into_iter().filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The first difference whose line in [`causes`] begins with `start`.
#[track_caller]
pub(crate) fn find<'r>(report: &'r Value, owner: &str, start: &str) -> &'r Value {
    let mut all = report["differences"].items().iter();
    let found = all.find(|one| one["owner"]["name"] == owner && line(one).starts_with(start));
    found.unwrap_or_else(|| panic!("no {start} in {:#?}", causes(report, owner)))
}

pub(crate) fn deployment(name: &str, labels: &str, container: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {name}
  labels: {{{labels}}}
spec:
  replicas: 1
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: main, image: 'app:1', {container}}}]
"
    )
}

pub(crate) fn config_map(name: &str, data: &str) -> String {
    format!("---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {name}\ndata: {{{data}}}\n")
}

pub(crate) fn secret(name: &str, data: &str) -> String {
    config_map(name, data).replace("ConfigMap", "Secret").replace("\ndata:", "\nstringData:")
}

pub(crate) fn chart(directory: &str, template: &str) -> String {
    format!(
        "-- {directory}/Chart.yaml --\n{{apiVersion: v2, name: chart, version: 1.0.0}}\n\
         -- {directory}/templates/all.yaml --\n{template}\n"
    )
}

/// kubectl, with `arguments` split at spaces.
#[track_caller]
pub(crate) fn kubectl(namespace: &str, arguments: &str) -> String {
    let words = ["-n", namespace].into_iter().chain(arguments.split(' '));
    Lab::shared().kubectl(&words.collect::<Vec<_>>())
}
