//! From Terraform and OpenTofu to Argo CD.

use serde_json::json;
use tenure_lab::Run;

use crate::site::{Apply, FINALIZER, GO, Site, TEMPLATE, release};

const TWO_REPLICAS: &str = "values = [yamlencode({ replicas = 2 })]";

fn to_a_new_application(program: &str, apply: Apply, run: impl Fn(&Site, &str)) {
    let site = Site::new(program);
    let output = "output \"place\" {\n  value      = \"${helm_release.web.namespace}/web\"\n  depends_on = [helm_release.web]\n}";
    site.sibling(apply)
        .with_root(&["NS-other"])
        .provision(program, &(release(TWO_REPLICAS) + output));
    let uids = site.uids();

    run(&site, &format!("helm_release.web --to argocd:NS {GO}"));

    let app = site.assert_committed().app("NS").get();
    assert_eq!(app["spec"]["syncPolicy"], site.app("NS-other").get()["spec"]["syncPolicy"]);
    assert_eq!(app["metadata"]["finalizers"], json!([FINALIZER]));
    assert_eq!(
        app["spec"]["source"]["helm"],
        json!({"releaseName": "web", "valuesObject": {"replicas": 2}})
    );
    assert_eq!([site.tracker("cm/web"), site.tracker("deploy/web")], ["NS", "NS"]);
    site.terraform(program, "plan -detailed-exitcode");
    site.terraform(program, "destroy -auto-approve");
    site.assert_helm_cannot_uninstall("web");
    site.assert_removal_works("NS", TEMPLATE, "cm/web");
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn a_release_moves_though_the_process_is_stopped_after_each_step() {
    to_a_new_application("terraform", Apply::ServerSide, |site, command| {
        assert!(site.handoff_step_by_step(command) >= 7);
        // Stopped after its last push, it leaves the parent to find that by itself.
        site.app("NS-root").refresh();
        site.app("NS")
            .wait_until("to get its policy", |app| app["metadata"]["finalizers"].is_array());
    });
}

#[test]
#[ignore = "needs the lab"]
fn a_release_moves_from_opentofu_to_client_side_apply() {
    to_a_new_application("tofu", Apply::ClientSide, |site, command| {
        let shown = site.handoff(command.trim_end_matches(GO)).exits(0);
        shown.says("`tofu plan` forgets helm_release.web").says("Nothing was changed");
        assert!(!site.assert_committed().has_app("NS"));
        site.handoff(command).exits(0).says("2, same UIDs").says("backed up in");
        site.handoff(command).exits(0).says("Terraform has forgotten helm_release.web");
    });
}

/// An Application that says Synced, has never synced, and claims one instance of several.
fn one_instance(program: &str, apply: Apply, files: &str, subject: &str, name: &str) -> Site {
    let site = Site::new(program);
    site.provision(program, files);
    let mut app = site.manifest("NS", "charts/web", apply);
    app["spec"]["source"]["helm"]["releaseName"] = name.into();
    // Argo CD 3 calls objects Synced that it has never marked.
    let status = if tenure_lab::tools::is_argocd_2() { "OutOfSync" } else { "Synced" };
    let app = site.lab.create_app(&app);
    app.wait_until("to be compared", |app| app["status"]["sync"]["status"] == status);
    assert_eq!(site.tracker(&format!("cm/{name}")), "");
    let uids = site.uids();

    site.handoff(&format!("{subject} --to argocd {GO}")).exits(0);

    assert_eq!(site.assert_committed().tracker(&format!("cm/{name}")), "NS");
    assert_eq!(site.terraform(program, "state list").lines().count(), 1);
    site.assert_helm_cannot_uninstall(name);
    site.assert_removal_works("NS", TEMPLATE, &format!("cm/{name}"));
    assert_eq!(site.uids(), uids);
    site
}

#[test]
#[ignore = "needs the lab"]
fn one_key_of_for_each_moves() {
    let code = release("for_each = toset([\"a\", \"b\"])").replace("= \"web\"", "= each.key");
    let site = one_instance("tofu", Apply::ServerSide, &code, "helm_release.web[\"b\"]", "b");
    assert!(site.read("infra/main.tf").contains("toset([\"a\"])"));
}

#[test]
#[ignore = "needs the lab"]
fn the_first_index_of_count_moves_without_shifting_the_second() {
    let code = release("count = 2").replace("= \"web\"", "= \"web${count.index}\"");
    one_instance("terraform", Apply::ClientSide, &code, "helm_release.web[0]", "web0");
}

#[test]
#[ignore = "needs the lab"]
fn a_release_moves_out_of_one_instance_of_a_module() {
    let inner = release("").replace("= \"web\"", "= var.name").replace("path.module", "path.root");
    let files = format!(
        "module \"team\" {{\n  source   = \"./team\"\n  for_each = {{ a = 1, b = 2 }}\n  name     = each.key\n}}\n\
         -- infra/team/main.tf --\nvariable \"name\" {{}}\n{inner}"
    );
    let subject = "module.team[\"a\"].helm_release.web";
    let site = one_instance("terraform", Apply::ServerSide, &files, subject, "a");
    assert!(site.read("infra/team/main.tf").contains("resource"), "the other caller needs it");
}

const MODULE: &str = r#"module "shop" {
  source = "./shop"
}
-- infra/shop/main.tf --
resource "kubernetes_namespace_v1" "spare" {
  metadata { name = "NS-spare" }
}
resource "kubernetes_manifest" "settings" {
  manifest = {
    apiVersion = "v1"
    kind       = "ConfigMap"
    metadata   = { name = "web", namespace = "NS" }
    data       = { kept = "yes", extra = "yes" }
  }
}
resource "kubernetes_deployment_v1" "web" {
  wait_for_rollout = false
  metadata {
    name      = "web"
    namespace = "NS"
  }
  spec {
    selector { match_labels = { app = "web" } }
    template {
      metadata { labels = { app = "web" } }
      spec {
        container {
          name  = "web"
          image = "web:1"
        }
      }
    }
  }
}
resource "terraform_data" "stays" {
  input = kubernetes_namespace_v1.spare.metadata[0].name
}"#;

#[test]
#[ignore = "needs the lab"]
fn a_module_of_typed_resources_and_manifests_moves_at_once() {
    let site = Site::new("module");
    site.sibling(Apply::ServerSide).with_root(&["NS-other"]).provision("terraform", MODULE);
    let (uids, namespace) = (site.uids(), format!("namespace/{}-spare", site.ns));

    site.handoff(&format!("module.shop --to argocd:NS {GO}")).exits(0).says("3 of 3");

    let deployment = site.assert_committed().read("workloads/NS/deployment-web.yaml");
    for field in [
        "automountServiceAccountToken: true",
        "enableServiceLinks: true",
        "shareProcessNamespace: false",
    ] {
        assert!(deployment.contains(field), "{deployment}");
    }
    assert_eq!(site.terraform("terraform", "state list"), "module.shop.terraform_data.stays\n");
    site.terraform("terraform", "destroy -auto-approve");
    site.assert_removal_works("NS", "workloads/NS/configmap-web.yaml", "cm/web");

    std::fs::remove_file(
        site.repo.dir().join(format!("workloads/{0}/namespace-{0}-spare.yaml", site.ns)),
    )
    .unwrap();
    site.publish().app("NS").refresh().try_sync(json!({"prune": true}));
    assert!(site.get(&namespace)["metadata"]["deletionTimestamp"].is_null());
    assert_eq!(site.uids(), uids);
}

#[test]
#[ignore = "needs the lab"]
fn a_whole_module_call_goes_to_an_application_that_has_its_manifests() {
    let site = Site::new("call");
    let (start, end) = (
        MODULE.find("resource \"kubernetes_namespace").unwrap(),
        MODULE.find("resource \"kubernetes_manifest").unwrap(),
    );
    let code = MODULE[..start].to_owned()
        + &MODULE[end..MODULE.find("resource \"terraform_data").unwrap()];
    site.write(&format!("-- web/all.yaml --\n{}", crate::site::PLAIN)).provision("tofu", &code);
    let uids = site.uids();
    let mut app = site.manifest("NS", "web", Apply::ServerSide);
    app["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/client-side-apply-migration-manager": "HashiCorp"});
    site.lab.create_app(&app).refresh();
    let command = format!("module.shop --to argocd {GO}");
    site.handoff(&command).exits(1).says("can restart pods");

    site.app("NS").patch(json!({"metadata": {"annotations": null}})).sync();
    site.handoff(&command).exits(0);

    assert!(
        site.assert_committed()
            .read("infra/main.tf")
            .starts_with("removed {\n  from = module.shop\n")
    );
    site.assert_removal_works("NS", "web/all.yaml", "cm/web");
    assert_eq!(site.uids(), uids);
}

/// The lab has no kubectl provider, so the state is written here and kubectl stands in for it.
#[test]
#[ignore = "needs the lab"]
fn a_kubectl_manifest_moves_by_way_of_an_exported_state() {
    let site = Site::new("kubectl-provider");
    let body = format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: web, namespace: {}}}\ndata: {{kept: 'yes', extra: 'yes'}}\n",
        site.ns
    );
    site.lab.command("kubectl").args(["apply", "--server-side", "-f", "-"]).input(&body).run();
    site.write(&format!("-- infra/main.tf --\nresource \"kubectl_manifest\" \"web\" {{\n  server_side_apply = true\n  yaml_body = {body:?}\n}}")).publish();
    let (uids, state) = (site.uids(), site.repo.dir().join("infra/terraform.tfstate"));
    let export = |resources| {
        std::fs::write(
            &state,
            json!({"version": 4, "serial": 1, "resources": resources}).to_string(),
        )
    };
    let attributes = json!({"yaml_body": body, "server_side_apply": true, "uid": site.get("cm/web")["metadata"]["uid"]});
    let provider = "provider[\"registry.terraform.io/alekc/kubectl\"]";
    export(json!([{"mode": "managed", "type": "kubectl_manifest", "name": "web", "provider": provider, "instances": [{"attributes": attributes}]}])).unwrap();
    let command =
        format!("kubectl_manifest.web --to argocd:NS --state infra/terraform.tfstate {GO}");

    site.handoff(&command).exits(1).says("have your pipeline apply it");
    export(json!([])).unwrap();
    site.handoff(&command).exits(0);

    site.assert_committed().assert_removal_works("NS", "workloads/NS/configmap-web.yaml", "cm/web");
    assert_eq!(site.uids(), uids);
}
