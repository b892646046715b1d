//! What a handoff refuses, before it has changed anything.

use serde_json::{Value, json};
use tenure_lab::{Lab, Options, Project, Run};

use crate::site::{Apply, GO, Site, release};

#[test]
fn a_request_that_makes_no_sense_needs_no_cluster_to_say_so() {
    let project = Project::new("");
    for (arguments, message) in [
        ("web --to argocd", "the subject is a Terraform address"),
        ("release/web --to flux", "--to takes argocd"),
        ("release/web --to argocd:../Web", "not a name that an Application can have"),
        ("helm_release.web --to terraform", "Terraform's already"),
        ("app/web --to argocd", "name another Application"),
        ("release/web --only cm/web --to argocd", "--only narrows"),
    ] {
        project.tenure(&format!("handoff {arguments}")).exits(2).says(message);
    }
}

#[test]
#[ignore = "needs the lab"]
fn an_application_that_would_change_something() {
    let site = Site::new("differs");
    site.helm("install web charts/web --set login=hunter22");
    let (uids, app) =
        (site.uids(), site.lab.create_app(&site.manifest("NS", "charts/web", Apply::ServerSide)));
    let command = "release/web -n NS --to argocd:NS --apply --yes";
    let with = |mut values: Value, release: &str| {
        values["login"] = values.get("login").cloned().unwrap_or(json!("hunter22"));
        app.patch(json!({"spec": {"source": {"helm": {"releaseName": release, "values": values.to_string()}}}}));
    };
    for (values, release, reason) in [
        (json!({"image": "web:2"}), "web", "image: it would change, which restarts its pods"),
        (json!({"selector": "other"}), "web", "an immutable field would change"),
        (json!({"login": "another"}), "web", "Secret/web:/data/hash: it would change"),
        (
            json!({}),
            "copy",
            "left:Deployment/web: the new owner does not render it; are the release name",
        ),
        (json!({"replicas": 3}), "web", "Deployment/web:/spec/replicas: 1 would become 3"),
    ] {
        with(values, release);
        assert!(!site.handoff(command).exits(1).says(reason).stderr.contains("hunter22"));
    }
    with(json!({"selector": "other"}), "web");
    site.handoff(&format!("{command} --accept Deployment/web")).exits(1).says("no flag lets");

    with(json!({}), "web");
    site.remove_extra_from(crate::site::TEMPLATE);
    site.handoff(command)
        .exits(1)
        .says("ConfigMap/web:/data/extra: only the old owner declares it");
    assert_eq!((site.tracker("cm/web"), site.uids()), (String::new(), uids));

    // A sync of a revision that does not exist keeps being retried.
    let stuck = json!({"sync": {"revision": "absent"}, "retry": {"limit": -1, "backoff": {"duration": "1h"}}});
    app.patch(json!({"operation": stuck}))
        .wait_until("to retry", |app| app["status"]["operationState"]["retryCount"] == 1);
    site.handoff(command).exits(1).says("has an operation in flight");
    app.patch(json!({"status": {"operationState": {"phase": "Terminating"}}}));
    app.wait_until("to be idle", |app| app["operation"].is_null());

    with(json!({"replicas": 2}), "web");
    let accepted = "--accept ConfigMap/web:/data/extra --accept Deployment/web:/spec/replicas";
    site.handoff(&format!("{command} {accepted}"))
        .exits(0)
        .says("Accepted: Deployment/web:/spec/replicas");
    assert_eq!(site.get("deploy/web")["spec"]["replicas"], 2);
}

#[test]
#[ignore = "needs the lab"]
fn a_release_that_is_secret_unstable_or_stuck() {
    let site = Site::new("unfit");
    let refused = |release: &str| {
        site.handoff(&format!("release/{release} -n NS --to argocd:NS {GO}")).exits(1)
    };
    site.helm("install hashed charts/web --set login=hunter22,replicas=2");
    let ran =
        refused("hashed").says("login in the values of release hashed decides what a Secret holds");
    assert!(!ran.stderr.contains("hunter22") && !ran.stderr.contains("replicas"));

    site.helm("install random charts/web --set generated=true");
    refused("random").says("Secret/generated:/data/key: two renders differ");

    let upgrade =
        ["upgrade", "random", "charts/web", "--set", "selector=immutable", "-n", &site.ns];
    site.lab.command("helm").current_dir(site.repo.dir()).args(upgrade).try_run().unwrap_err();
    refused("random").says("its newest revision is failed");
    assert!(!site.assert_committed().has_app("NS"));
}

#[test]
#[ignore = "needs the lab"]
fn terraform_code_from_which_the_release_cannot_simply_go() {
    let site = Site::new("code");
    let module = release("").replace("= \"web\"", "= var.name").replace("path.module", "path.root");
    let call = |name: &str| {
        format!("module \"{name}\" {{\n  source = \"./team\"\n  name   = \"{name}\"\n}}\n")
    };
    let secret = release("set_sensitive = [{ name = \"note\", value = \"hunter22\" }]")
        .replace("\"web\"", "\"secret\"");
    let code = format!("{}{secret}{}{}", release(""), call("a"), call("b"));
    site.write(&format!("-- infra/team/main.tf --\nvariable \"name\" {{}}\nresource \"terraform_data\" \"x\" {{}}\n{module}"));
    site.provision("terraform", &code);
    let refused = |subject: &str| site.handoff(&format!("{subject} --to argocd:NS {GO}")).exits(1);

    refused("module.a.helm_release.web").says("also makes module.b.helm_release.web");
    assert!(
        !refused("helm_release.secret").says("sensitive values (note)").stderr.contains("hunter22")
    );
    refused("release/web -n NS").says("tenure handoff helm_release.web --to argocd");
    refused("deploy/web -n NS").says("belongs to helm_release.web");

    site.write("-- infra/more.tf --\noutput \"state\" { value = helm_release.web.status }")
        .publish();
    refused("helm_release.web").says("helm_release.web.status (infra/more.tf:1)");
    site.write("-- infra/more.tf --\nresource \"terraform_data\" \"new\" {}");
    site.replace("infra/team/main.tf", "\"x\"", "\"y\"").publish();
    refused("helm_release.web")
        .says("plan:terraform_data.new: the plan would also create it")
        .says("would destroy module.a.terraform_data.x");
    site.lab.kubectl(&["delete", "secret", "-l", "owner=helm,name=web", "-n", &site.ns]);
    refused("helm_release.web").says("no record of release");
    assert!(!site.assert_committed().has_app("NS"));
}

#[test]
#[ignore = "needs the lab"]
fn another_cluster_with_the_same_names() {
    let site = Site::new("twin");
    site.provision("terraform", &release(""));
    let twin = Lab::start(Options::without_argocd());
    twin.kubectl(&["create", "namespace", &site.ns]);
    twin.command("helm")
        .current_dir(site.repo.dir())
        .args(["install", "web", "charts/web", "-n", &site.ns])
        .run();
    let command = "helm_release.web --to argocd:NS --apply --yes";
    let elsewhere = format!("{command} --kubeconfig {}", twin.kubeconfig().display());

    site.handoff(&elsewhere).exits(1).says("may describe another cluster");
    site.handoff(command).exits(1).says("have to be merged");
    site.publish().handoff(&elsewhere).exits(1).says("began on another cluster");
}
