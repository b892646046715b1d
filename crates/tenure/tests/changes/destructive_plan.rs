//! `destructive-plan` on real plans, and what applying them really deletes.

use serde_json::json;
use tenure_lab::{Run, wait_until, write_files};

use crate::pieces::{FINALIZER, Site, config_map, deployment, removed, volume_claim, widgets};

const RULE: &str = "destructive-plan";
const LIVE: &str = ". --plan infra/plan.json --live";

fn manifest(name: &str, body: &serde_json::Value) -> String {
    format!("resource \"kubernetes_manifest\" \"{name}\" {{\n  manifest = {body}\n}}\n")
}

#[test]
#[ignore = "needs the lab"]
fn a_plan_is_followed_to_what_it_really_deletes() {
    let site = Site::new("doom");
    let Site { lab, repo, namespace } = &site;
    let (shop, group) = (format!("{namespace}-shop"), format!("{namespace}.example.com"));
    let spared = config_map("spared", "").replace(
        "\ndata",
        "\n  annotations: {argocd.argoproj.io/sync-options: Delete=false}\ndata",
    );
    let files = format!(
        "-- shop/a.yaml --\n{}-- child/a.yaml --\n{}---\n{spared}---\n{}",
        deployment("shop"),
        deployment("child"),
        widgets(&format!("child.{group}"))
    );
    write_files(repo.dir(), &files);
    repo.publish("Add workloads");
    let mut child = repo.application(&format!("{namespace}-child"), "child", namespace);
    child["metadata"]["finalizers"] = json!([FINALIZER]);
    site.apply(
        &[
            format!("resource \"kubernetes_namespace_v1\" \"shop\" {{\n  metadata {{ name = \"{shop}\" }}\n}}\n"),
            manifest("child", &child),
            manifest("crd", &widgets(&group)),
            site.release("shared", ""),
            site.release("db", "values = [\"storage: true\"]"),
            site.release("kept", "values = [\"kept: true\"]"),
            "resource \"terraform_data\" \"harmless\" {}\n".to_owned(),
        ]
        .concat(),
    );
    lab.create_app(&repo.application(&shop, "shop", &shop)).sync();
    lab.create_app(&site.chart_app("shared")).sync();
    lab.app(&format!("{namespace}-child")).sync();
    lab.apply(
        namespace,
        &format!("{{apiVersion: {group}/v1, kind: Widget, metadata: {{name: w}}}}"),
    );

    let crd = format!("crd/widgets.child.{group}");
    assert_eq!(lab.tracker("", &crd), None, "Argo CD could prune a CRD");

    let ran = site.code("terraform {}").plan("").check(LIVE);
    assert_eq!(
        site.headlines(&ran, RULE),
        [
            "error: the plan destroys helm_release.db, which deletes the data of PersistentVolumeClaim NS/db",
            "error: the plan destroys helm_release.shared, which deletes 2 objects that Application NS-shared owns",
            "error: the plan destroys kubernetes_manifest.child, which cascades to Deployment NS/child",
            "error: the plan destroys kubernetes_manifest.crd, which deletes Widget NS/w that nothing declares",
            "error: the plan destroys kubernetes_namespace_v1.shop, which deletes Deployment NS-shop/shop that Application NS-shop owns",
            "warning: the plan destroys helm_release.kept, which deletes 2 objects",
        ]
    );
    assert!(
        ran.findings(RULE)
            .iter()
            .any(|it| it["severity"] == "note" && it["notes"][0] == "terraform_data.harmless")
    );

    site.terraform("apply saved");
    for gone in ["pvc/db", "deploy/shared", "deploy/child", "deploy/kept"] {
        wait_until(gone, || !site.exists(gone));
    }
    assert!(lab.try_get(&shop, "deploy/shop").is_none());
    for left in ["pvc/kept", "cm/spared", &format!("crd/widgets.child.{group}")] {
        assert!(site.exists(left), "{left}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_handover_or_handoff_may_only_be_forgotten() {
    let site = Site::new("hand");
    let Site { lab, repo, namespace } = &site;
    let handed = site.release("web", "lifecycle { ignore_changes = all }");
    repo.write("apps/web.yaml", &site.chart_app("web").to_string());
    site.code(&handed).terraform("init");
    let plan_only = ". --plan infra/plan.json";
    assert_eq!(site.headlines(&site.plan("").check(LIVE), RULE), [""; 0], "the first install");
    site.terraform("apply saved");
    lab.create_app(&site.chart_app("web")).sync();

    let broken = |verb| {
        [format!(
            "error: the plan {verb} helm_release.web, which was handed over to Application NS-web"
        )]
    };
    let ran = site.plan("-replace helm_release.web").check(plan_only);
    assert_eq!(site.headlines(&ran, RULE), broken("replaces"));

    // OpenTofu forgets what a bare `removed` block covers, and Terraform destroys it.
    site.code("removed {\n  from = helm_release.web\n}\n");
    let ran = site.plan("").check(plan_only);
    assert_eq!(
        site.headlines(&ran, RULE),
        [
            "error: the plan destroys helm_release.web, which deletes 2 objects that Application NS-web owns"
        ]
    );
    let entry = format!(
        "[[handoff]]\nsubject = 'helm_release.web'\nto = 'argocd:{namespace}-web'\nroot = 'infra'\nexpires = '2999-01-01'\n"
    );
    repo.write("tenure.toml", &entry);
    let under_way = "note: helm_release.web is being handed off to argocd:NS-web, until 2999-01-01";
    let ran = site.check(plan_only);
    assert_eq!(
        site.headlines(&ran, "handoff-under-way"),
        ["error: the plan destroys helm_release.web, which its handoff may only forget", under_way]
    );
    assert_eq!(site.headlines(&ran, RULE), [""; 0]);

    let copy = lab.scratch_dir("tofu");
    let state = std::fs::read_to_string(site.root().join("terraform.tfstate")).unwrap();
    write_files(
        &copy,
        &format!(
            "-- terraform.tfstate --\n{state}\n-- main.tf --\nremoved {{\n  from = helm_release.web\n}}"
        ),
    );
    lab.tofu(&copy, &["init"]);
    lab.tofu(&copy, &["plan", "-out", "saved"]);
    repo.write(
        "infra/plan.json",
        &lab.command("tofu").current_dir(&copy).args(["show", "-json", "saved"]).run(),
    );
    let ran = site.check(plan_only);
    assert_eq!(site.headlines(&ran, "handoff-under-way"), [under_way]);
    assert_eq!(site.headlines(&ran, RULE), [""; 0]);

    let ran = site
        .code(&(removed("helm_release.web") + "resource \"terraform_data\" \"other\" {}\n"))
        .plan("")
        .check(plan_only);
    assert_eq!(
        site.headlines(&ran, "handoff-under-way"),
        ["error: the plan holds 1 change beside the handoff of helm_release.web", under_way]
    );

    repo.write("tenure.toml", "");
    site.kubectl("delete secret -l owner=helm,name=web");
    site.code(&handed).plan("");
    for sources in [plan_only, LIVE] {
        assert_eq!(site.headlines(&site.check(sources), RULE), broken("reinstalls"), "{sources}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_import_or_upgrade_may_lose_nothing() {
    let site = Site::new("import");
    let namespace = &site.namespace;
    for release in ["lossy", "whole"] {
        site.helm("install", release, &["--set", "greeting=top-secret-hello,size=large"]);
    }
    site.lab.apply(namespace, &volume_claim("data", ""));
    site.apply(&site.release("db", "values = [\"storage: true\"]"));
    let import = |to: &str, name: &str| {
        format!("import {{\n  to = {to}\n  id = \"{namespace}/{name}\"\n}}\n")
    };
    let code = [
        site.release("db", "values = [\"storage: false\"]"),
        site.release("lossy", "values = [\"size: large\"]"),
        site.release("whole", "values = [\"size: large\"]\n  set = [{ name = \"greeting\", value = \"top-secret-hello\" }]"),
        format!(
            "resource \"kubernetes_persistent_volume_claim_v1\" \"data\" {{\n  metadata {{\n    name = \"data\"\n    namespace = \"{namespace}\"\n  }}\n  \
             spec {{\n    access_modes = [\"ReadWriteMany\"]\n    resources {{ requests = {{ storage = \"1Gi\" }} }}\n  }}\n}}\n"
        ),
        import("helm_release.lossy", "lossy"),
        import("helm_release.whole", "whole"),
        import("kubernetes_persistent_volume_claim_v1.data", "data"),
    ];
    site.code(&code.concat()).terraform("init");
    let before_planning = site.check(". --live");
    assert_eq!(site.headlines(&before_planning, "untracked-release"), [""; 0]);
    let ran = site.plan("").check(LIVE);
    assert_eq!(
        site.headlines(&ran, RULE),
        [
            "error: the plan imports helm_release.lossy without 1 value that the release runs with",
            "error: the plan imports kubernetes_persistent_volume_claim_v1.data and then replaces it",
            "error: the plan upgrades helm_release.db, which deletes the data of PersistentVolumeClaim NS/db",
        ]
    );
    for rule in ["plan-reverts-owner", "untracked-release", "adoption-refused"] {
        assert_eq!(site.headlines(&ran, rule), [""; 0], "{rule}");
    }
    assert!(!ran.says("missing: greeting").stdout.contains("top-secret-hello"));

    site.terraform("apply -auto-approve -target helm_release.lossy -target helm_release.db");
    assert_eq!(site.lab.get(namespace, "cm/lossy")["data"]["greeting"], "hello");
    wait_until("the upgrade to delete the claim", || !site.exists("pvc/db"));
}

#[test]
#[ignore = "needs the lab"]
fn a_declared_handover_is_neither_upgraded_nor_destroyed() {
    let site = Site::new("handed");
    site.repo.write("apps/web.yaml", &site.chart_app("web").to_string());
    site.apply(&site.release("web", "lifecycle { ignore_changes = all }"));
    let judged = |flags: &str| {
        site.headlines(&site.plan(flags).check(". --plan infra/plan.json"), "destructive-plan")
    };
    let headline = |verb: &str| {
        [format!(
            "error: the plan {verb} helm_release.web, which was handed over to Application NS-web"
        )]
    };
    assert_eq!(judged(""), [""; 0]);
    assert_eq!(judged("-destroy"), headline("destroys"));
    assert_eq!(judged("-replace helm_release.web"), headline("replaces"));

    // Under `ignore_changes = all` only the provider plans an update, so this one is made by hand.
    let path = site.plan("").root().join("plan.json");
    let plan = std::fs::read_to_string(path).expect("no plan");
    site.repo.write("infra/plan.json", &plan.replace("[\"no-op\"]", "[\"update\"]"));
    let upgrade = site.check(". --plan infra/plan.json");
    assert_eq!(site.headlines(&upgrade, "destructive-plan"), headline("upgrades"));
}

#[test]
#[ignore = "needs the lab"]
fn a_rename_without_a_moved_block_is_one_finding() {
    let site = Site::new("renamed");
    let resource = |name: &str| {
        format!(
            "resource \"kubernetes_config_map_v1\" \"{name}\" {{\n metadata {{\n name = \"web\"\n namespace = \"{}\"\n }}\n}}\n",
            site.namespace
        )
    };
    site.apply(&resource("old"));
    let advice =
        "add a moved block from kubernetes_config_map_v1.old to kubernetes_config_map_v1.new";
    let from_state = site.code(&resource("new")).check(".").says(advice);
    assert_eq!(from_state.findings("double-ownership").len(), 1);

    let from_plan = site.plan("").check(". --plan infra/plan.json").says(advice);
    assert_eq!(from_plan.findings("destructive-plan").len(), 1);
    assert_eq!(from_plan.headlines("double-ownership"), [""; 0]);
}
