use tenure_lab::{Lab, Options, write_files};

use crate::pieces::{HOSTILE, SECRET};

const CHART: &str = "\
-- chart/Chart.yaml --
{apiVersion: v2, name: web, version: 1.0.0}
-- chart/templates/settings.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {mode: fast}}
-- chart/templates/secret.yaml --
{apiVersion: v1, kind: Secret, metadata: {name: web}, data: {token: b2xk}}";

#[test]
#[ignore = "needs the lab"]
fn both_documents_show_an_edit_as_text_and_hide_a_secret() {
    let lab = Lab::start(Options::without_argocd());
    let dir = lab.scratch_dir("documents");
    write_files(&dir, CHART);
    lab.helm(&["install", "web", &dir.join("chart").to_string_lossy()]);
    for (kind, patch) in [
        ("configmap", serde_json::json!({"data": {"mode": HOSTILE}})),
        ("secret", serde_json::json!({"stringData": {"token": SECRET}})),
    ] {
        lab.kubectl(&["patch", kind, "web", "--patch", &patch.to_string()]);
    }

    let comment = lab.tenure(&dir, "drift -o markdown").exits(1).says("**2 differences");
    let comment = comment.says("```text\nhidden[manual-edit]").says("differs (hidden)");
    let page = lab.tenure(&dir, "drift -o html").exits(1).says("<code>manual-edit</code>");
    let page = page.says("<code>&quot;fast&quot;</code>").says("&lt;img src=x");
    let page = page.says("<span class=\"badge warning\">2 differences</span>");
    assert!(!page.stdout.contains("<img") && !page.stdout.contains("kube-root-ca"));
    assert!(!page.stdout.contains(SECRET) && !comment.stdout.contains(SECRET));
    lab.tenure(&dir, "drift -o html --watch").exits(2).says("--watch writes text or JSON");
}
