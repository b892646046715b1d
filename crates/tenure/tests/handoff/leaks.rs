//! Secrets that a handoff would have to write into Git. [`Site::handoff`] searches each run for them.

use tenure_lab::Run;

use crate::site::{GO, PLAIN, PROVIDERS, Site, release};

#[test]
#[ignore = "needs the lab"]
fn a_credential_among_values_or_fields_stops_the_handoff() {
    let site = Site::new("credential");
    site.provision("terraform", PROVIDERS);
    for value in [
        "url=postgres://app:planted-1@db:5432/shop",
        "env.DB_PASS=planted-2",
        "args[0]=--password=planted-3",
    ] {
        site.helm(&format!("upgrade --install web charts/web --reset-values --set {value}"));
        for owner in ["argocd:NS", "terraform:infra"] {
            site.handoff(&format!("release/web -n NS --to {owner} {GO}")).exits(1).says("into Git");
        }
    }
    let fields =
        ["args: [--password=planted-4]", "env: [{name: CACHE, value: 'redis://:planted-5@cache'}]"];
    for (name, field) in ["a", "b"].into_iter().zip(fields) {
        let objects = PLAIN.replace("web", name).replace("image:", &format!("{field}, image:"));
        let command = format!("deploy/{name} -n NS --to argocd:NS {GO}");
        site.create("kubectl-create", &objects).handoff(&command).exits(1).says("into Git");
    }
    site.assert_committed();

    site.helm(
        "upgrade web charts/web --reset-values --set env.LOG_LEVEL=debug,existingSecret=db-auth",
    );
    site.handoff("release/web -n NS --to argocd:NS")
        .exits(0)
        .says("LOG_LEVEL: debug")
        .says("+ kind: Application");
}

#[test]
#[ignore = "needs the lab"]
fn what_state_marks_sensitive_stays_out_even_when_terraform_is_not_run() {
    let site = Site::new("marked");
    let values = "values = [yamlencode({ note = base64encode(\"a:${var.note}\") })]";
    site.write(&format!(
        "-- infra/main.tf --\nvariable \"note\" {{ sensitive = true }}\n{}",
        release(values)
    ));
    site.publish().terraform("terraform", "init");
    let mut apply = site.lab.command("terraform");
    apply.current_dir(site.repo.dir().join("infra")).env("TF_VAR_note", "planted-variable");
    apply.args(["apply", "-auto-approve"]).run();
    let ran = site
        .handoff(&format!("helm_release.web --to argocd:NS --state infra/terraform.tfstate {GO}"));
    ran.exits(1).says("into Git");
    site.assert_committed();
}
