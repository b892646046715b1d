//! Pages about Terraform's code.

use serde_json::json;

use crate::page::*;

fn root(code: &str) -> String {
    text("infra/main.tf", code)
}

fn argocd_app() -> String {
    let spec = json!({"source": {"chart": "argo-cd"}, "destination": {"namespace": "argocd"}});
    file("app.yaml", &[chart_app("argocd", spec)])
}

#[test]
fn boundary_violation() {
    let page = Page::of("boundary-violation");
    let contract =
        text("tenure.toml", page.before.text()) + &web(json!({}), &[deployment(json!({}))]);
    page.holds(&(root(&page.before.0[1]) + &contract), &(root(page.after.text()) + &contract));
}

#[test]
fn double_ownership() {
    let chart = text("charts/web/Chart.yaml", "{apiVersion: v2, name: web, version: 1.0.0}")
        + &file("charts/web/templates/all.yaml", &[deployment(json!({}))])
        + &file("app.yaml", &[app("web", json!({"source": {"path": "charts/web"}}))]);
    Page::of("double-ownership").holds_in(|it| root(it.text()) + &chart);
}

#[test]
fn irsa_mismatch() {
    let policy = json!({"Statement": [{
        "Effect": "Allow", "Action": "sts:AssumeRoleWithWebIdentity",
        "Principal": {"Federated": "arn:aws:iam::111122223333:oidc-provider/oidc.example.com"},
        "Condition": {"StringEquals": {"oidc.example.com:sub": "system:serviceaccount:shop:worker"}},
    }]});
    let role = format!(
        "provider \"aws\" {{}}\nresource \"aws_iam_role\" \"worker\" {{\n  name = \"worker\"\n  assume_role_policy = jsonencode({policy})\n}}"
    );
    Page::of("irsa-mismatch")
        .holds_in(|it| root(&role) + &web(json!({}), &[object("v1", "", "", it.yaml())]));
}

#[test]
fn missing_lock_file() {
    let content = |path: &str| {
        if path.ends_with(".tf") {
            format!("provider \"helm\" {{}}\n{RELEASE}")
        } else {
            "# Locked.".into()
        }
    };
    Page::of("missing-lock-file")
        .holds_in(|it| it.text().lines().map(|path| text(path, &content(path))).collect());
}

#[test]
fn plan_time_manifest() {
    let page = Page::of("plan-time-manifest");
    let application = file("infra/root-application.yaml", &[app("root", json!({}))]);
    let (argocd, _) = page.before.text().split_once("\n\n").unwrap();
    page.holds(
        &(root(page.before.text()) + &application),
        &root(&format!("{argocd}\n{}", page.after.text())),
    );
}

#[test]
fn self_management() {
    Page::of("self-management").holds_in(|it| root(it.text()) + &argocd_app());
}

#[test]
fn terraform_budget() {
    let budget = text("tenure.toml", "[contract]\nterraform-budget = 2");
    Page::of("terraform-budget").holds_in(|it| root(it.text()) + &budget + &plain_app());
}

fn plain_app() -> String {
    web(json!({}), &[deployment(json!({}))])
}

#[test]
fn unsafe_state() {
    Page::of("unsafe-state")
        .holds_in(|it| root(&format!("terraform {{\n{}}}\n{RELEASE}", it.text())));
}
