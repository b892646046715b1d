//! `controller-owned-field`.

use crate::pieces::*;

const OWNED: &str = "controller-owned-field";

#[test]
fn a_declared_ca_bundle_fights_its_injector() {
    assert_eq!(
        found(OWNED, &(app(&[]) + WEBHOOK)),
        [
            "warning: Application web sets webhooks[0].clientConfig.caBundle of ValidatingWebhookConfiguration policy, which cert-manager's CA injector writes"
        ]
    );
    let left_out = WEBHOOK.replace("caBundle: Cg==", "");
    let own = WEBHOOK.replace("cert-manager.io", "example.com").replace("Cg==", "Y2VydA==");
    for quiet in [left_out, own] {
        assert_eq!(found(OWNED, &(app(&[]) + &quiet)), QUIET);
    }
}

#[test]
fn an_aggregated_role_must_not_list_rules() {
    let role = |extra| {
        let head =
            "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: all}";
        found(OWNED, &format!("{}-- web/role.yaml --\n{head}\n{extra}", app(&[]))).len()
    };
    assert_eq!(role("aggregationRule: {}\nrules: [{verbs: [get]}]"), 1);
    assert_eq!(role("aggregationRule: {}"), 0);
    assert_eq!(role("rules: [{verbs: [get]}]"), 0);
}

#[test]
fn the_argocd_provider_removes_what_image_updater_writes() {
    let warnings = |annotation: &str, extra: &str| {
        let code = format!(
            r#"-- main.tf --
            resource "argocd_application" "web" {{
              metadata {{
                name = "web"
                annotations = {{
                  "argocd-image-updater.argoproj.io/image-list" = "web=example.com/web"
                  {annotation}
                }}
              }}
              spec {{
                source {{ repo_url = "https://git.example.com/web.git" }}
              }}
              {extra}
            }}"#
        );
        found(OWNED, &code)
    };
    assert_eq!(
        warnings("", ""),
        [
            "warning: argocd_application.web removes the image that Argo CD Image Updater writes into Application argocd/web"
        ]
    );
    assert_eq!(
        warnings(r#""argocd-image-updater.argoproj.io/write-back-method" = "git""#, ""),
        QUIET
    );
    assert_eq!(warnings("", &lifecycle("spec[0].source[0].helm")), QUIET);
}

#[test]
fn aks_extends_the_selectors_of_webhooks() {
    let warnings = |cluster: &str, annotations: &str| {
        let files = format!(
            "-- main.tf --\nresource \"{cluster}\" \"it\" {{}}\n\
             resource \"kubernetes_namespace_v1\" \"it\" {{\n metadata {{ name = \"argocd\" }}\n}}\n\
             -- web/hook.yaml --\napiVersion: admissionregistration.k8s.io/v1\n\
             kind: ValidatingWebhookConfiguration\nmetadata: {{name: hook, annotations: {{{annotations}}}}}\n\
             webhooks: [{{name: a, namespaceSelector: {{matchExpressions: [{{key: skip, operator: DoesNotExist}}]}}}}]\n"
        );
        found(OWNED, &(files + &app(&[])))
    };
    assert_eq!(
        warnings("azurerm_kubernetes_cluster", ""),
        [
            "warning: Application web sets the namespaceSelector of ValidatingWebhookConfiguration hook, which AKS's admissions enforcer extends"
        ]
    );
    assert_eq!(
        warnings("azurerm_kubernetes_cluster", "admissions.enforcer/disabled: 'true'"),
        QUIET
    );
    assert_eq!(warnings("aws_eks_cluster", ""), QUIET);
}
