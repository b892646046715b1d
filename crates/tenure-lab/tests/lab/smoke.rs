use serde_json::json;
use tenure_lab::{Component, Lab, Options, Run, application, wait_until, write_file};

fn deployment(name: &str, image: &str) -> String {
    let labels = json!({"app": name});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": image}]}},
    }})
    .to_string()
}

#[test]
#[ignore = "needs the lab"]
fn the_real_tools_work_together() {
    let options = Options { apps_in_any_namespace: true, ..Options::default() };
    let lab = Lab::start(
        options.argocd_setting("application.resourceTrackingMethod", "annotation+label"),
    );
    let namespace = lab.namespace("smoke");

    // Argo CD deploys from Git, and the Pods become ready.
    let repo = lab.git_repo("smoke");
    repo.write("web/web.yaml", &deployment("web", "web:1")).publish("Add web");
    let app = lab.create_app(&repo.application("web", "web", &namespace));
    app.sync().wait_synced().wait_healthy();
    let web = lab.get(&namespace, "deploy/web");
    assert_eq!(web["status"]["readyReplicas"], 1);
    assert_eq!(web["metadata"]["labels"]["app.kubernetes.io/instance"], "web");
    assert!(web["metadata"]["annotations"]["argocd.argoproj.io/tracking-id"].is_string());
    assert!(lab.argocd(&["app", "list"]).contains("argocd/web"));
    assert!(std::fs::read_to_string(lab.audit_log()).unwrap().contains("/deployments"));

    // Terraform and an Application outside Argo CD's namespace install a published chart.
    let chart = lab.scratch_dir("chart");
    write_file(chart.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}");
    write_file(
        chart.join("templates/deployment.yaml"),
        &deployment("{{ .Release.Name }}", "shop:1"),
    );
    lab.publish_chart(&chart);
    let root = lab.scratch_dir("root");
    let release = json!({"name": "first", "namespace": namespace, "repository": lab.charts_url(), "chart": "shop"});
    write_file(
        root.join("main.tf.json"),
        &json!({"resource": {"helm_release": {"shop": release}}}).to_string(),
    );
    lab.terraform(&root, &["init"]);
    lab.terraform(&root, &["apply", "-auto-approve"]);
    assert_eq!(lab.helm(&["list", "--short", "-n", &namespace]).trim(), "first");
    let source = json!({"repoURL": lab.charts_url(), "chart": "shop", "targetRevision": "1.0.0"});
    let mut second = application("second", source, &namespace);
    second["metadata"]["namespace"] = json!(namespace);
    second["spec"]["syncPolicy"] = json!({"automated": {}});
    lab.create_app(&second).wait_synced();

    let set = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "ApplicationSet", "spec": {
        "generators": [{"list": {"elements": [{"name": "child"}]}}],
        "template": {"metadata": {"name": "{{name}}"}, "spec": repo.application("", "web", "default")["spec"]},
    }, "metadata": {"name": "set"}});
    lab.apply("argocd", &set.to_string());
    assert_eq!(lab.app("child").refresh().get()["status"]["sync"]["status"], "OutOfSync");

    let reader = lab.read_only_kubeconfig();
    let as_reader = |verb| {
        lab.command("kubectl").env("KUBECONFIG", &reader).args([verb, "ns", &namespace]).try_run()
    };
    as_reader("get").unwrap();
    assert!(as_reader("delete").unwrap_err().to_string().contains("Forbidden"));

    // Components come back, the stand-in kubelet with them.
    lab.suspend(Component::ApplicationController);
    let commit = repo.write("web/web.yaml", &deployment("web", "web:2")).publish("Upgrade web");
    lab.resume(Component::ApplicationController);
    assert_eq!(app.sync().get()["status"]["sync"]["revision"], commit);
    lab.restart(Component::ApiServer);
    lab.kubectl(&["run", "bad", "--image=broken", "--restart=Never", "-n", &namespace]);
    wait_until("the broken Pod to fail", || {
        lab.get(&namespace, "pod/bad")["status"]["phase"] == "Failed"
    });
}
