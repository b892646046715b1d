//! The controller's way into an Argo CD that asks for a login, set up as the manual says.

use std::path::PathBuf;

use serde_json::json;
use tenure_lab::{Lab, Run, wait_for, write_file};

use crate::service::Service;
use crate::stage::{Controller, Stage};

const MANUAL: &str = include_str!("../../../../docs/controller.md");
const SETTINGS: &str = "/api/v1/namespaces/argocd/configmaps";
pub(crate) const BAD_TOKEN: &str = "planted";

pub(crate) struct Access {
    pub(crate) server: String,
    pub(crate) certificate: PathBuf,
    pub(crate) token: String,
}

impl Access {
    pub(crate) fn grant(lab: &Lab) -> Self {
        let account = MANUAL.lines().find(|line| line.starts_with("accounts."));
        let (key, value) = account.and_then(|line| line.split_once(": ")).expect("no account");
        set(lab, "argocd-cm", key, value);
        let policy = Vec::from_iter(MANUAL.lines().filter(|line| line.starts_with("p, ")));
        set(lab, "argocd-rbac-cm", "policy.csv", &policy.join("\n"));
        let server = lab.start_guarded_argocd();
        let generate = ["account", "generate-token", "--account", "tenure"];
        let token = wait_for("a token", || lab.command("argocd").args(generate).try_run());
        let template = r#"go-template={{index .data "tls.crt" | base64decode}}"#;
        let pem = lab.kubectl(&["get", "secret", "argocd-secret", "-n", "argocd", "-o", template]);
        let certificate = lab.scratch_dir("argocd").join("ca.crt");
        write_file(&certificate, &pem);
        Self { server, certificate, token }
    }
}

fn set(lab: &Lab, map: &str, key: &str, value: &str) {
    let patch = json!({"data": {key: value}});
    lab.api().merge_patch(&format!("{SETTINGS}/{map}"), &patch).expect("refused");
}

pub(crate) fn a_token_that_may_not_get_the_application_arms_nothing(stage: &Stage) {
    let (lab, service) = (stage.lab, Service::new(stage, "denied"));
    let denial = format!("p, tenure, applications, get, default/{}, deny", service.name);
    set(lab, "argocd-rbac-cm", "policy.denial.csv", &denial);
    lab.create_app(&service.application());
    let why = service.add_gate(json!({})).await_condition("Armed", "NoArgoCdAccess");
    assert!(why.ends_with("grant it `applications, get` in argocd-rbac-cm"), "{why}");
    set(lab, "argocd-rbac-cm", "policy.denial.csv", "");
    service.await_armed();
}

/// The leader has [`BAD_TOKEN`].
pub(crate) fn a_bad_token_arms_nothing(service: &Service<'_>, leader: &Controller) {
    service.edit_gate(json!({"action": "Revert"}));
    let why = service.await_condition("Armed", "NoArgoCdAccess");
    assert!(why.contains("does not accept the login") && why.contains("tokenSecret"), "{why}");
    let log = std::fs::read_to_string(&leader.log).expect("no log");
    assert!(!(why + &log).contains(BAD_TOKEN), "{log}");
}
