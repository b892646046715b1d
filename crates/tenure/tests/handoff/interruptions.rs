//! Handoffs that are cut short or meet an unusual checkout, and must still come to their end.

use std::os::unix::process::CommandExt;
use std::process::Stdio;

use serde_json::json;
use tenure_lab::{Ran, Run, wait_until};

use crate::site::{Apply, GO, PROVIDERS, Site, release};

/// Holds an install or upgrade up for ever, if the namespace has a ConfigMap `slow`.
const SLOW_HOOK: &str = r#"-- charts/web/templates/hook.yaml --
{{- if lookup "v1" "ConfigMap" .Release.Namespace "slow" }}
apiVersion: batch/v1
kind: Job
metadata: {name: slow, annotations: {helm.sh/hook: "pre-install,pre-upgrade"}}
spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}
{{- end }}"#;

#[test]
#[ignore = "needs the lab"]
fn a_kill_between_helms_record_and_terraforms_state_is_got_over() {
    for (subject, record) in [("app/NS", 1), ("release/web -n NS", 2)] {
        let site = Site::new("killed");
        site.write(SLOW_HOOK);
        site.provision("terraform", PROVIDERS);
        match record {
            1 => site.child("NS", "charts/web", Apply::ClientSide).with_root(&["NS"]),
            _ => site.helm("install web charts/web"),
        };
        let before = site.uids();
        site.lab.kubectl(&["create", "configmap", "slow", "-n", &site.ns]);
        let command = format!("{subject} --to terraform:infra --accept hook {GO}");
        let mut first = site.searcher.command(site.lab);
        first
            .current_dir(site.repo.dir())
            .arg("handoff")
            .args(command.replace("NS", &site.ns).split(' '));
        let mut first = first.stdout(Stdio::null()).process_group(0).spawn().unwrap();
        wait_until("Helm to run its hook", || site.lab.try_get(&site.ns, "job/slow").is_some());
        site.lab.command("sh").args(["-c", &format!("kill -9 -{}", first.id())]).run();
        first.wait().unwrap();
        let record = site.get(&format!("secret/sh.helm.release.v1.web.v{record}"));
        assert!(record["metadata"]["labels"]["status"].as_str().unwrap().starts_with("pending"));
        site.lab.kubectl(&["delete", "configmap/slow", "job/slow", "-n", &site.ns]);

        site.handoff(&format!("{command} --abort")).exits(1).says("too late");
        site.handoff(&command).exits(0);
        assert_eq!(site.assert_committed().uids(), before);
        site.terraform("terraform", "plan -detailed-exitcode");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_checkout_that_converts_line_endings_is_no_obstacle() {
    let site = Site::new("autocrlf");
    site.sibling(Apply::ServerSide).with_root(&["NS-other"]).provision("terraform", &release(""));
    site.repo.git(&["config", "core.autocrlf", "true"]);
    site.repo.git(&["rm", "-r", "--cached", "."]);
    site.repo.git(&["reset", "--hard"]);
    assert!(site.read("infra/main.tf").contains("\r\n"));
    let uids = site.uids();
    site.handoff(&format!("helm_release.web --to argocd:NS {GO}")).exits(0);
    assert_eq!((site.assert_committed().tracker("deploy/web"), site.uids()), ("NS".into(), uids));
}

/// A limit on the size of files stands in for the full disk, which takes root to make.
#[test]
#[ignore = "needs the lab"]
fn a_write_that_fails_leaves_every_file_as_it_was() {
    let site = Site::new("disk");
    let long = "# a comment\n".repeat(20_000);
    site.sibling(Apply::ServerSide).with_root(&["NS-other"]).helm("install web charts/web");
    site.write(&format!("-- tenure.toml --\n{long}")).publish();
    let command = format!("release/web -n {0} --to argocd:{0} {GO}", site.ns);
    let mut limited = site.lab.command("sh");
    limited
        .args(["-c", "trap '' XFSZ; ulimit -f 200; exec \"$@\"", "sh"])
        .arg(tenure_lab::binary());
    Ran::of(limited, site.repo.dir(), &format!("handoff {command}"))
        .exits(2)
        .says("cannot write tenure.toml");
    assert_eq!(site.repo.git(&["status", "--porcelain"]), "");

    site.handoff(&command).exits(0);
    assert_eq!(site.app("NS").get()["spec"]["syncPolicy"]["automated"]["prune"], true);
}

#[test]
#[ignore = "needs the lab"]
fn a_custom_resource_is_tracked_by_an_application_that_respects_ignore_rules() {
    let site = Site::new("respect");
    site.write(
        "-- charts/web/templates/custom.yaml --\napiVersion: argoproj.io/v1alpha1\nkind: AppProject\n\
         metadata: {name: custom, labels: {app.kubernetes.io/instance: web}}\nspec: {description: a}",
    );
    site.publish().helm("install web charts/web");
    let mut app = site.manifest("NS", "charts/web", Apply::ServerSide);
    app["spec"]["syncPolicy"]["syncOptions"] =
        json!(["ServerSideApply=true", "RespectIgnoreDifferences=true"]);
    site.lab.create_app(&app).refresh();
    site.handoff(&format!("release/web -n NS --to argocd:NS {GO}")).exits(0);
    assert_eq!(site.prune("NS").tracker("appproject/custom"), "NS");
    site.repo.git(&["rm", "charts/web/templates/custom.yaml"]);
    assert!(site.publish().prune("NS").lab.try_get(&site.ns, "appproject/custom").is_none());
}
