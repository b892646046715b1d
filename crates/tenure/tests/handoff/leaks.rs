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

#[test]
#[ignore = "needs the lab"]
fn a_generated_word_enters_git_only_if_it_is_there_already_or_accepted() {
    let site = Site::new("random");
    let map = |name, word| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{users: 'app {word}'}}}}"
        )
    };
    site.create("kubectl-create", &map("a", "Ds2xT2mVb9Lw"))
        .create("kubectl-create", &map("b", "Qz7rT2kVb4Lx"));
    let command = format!("cm/a -n NS --to argocd:NS {GO}");
    let ran = site.handoff(&command).exits(1).says("public:configmap-a.yaml: users: app (hidden)");
    assert!(!(ran.stdout + &ran.stderr).contains("Ds2x"));
    site.assert_committed().handoff(&format!("{command} --accept public")).exits(0);

    site.write("-- README.md --\nThe client's id is Qz7rT2kVb4Lx.").publish();
    site.handoff(&format!("cm/b -n NS --to argocd:NS {GO}")).exits(0);
}

#[test]
#[ignore = "needs the lab"]
fn the_key_of_a_feature_that_is_switched_off_stays_out() {
    let site = Site::new("switched");
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: backup}, stringData: {a: '{{ .Values.backup.repo }}'}}";
    site.write(&format!("-- charts/web/templates/backup.yaml --\n{{{{ if .Values.backup.enabled }}}}\n---\n{secret}\n{{{{ end }}}}"));
    site.publish()
        .helm("install web charts/web --set backup.enabled=false,backup.repo=planted-repo");
    site.handoff(&format!("release/web -n NS --to argocd:NS {GO}"))
        .exits(1)
        .says("ends up in a Secret");
    site.assert_committed();
}

#[test]
#[ignore = "needs the lab"]
fn a_value_that_terraform_reads_from_a_secret_is_not_shown() {
    let site = Site::new("source");
    site.create("kubectl-create", "{apiVersion: v1, kind: Secret, metadata: {name: shared}, stringData: {site: planted-site}}");
    let data = "data \"kubernetes_secret_v1\" \"it\" {\n  metadata {\n    name = \"shared\"\n    namespace = \"NS\"\n  }\n}\n";
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {site: '{{ .Values.site }}'}}";
    site.write(&format!("-- charts/web/templates/site.yaml --\n---\n{map}"));
    let values = "values = [yamlencode({ site = data.kubernetes_secret_v1.it.data[\"site\"] })]";
    site.provision("terraform", &format!("{data}{}", release(values)));
    site.lab.kubectl(&["patch", "cm/site", "-n", &site.ns, "-p", r#"{"data":{"site":"x"}}"#]);
    let ran =
        site.lab.tenure(site.repo.dir(), "drift helm_release.web --state infra").says("data.site");
    assert!(!ran.stdout.contains("planted"), "{}", ran.stdout);
}

#[test]
#[ignore = "needs the lab"]
fn a_sensitive_variable_is_followed_through_another_resource() {
    let site = Site::new("through");
    let code = r#"variable "login" {
  sensitive = true
  default   = "shop|planted-half"
}
resource "terraform_data" "it" { input = var.login }
resource "kubernetes_config_map_v1" "it" {
  metadata {
    name      = "it"
    namespace = "NS"
  }
  data = { half = split("|", terraform_data.it.output)[1] }
}
"#;
    site.provision("terraform", &format!("{PROVIDERS}{code}"));
    site.handoff(&format!("kubernetes_config_map_v1.it --to argocd:NS {GO}"))
        .exits(1)
        .says("into Git");
    site.assert_committed();
}
