//! Runs every command in every format on a site full of secrets, and searches all that comes out.

mod site;

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use tenure_lab::{Process, Project, Ran, binary, http_get, wait_until};

use self::site::Site;
use crate::pieces::{commands, formats};

const MARK: &str = "planted";

/// Each run, with any words that show that it got to its subject. `OUT` is a directory that is searched.
const RUNS: &[(&str, &str)] = &[
    ("check --notes", "double-ownership"),
    ("check . --notes --live --state infra --plan infra/.terraform/plan", "double-ownership"),
    ("check --notes --base start --fetch", ""),
    ("map . --all --live", "from-terraform"),
    ("who secret/db -n NS", "NS-plain"),
    ("who secret/loose -n NS", "loose"),
    ("who configmap/settings -n NS", "token"),
    ("who application/NS-inline -n argocd", "parameters"),
    ("who application/NS-failing -n argocd", "conditions"),
    ("who application/NS-remote -n argocd", "conditions"),
    ("drift NS-failing NS-remote", "NS-failing"),
    ("drift -n NS", "links"),
    ("snapshot OUT/snapshot.json", "snapshot.json"),
    ("drift -n NS --snapshot OUT/snapshot.json", "links"),
    ("resolve NS-plain --restore --only configmap/links", "links"),
    ("resolve NS-inline --keep --apply --yes", "inline"),
    ("resolve NS-plain --keep --apply --yes", "links"),
    ("resolve NS-plain --delegate", "links"),
    ("resolve release/hand -n NS --restore --apply --yes", "hand"),
    ("resolve kubernetes_secret_v1.db --restore --remove-added --apply --yes", "from-terraform"),
    ("resolve NS-inline --restore --remove-added --apply --yes", "Done"),
    ("pause NS-inline --for 1h --reason test --apply --yes", "NS-inline"),
    ("resume NS-inline --apply --yes", "NS-inline"),
    ("pin NS-inline --history 0 --apply --yes", "NS-inline"),
    ("who application/NS-inline -n argocd", "pin"),
    ("unpin NS-inline", "NS-inline"),
    ("handoff release/hand -n NS --to argocd --chart charts/web --apply --yes", "into Git"),
    ("handoff secret/loose -n NS --to argocd --apply --yes", "into Git"),
    ("handoff helm_release.release[\"own\"] --to argocd", "into Git"),
    ("handoff kubernetes_config_map_v1.settings --to argocd", "into Git"),
    ("handoff app/NS-inline --to terraform:infra", "into Git"),
    ("check --fix --notes --write-waivers older", "waived"),
    (
        "init OUT/new --platform existing --repo-url LOGIN/new.git --context lab --yes",
        "no credentials",
    ),
    ("bootstrap", "tenure init"),
    ("recover", ""),
    ("controller crds", "RolloutGate"),
    ("gate status", ""),
    ("rules", "double-ownership"),
    ("completions bash", "tenure"),
    ("man", "tenure"),
    ("help", "Usage"),
];

fn command_of(run: &str) -> &str {
    run.split(' ').next().unwrap_or(run)
}

#[test]
fn no_command_is_left_out() {
    for command in commands() {
        assert!(RUNS.iter().any(|(run, _)| command_of(run) == command), "add {command} to RUNS");
    }
}

#[test]
fn a_rejected_argument_loses_its_credentials() {
    let ran = Project::new("-- a --\n.").tenure("map --repo https://bot:planted@git.example.com/a");
    assert!(!ran.exits(2).says("expected URL=DIR").stderr.contains(MARK));
}

#[test]
fn the_search_sees_through_base64() {
    for before in ["", "a", "a:"] {
        assert_eq!(leaks("it", &STANDARD_NO_PAD.encode(format!("{before}planted-here"))).len(), 1);
    }
}

#[test]
#[ignore = "needs the lab"]
fn no_planted_secret_comes_out() {
    let site = Site::new();
    let (out, state) = (site.lab.scratch_dir("out"), site.lab.scratch_dir("state"));
    let tenure = || {
        let mut command = site.lab.command(binary());
        command.env("TENURE_CACHE_DIR", out.join("cache")).env("TMPDIR", &out);
        command.env("TENURE_STATE_DIR", &state);
        command
    };
    site.lab.apply("", &Ran::of(tenure(), &out, "controller crds").exits(0).stdout);
    let audit = format!("--audit-log {}", site.lab.audit_log().display());
    let mut found = BTreeSet::new();
    for (run, proof) in RUNS {
        let line = site.fill(run).replace("OUT", &out.display().to_string());
        let audit = if ["who", "drift"].contains(&command_of(run)) { &audit } else { "" };
        let formats = if run.contains("--fix") { vec![String::new()] } else { formats(&line) };
        for format in formats {
            let ran = Ran::of(tenure(), site.repo.dir(), &format!("{line} {format} {audit}"));
            let printed = ran.stdout + &ran.stderr;
            if !printed.contains(&site.fill(proof)) || printed.contains("try '--help'") {
                found.insert(format!("`{run} {format}` does not say {proof}: {printed:.300}"));
            }
            found.extend(leaks(&format!("`{run} {format}`"), &printed));
        }
        found.extend(leaks(&format!("what `{run}` wrote"), &take_edits(&site)));
    }
    found.extend(leaks("the controller", &controller_output(&site, tenure(), &out)));
    for file in files_under(&out) {
        let content = std::fs::read(&file).unwrap();
        found.extend(leaks(&file.display().to_string(), &String::from_utf8_lossy(&content)));
    }
    let mut backups = 0;
    for file in files_under(&state) {
        if !leaks("", &String::from_utf8_lossy(&std::fs::read(&file).unwrap())).is_empty() {
            assert!(file.starts_with(state.join("backups")), "{} holds a secret", file.display());
            assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
            backups += 1;
        }
    }
    assert!(found.is_empty(), "{}", Vec::from_iter(found).join("\n"));
    assert!(backups > 0, "no run made a backup");
}

/// Each place in `text` that has the mark, plain or at any offset in base64.
fn leaks(what: &str, text: &str) -> Vec<String> {
    let encoded = (0..3).map(|offset: usize| {
        let bytes = [&[0; 2][..offset], MARK.as_bytes()].concat();
        STANDARD_NO_PAD.encode(&bytes)[(offset * 4).div_ceil(3)..bytes.len() * 4 / 3].to_owned()
    });
    let spellings: Vec<String> = encoded.chain([MARK.into()]).collect();
    let starts = spellings.iter().flat_map(|spelling| text.match_indices(spelling));
    starts
        .map(|(start, _)| format!("{what} has {:.32}", text[start..].replace('\n', " ")))
        .collect()
}

/// The words that the last run added to the checkout, which is then put back.
fn take_edits(site: &Site) -> String {
    site.repo.git(&["add", "--all"]);
    let diff = site.repo.git(&["diff", "--cached", "--word-diff=porcelain"]);
    site.repo.git(&["reset", "--hard"]);
    diff.lines().filter(|line| line.starts_with('+')).collect()
}

/// Its metrics and events once it has judged the site. Its log goes to `out`.
fn controller_output(site: &Site, mut command: Command, out: &Path) -> String {
    let address = site.lab.spare_address().to_string();
    command.args(["controller", "--listen", &address, "-n", &site.namespace]);
    let _running = Process::spawn(command, &out.join("controller.log")).expect("it starts");
    let metrics = || http_get(&format!("http://{address}/metrics")).unwrap_or_default();
    wait_until("the controller's findings", || metrics().contains("double-ownership"));
    let ours = "--field-selector=source=tenure";
    metrics() + &site.lab.kubectl(&["get", "events", "-A", ours, "-o", "json"])
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().expect("it is a directory").flatten().map(|entry| entry.path());
    entries.flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] }).collect()
}
