//! Handoffs that go all the way with secrets in hand. [`Site::handoff`] searches each run for them.

use serde_json::json;

use crate::site::{Apply, GO, Site, release};

const FILES: &str = r#"-- charts/web/templates/secret.yaml --
apiVersion: v1
kind: Secret
metadata: {name: db}
data: {a: {{ b64enc .Values.a | quote }}, b: {{ b64enc .Values.b | quote }}, c: {{ b64enc "planted-template" }}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: links}
data: {db: {{ quote .Values.url }}}
-- infra/terraform.tfvars --
token = "planted-tfvars"
-- infra/variables.tf --
variable "token" { sensitive = true }
resource "terraform_data" "stays" { input = var.token }"#;

const VALUES: &str = r#"values = [yamlencode({ a = "planted-values", url = "postgres://app:planted-url@db" })]
  set_sensitive = [{ name = "b", value = var.token }]"#;

#[test]
#[ignore = "needs the lab"]
fn a_release_full_of_secrets_goes_to_argo_cd_and_back() {
    let site = Site::new("secrets");
    site.repo.git(&["remote", "add", "mirror", "https://bot:planted-remote@git.example.com/a"]);
    site.write(FILES).provision("terraform", &release(VALUES));
    let mut app = site.manifest("NS", "charts/web", Apply::ClientSide);
    let helm = &mut app["spec"]["source"]["helm"];
    helm["valuesObject"] = json!({"a": "planted-other", "url": "postgres://app:planted-too@db"});
    helm["parameters"] = json!([{"name": "b", "value": "planted-tfvars"}]);
    site.lab.create_app(&app).refresh();
    let command = format!("helm_release.web --to argocd {GO}");
    site.handoff(&command).exits(1).says("Secret/db").says("ConfigMap/links");

    let values = json!({"a": "planted-values", "url": "postgres://app:planted-url@db"});
    site.app("NS").patch(json!({"spec": {"source": {"helm": {"valuesObject": values}}}})).refresh();
    // Terraform quotes the line, and only running it would show that this is a secret.
    site.write("-- infra/broken.tf --\nlocals { number = tonumber(\"planted-error\") }").publish();
    let failed =
        site.handoff(&command).exits(2).says("\"Invalid function argument\" at broken.tf:1");
    failed.says("run `terraform -chdir=infra plan -lock=false`");
    site.repo.git(&["rm", "infra/broken.tf"]);
    site.publish().handoff(command.trim_end_matches(GO)).exits(0).says("Nothing was changed");
    site.handoff(&command).exits(0).says("Done");
    assert!(site.searcher.has_backed_up_a_secret());

    let back = format!("app/NS --to terraform {GO}");
    site.handoff(&back).exits(1).says("into Git");
    site.write(&format!("-- infra/main.tf --\n{}", release(VALUES))).publish();
    // tenure renders without a sensitive variable's value, so it cannot vouch for this key.
    site.handoff(&format!("{back} --accept Secret/db:/data/b")).exits(0).says("Done");
    assert!(!site.assert_committed().has_app("NS"));
}
