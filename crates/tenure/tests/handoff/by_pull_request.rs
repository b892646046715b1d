//! Every kind of handoff the ordinary way: merged by somebody else, and stopped after every step.

use crate::site::{Apply, PLAIN, PROVIDERS, Site, release};

fn site(prefix: &str) -> Site {
    let site = Site::new(prefix);
    site.sibling(Apply::ServerSide);
    site
}

fn assert_taken_by_argo_cd(site: &Site, app: &str) {
    site.app("NS-root").refresh();
    site.app(app)
        .wait_until("to prune", |it| it["spec"]["syncPolicy"]["automated"]["prune"] == true);
    let uids = site.uids();
    assert_eq!((site.prune(app).tracker("deploy/web"), site.uids()), (app.into(), uids));
}

fn assert_taken_by_terraform(site: &Site) {
    assert!(!site.has_app("NS") && site.tracker("deploy/web").is_empty());
    assert!(site.terraform("terraform", "state list").contains('.'));
    site.terraform("terraform", "plan -detailed-exitcode");
}

#[test]
#[ignore = "needs the lab"]
fn one_instance_of_a_for_each() {
    let block =
        release("for_each = toset([\"web\", \"stays\"])").replace("= \"web\"", "= each.key");
    for module in ["", "module.m."] {
        let site = site("instance");
        let call = "module \"m\" { source = \"../m\" }";
        if !module.is_empty() {
            site.write(&format!("-- m/main.tf --\n{block}"));
        }
        site.with_root(&["NS-other"])
            .provision("terraform", if module.is_empty() { &block } else { call });
        site.handoff_by_pull_request(&format!("{module}helm_release.web[\"web\"] --to argocd:NS"));
        assert_eq!(
            site.terraform("terraform", "state list").trim(),
            format!("{module}helm_release.web[\"stays\"]")
        );
        assert_taken_by_argo_cd(&site, "NS");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_module_of_manifests() {
    let site = site("module");
    let (map, deployment) = PLAIN.split_once("---\n").unwrap();
    let manifest = |name, text: &str| {
        let text = text.replace("  name: web", "  name: web\n  namespace: NS");
        format!(
            "resource \"kubernetes_manifest\" \"{name}\" {{\n  manifest = yamldecode(<<YAML\n{text}YAML\n  )\n}}\n"
        )
    };
    site.write(&format!("-- m/main.tf --\n{}{}", manifest("a", map), manifest("b", deployment)));
    site.with_root(&["NS-other"]).provision("terraform", "module \"m\" { source = \"../m\" }");
    site.handoff_by_pull_request("module.m --to argocd:NS");
    assert_eq!(site.terraform("terraform", "state list").trim(), "");
    assert_taken_by_argo_cd(&site, "NS");
}

#[test]
#[ignore = "needs the lab"]
fn a_release_and_plain_objects() {
    let site = site("hand");
    site.with_root(&["NS-other"]).helm("install web charts/web");
    site.handoff_by_pull_request("release/web -n NS --to argocd:NS");
    assert_taken_by_argo_cd(&site, "NS");
    site.assert_helm_cannot_uninstall("web");

    site.create("kubectl-create", &PLAIN.replace("web", "plain"));
    site.handoff_by_pull_request("cm/plain deploy/plain -n NS --to argocd:NS-plain");
    assert_eq!(site.tracker("deploy/plain"), "NS-plain");
}

#[test]
#[ignore = "needs the lab"]
fn a_release_to_terraform() {
    let site = Site::new("import");
    site.provision("terraform", PROVIDERS).helm("install web charts/web --set replicas=2");
    site.handoff_by_pull_request("release/web -n NS --to terraform:infra");
    assert_taken_by_terraform(&site);
}

#[test]
#[ignore = "needs the lab"]
fn an_application_to_terraform() {
    for path in ["charts/web", "plain"] {
        let site = site("leave");
        site.write(&format!("-- plain/all.yaml --\n{PLAIN}")).provision("terraform", PROVIDERS);
        site.child("NS", path, Apply::ServerSide).with_root(&["NS", "NS-other"]);
        site.handoff_by_pull_request("app/NS --to terraform:infra");
        assert_taken_by_terraform(&site);
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_application_is_renamed_and_then_split() {
    let site = site("split");
    site.write(&format!("-- plain/all.yaml --\n{PLAIN}"));
    site.child("NS", "plain", Apply::ClientSide).with_root(&["NS", "NS-other"]);
    site.handoff_by_pull_request("app/NS --to argocd:NS-new");
    assert_taken_by_argo_cd(&site, "NS-new");
    site.handoff_by_pull_request("app/NS-new --only deploy/web --to argocd:NS-part");
    assert_taken_by_argo_cd(site.prune("NS-new"), "NS-part");
}
