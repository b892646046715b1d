//! `resolve` for Helm releases and Terraform resources.

use tenure_lab::write_files;

use crate::scene::{DEPLOYMENT, Scene};

fn write_chart(scene: &Scene) {
    write_files(scene.repo.dir(), &format!(
        "-- chart/Chart.yaml --\n{{apiVersion: v2, name: web, version: 1.0.0}}
-- chart/templates/web.yaml --\n{}
-- chart/templates/account.yaml --\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: web}}}}",
        DEPLOYMENT.replace("2 # enough", "{{ .Values.size | default 2 }}")
    ));
}

#[test]
#[ignore = "needs the lab"]
fn a_release_is_restored_from_its_manifest_and_upgrades_afterwards() {
    let scene = Scene::new("release");
    write_chart(&scene);
    scene.repo.commit("Add the chart");
    let chart = scene.repo.dir().join("chart").display().to_string();
    scene.lab.helm(&["install", "web", &chart, "-n", &scene.name]);
    scene.kubectl("scale deploy/web --replicas 4");
    scene.kubectl("delete serviceaccount web");

    let restore = "resolve release/web -n APP --restore --apply --yes";
    scene
        .tenure_writing_nothing("resolve release/web -n APP --keep")
        .exits(0)
        .says("in the release's values");
    scene
        .tenure_writing_nothing("resolve release/web -n APP --restore")
        .exits(0)
        .says("spec.replicas: 4 -> 2");
    scene.tenure(restore).exits(0);
    assert_eq!(scene.get("deploy/web")["spec"]["replicas"], 2);
    assert_eq!(
        scene.get("serviceaccount/web")["metadata"]["annotations"]["meta.helm.sh/release-name"],
        "web"
    );
    scene.tenure_writing_nothing(restore).exits(0).says("Nothing to do");
    scene.lab.helm(&["upgrade", "web", &chart, "-n", &scene.name, "--set", "size=1"]);
}

#[test]
#[ignore = "needs the lab"]
fn a_terraform_resource_is_restored_by_a_plan_that_changes_nothing_else() {
    let scene = Scene::new("terraform");
    write_chart(&scene);
    let config_map = |name: &str, level: &str| {
        format!(
            "resource \"kubernetes_config_map_v1\" \"{name}\" {{\n  metadata {{\n    name = \"{name}\"\n    namespace = \"{}\"\n  }}\n  data = {{ level = \"{level}\" }}\n}}\n",
            scene.name
        )
    };
    let (kubeconfig, namespace) = (scene.lab.kubeconfig().display().to_string(), &scene.name);
    write_files(scene.repo.dir(), &format!(
        "-- infra/main.tf --
provider \"kubernetes\" {{ config_path = \"{kubeconfig}\" }}
provider \"helm\" {{ kubernetes = {{ config_path = \"{kubeconfig}\" }} }}
resource \"helm_release\" \"web\" {{\n  name = \"web\"\n  namespace = \"{namespace}\"\n  chart = \"../chart\"\n  wait = false\n}}
{}-- infra/other.tf --\n{}",
        config_map("settings", "info"), config_map("other", "info"),
    ));
    let root = scene.repo.dir().join("infra");
    scene.lab.terraform(&root, &["init"]);
    scene.lab.terraform(&root, &["apply", "-auto-approve"]);
    scene
        .repo
        .write(".gitignore", ".terraform\n*.tfstate*\n")
        .write("infra/other.tf", &config_map("other", "unapplied"))
        .commit("Add the root");
    scene.kubectl(r#"patch configmap settings -p {"data":{"level":"debug"}}"#);
    scene.kubectl("scale deploy/web --replicas 4");
    let level = |name: &str| scene.get(&format!("configmap/{name}"))["data"]["level"].take();

    let resolve = "resolve kubernetes_config_map_v1.settings";
    scene
        .tenure_writing_nothing(&format!("{resolve} --keep --apply --yes"))
        .exits(1)
        .says("infra/main.tf:");
    scene
        .tenure_writing_nothing(&format!("{resolve} --delegate --only cm/settings"))
        .exits(0)
        .says("ignore_changes");
    scene
        .tenure_writing_nothing(&format!("{resolve} --restore"))
        .exits(0)
        .says("The plan changes data.level");
    assert_eq!(level("settings"), "debug");
    scene.tenure(&format!("{resolve} --restore --apply --yes")).exits(0);
    assert_eq!([level("settings"), level("other")], ["info", "info"]);
    scene
        .tenure("resolve helm_release.web --restore --apply --yes")
        .exits(0)
        .says("from the stored manifest");
    assert_eq!(scene.get("deploy/web")["spec"]["replicas"], 2);

    // Another cluster would have the same names, and other UIDs.
    scene.kubectl("delete configmap settings");
    scene.kubectl("create configmap settings --from-literal level=elsewhere");
    scene
        .tenure_writing_nothing(&format!("{resolve} --restore --apply --yes"))
        .exits(1)
        .says("another UID");
}
