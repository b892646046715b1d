//! Handoffs after which data could go missing, judged by what is left.

use std::sync::LazyLock;

use serde_json::json;
use tenure_lab::{Lab, Options, Run, wait_until};

use crate::site::{Apply, GO, PLAIN, PROVIDERS, Site, TEMPLATE, claim, release};

const SECRET: &str =
    "---\n{apiVersion: v1, kind: Secret, metadata: {name: auth}, stringData: {p: x}}\n";
const BYSTANDERS: &[&str] = &["pvc/data", "secret/auth"];

/// Leaves the objects of an Application `NS` that was deleted without a cascade.
fn orphan(site: &Site, objects: &str) {
    site.write(&format!("-- old/all.yaml --\n{objects}"))
        .sibling(Apply::ClientSide)
        .with_root(&["NS-other"]);
    site.lab.create_app(&site.manifest("NS", "old", Apply::ClientSide)).sync();
    site.lab.kubectl(&["delete", "application", &site.ns, "-n", "argocd"]);
    site.repo.git(&["rm", "-r", "old"]);
    site.publish();
}

#[test]
#[ignore = "needs the lab"]
fn what_an_earlier_application_of_the_name_left_is_not_pruned() {
    let site = Site::new("stale");
    orphan(&site, &(claim("data", "") + SECRET));
    let before = site.helm("install web charts/web").living(BYSTANDERS);
    site.handoff(&format!("release/web -n NS --to argocd:NS {GO}"))
        .exits(0)
        .says("PersistentVolumeClaim");
    assert_eq!(site.prune("NS").living(BYSTANDERS), before);
}

#[test]
#[ignore = "needs the lab"]
fn an_orphan_is_adopted_whole_under_the_same_name_or_another() {
    let site = Site::new("orphan");
    orphan(&site, &format!("{PLAIN}{}{SECRET}", claim("data", "")));
    let (before, uids) = (site.living(BYSTANDERS), site.uids());
    site.handoff(&format!("deploy/web -n NS --to argocd:NS {GO}")).exits(0);
    site.handoff(&format!("cm/web -n NS --to argocd:NS-map {GO}")).exits(0);
    assert_eq!((site.prune("NS").living(BYSTANDERS), site.uids()), (before, uids));
    assert!(site.read("workloads/NS/deployment-web.yaml").contains("web:1"));
    site.assert_removal_works("NS-map", "workloads/NS-map/configmap-web.yaml", "cm/web");
}

#[test]
#[ignore = "needs the lab"]
fn under_label_tracking_what_only_has_the_label_is_not_pruned() {
    static LAB: LazyLock<Lab> = LazyLock::new(|| {
        Lab::start(Options::default().argocd_setting("application.resourceTrackingMethod", "label"))
    });
    let site = Site::on(&LAB, "label");
    let label = "labels: {app.kubernetes.io/instance: web}";
    site.sibling(Apply::ClientSide).with_root(&["NS-other"]).helm("install web charts/web");
    site.create(
        "kubectl-create",
        &(claim("data", label) + &SECRET.replace("auth", &format!("auth, {label}"))),
    );
    let before = site.living(BYSTANDERS);

    let elsewhere = site.lab.namespace("twin");
    let chart = site.repo.dir().join("charts/web");
    site.lab.helm(&["install", "web", &chart.to_string_lossy(), "-n", &elsewhere]);
    let command = format!("release/web -n NS --to argocd {GO}");
    site.handoff(&command).exits(1).says(&format!("{elsewhere}/web")).says("another name");
    site.lab.helm(&["uninstall", "web", "-n", &elsewhere]);

    site.handoff(&command).exits(0);
    assert_eq!(site.prune("web").living(BYSTANDERS), before);
    site.app("web").wait_synced();
    site.lab.kubectl(&["delete", "-n", "argocd", "application", "web"]);
    assert_eq!(site.living(BYSTANDERS), before);
}

#[test]
#[ignore = "needs the lab"]
fn terraform_is_held_to_the_upgrade_that_it_will_run() {
    let site = Site::new("upgrade");
    let once = format!("{{{{- if .Release.IsInstall }}}}\n{}{{{{- end }}}}", claim("data", ""));
    site.write(&format!("-- charts/web/templates/once.yaml --\n{once}"));
    site.replace(
        TEMPLATE,
        "    metadata: {",
        "    metadata: {annotations: {at: r{{ .Release.Revision }}}, ",
    );
    site.provision("terraform", PROVIDERS);
    let before = (site.helm("install web charts/web").living(&["pvc/data"]), site.uids());
    let command = format!("release/web -n NS --to terraform:infra {GO}");
    site.handoff(&command)
        .exits(1)
        .says("would delete PersistentVolumeClaim")
        .says("restarts its pods");
    site.handoff(&format!("{command} --accept left --accept Deployment")).exits(1);
    assert_eq!((site.assert_committed().living(&["pvc/data"]), site.uids()), before);
}

#[test]
#[ignore = "needs the lab"]
fn what_lookup_finds_only_under_helm_is_a_difference() {
    let site = Site::new("lookup");
    let sum = r#"{{ (lookup "v1" "Secret" .Release.Namespace "auth").data | toJson | sha256sum }}"#;
    site.replace(
        TEMPLATE,
        "    metadata: {",
        &format!("    metadata: {{annotations: {{sum: s{sum}}}, "),
    );
    let once = format!("{{{{- if .Release.IsInstall }}}}\n{}{{{{- end }}}}", claim("data", ""));
    site.write(&format!("-- charts/web/templates/once.yaml --\n{once}"))
        .create("kubectl-create", SECRET);
    site.provision("terraform", PROVIDERS);
    let uids = site.child("NS", "charts/web", Apply::ClientSide).with_root(&["NS"]).uids();
    let ran = site.handoff(&format!("app/NS --to terraform:infra {GO}")).exits(1);
    ran.says("annotations/sum: it would change, which restarts")
        .says("loses-data:PersistentVolumeClaim/data");
    assert_eq!(site.assert_committed().uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn a_generated_password_changes_only_when_named_and_is_backed_up() {
    let site = Site::new("rotate");
    site.write(
        "-- charts/web/templates/hook.yaml --\napiVersion: v1\nkind: Secret\n\
         metadata: {name: db, annotations: {helm.sh/hook: pre-install}}\nstringData: {p: {{ randAlphaNum 12 | quote }}}",
    );
    site.publish().helm("install web charts/web --set generated=true").uids();
    let old = [
        site.get("secret/db")["data"]["p"].clone(),
        site.get("secret/generated")["data"]["key"].clone(),
    ];
    let command = format!("release/web -n NS --to argocd:NS {GO} --accept hook");
    let ran = site.handoff(&format!("{command} --accept Secret --accept loses-data")).exits(1);
    ran.says("loses-data:Secret/db").says("Secret/generated:/data/key");

    site.replace(TEMPLATE, "    metadata: {", "    metadata: {annotations: {a: b}, ").publish();
    let accepted =
        "--accept Secret/db --accept Secret/generated --accept Deployment/web:/spec/template";
    let ran = site.handoff(&format!("{command} {accepted}")).exits(0);
    let ran = ran.says("agreed  restarted: Deployment").says("agreed  changed: Secret");
    let line =
        ran.stderr.lines().find_map(|line| line.strip_prefix("The objects are backed up in "));
    let backup = std::fs::read_to_string(line.unwrap()).unwrap();
    assert!(old.iter().all(|value| backup.contains(value.as_str().unwrap())));
}

#[test]
#[ignore = "needs the lab"]
fn the_work_of_an_unknown_client_is_committed_whole() {
    let site = Site::new("client");
    site.sibling(Apply::ServerSide)
        .with_root(&["NS-other"])
        .create("OpenAPI-Generator", &format!("{PLAIN}{SECRET}"));
    site.handoff(&format!("secret/auth -n NS --to argocd:NS {GO}")).exits(1).says("into Git");
    let patch = [
        "patch",
        "cm/web",
        "-n",
        &site.ns,
        "--field-manager=other",
        "-p",
        r#"{"data":{"late":"1"}}"#,
    ];
    site.lab.kubectl(&patch);
    let command = format!("cm/web deploy/web -n NS --to argocd:NS {GO}");
    site.handoff(&command).exits(1).says("ConfigMap/web:/data/late: other wrote it");
    site.handoff(&format!("{command} --accept ConfigMap/web:/data/late")).exits(0);

    site.lab.kubectl(&["delete", "cm/web", "deploy/web", "-n", &site.ns]);
    site.prune("NS");
    assert_eq!(site.get("cm/web")["data"], json!({"extra": "yes", "kept": "yes"}));
    assert_eq!(
        site.get("deploy/web")["spec"]["template"]["spec"]["containers"][0]["image"],
        "web:1"
    );
}

#[test]
#[ignore = "needs the lab"]
fn an_abort_leaves_no_commit_that_would_prune_later() {
    let site = Site::new("unpushed");
    site.write(&format!("-- w/web/a.yaml --\n{PLAIN}-- w/web/data.yaml --\n{}", claim("data", "")));
    let before =
        site.child("NS", "w/web", Apply::ClientSide).with_root(&["NS"]).living(&["pvc/data"]);
    site.write("-- theirs --\nx").publish().repo.git(&["reset", "--hard", "HEAD~"]);
    let command = "app/NS --only pvc/data --to argocd:NS-store --apply --yes";
    site.handoff(&format!("{command} --push")).exits(1).says("committed, but");
    site.handoff(&format!("{command} --push --abort")).exits(0);
    site.assert_committed().repo.git(&["pull", "--no-rebase"]);

    // A commit of the user's, on a branch for review.
    site.handoff(command).exits(1).says("have to be merged");
    site.repo.git(&["switch", "--create", "review"]);
    site.publish();
    let abort = || site.handoff(&format!("{command} --abort"));
    abort().exits(1).says("have to be merged");
    site.repo.commit("Undo");
    abort().exits(1).says("review still has the edits");
    site.publish();
    abort().exits(1).says("have to be merged");
    site.publish().repo.git(&["switch", "main"]);
    site.repo.git(&["merge", "review"]);

    assert_eq!(site.write("-- notes --\nx").publish().prune("NS").living(&["pvc/data"]), before);
    assert!(
        !site.has_app("NS-store")
            && site.get("pvc/data")["metadata"]["annotations"]["argocd.argoproj.io/sync-options"]
                .is_null()
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_root_with_several_backends_is_not_edited_for_one() {
    let site = Site::new("backends");
    site.write("-- envs/prod.hcl --\npath = \"prod.tfstate\"\n-- envs/staging.hcl --\npath = \"staging.tfstate\"");
    site.write(&format!(
        "-- infra/main.tf --\nterraform {{\n  backend \"local\" {{}}\n}}\n{}",
        release("")
    ))
    .publish();
    site.terraform("terraform", "init -backend-config=../envs/staging.hcl");
    site.terraform("terraform", "apply -auto-approve");
    let command = "helm_release.web --to argocd:NS";
    site.handoff(&format!("{command} {GO}")).exits(1).says("backends").says("envs/prod.hcl");
    site.assert_committed().repo.git(&["rm", "envs/prod.hcl"]);
    site.publish().handoff(command).exits(0);
    site.repo.git(&["rm", "envs/staging.hcl"]);
    site.publish().handoff(command).exits(1).says("came from -backend-config");
}

#[test]
#[ignore = "needs the lab"]
fn a_namesake_in_a_second_root_gets_a_handoff_of_its_own() {
    let site = Site::new("roots");
    let named = |label: &str, name: &str| {
        release("")
            .replace("\"web\" {", &format!("\"{label}\" {{"))
            .replace("= \"web\"", &format!("= \"{name}\""))
    };
    site.provision("terraform", &named("b", "one"));
    site.write(&format!("-- two/main.tf --\n{}{}", named("a", "first"), named("b", "second")))
        .publish();
    for verb in [&["init"][..], &["apply", "-auto-approve"]] {
        site.lab.command("terraform").current_dir(site.repo.dir().join("two")).args(verb).run();
    }
    wait_until("the pods", || site.uids().len() == 12);
    site.handoff_by_pull_request("helm_release.b --root infra --to argocd:NS");
    site.handoff("helm_release.a --root two --to argocd:NS-a --apply --yes").exits(1);
    let ran =
        site.handoff("helm_release.b --root two --to argocd:NS-b --accept plan --apply --yes");
    ran.exits(1).says("dry run has compared").says("have to be merged");
    assert!(site.read("two/main.tf").contains("from = helm_release.b"));
}
