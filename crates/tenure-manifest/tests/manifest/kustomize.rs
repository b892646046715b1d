use std::sync::atomic::Ordering;

use serde_json::{Value, json};
use tenure_manifest::yaml;
use tenure_model::helm::Rendering;

use crate::fixture::{Repo, chart, config_map, named, names, only_gap, place};

const DEPLOYMENT: &str = "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: a, image: 'nginx:1'}
      - {name: b, image: 'registry.example:5000/b:1'}
      - {name: c, image: c}
";

fn build(repo: &Repo, overrides: &Value, options: &str) -> Rendering {
    let renderer = repo.renderer(&tenure_lab::tools::bin_dir());
    renderer.kustomize(&repo.root, overrides, options, "prod", &repo.sandbox())
}

fn overlay() -> Repo {
    let top = "namePrefix: old-
bases: [base]
images: [{name: nginx, newName: mirror/nginx, newTag: '2'}]
replicas: [{name: web, count: 2}]
patchesStrategicMerge: [patch.yaml]
transformers: [label.yaml]
configMapGenerator: [{name: made, files: [data/a.txt, b=data/a.txt], envs: [data/env]}]
";
    Repo::with(&[
        ("kustomization.yaml", top),
        ("patch.yaml", &config_map("settings", "patched")),
        (
            "label.yaml",
            "apiVersion: builtin\nkind: LabelTransformer\nmetadata: {name: l}\nlabels: {l: m}\nfieldSpecs: [{path: metadata/labels, create: true}]\n",
        ),
        ("data/a.txt", "text"),
        ("data/env", "K=v\n"),
        ("base/kustomization.yml", "resources: [all.yaml]\n"),
        ("base/all.yaml", &format!("{}---\n{DEPLOYMENT}", config_map("settings", "x"))),
        (
            "extra/kustomization.yaml",
            "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nresources: [cm.yaml]\n",
        ),
        ("extra/cm.yaml", &config_map("extra", "x")),
    ])
}

#[test]
#[ignore = "needs the lab"]
fn overrides_give_what_kustomize_edit_gives() {
    let cases = [
        (json!(null), vec![]),
        (
            json!({"namePrefix": "a-", "nameSuffix": "-z", "namespace": "ns", "replicas": [{"name": "web", "count": "5"}],
                "images": ["nginx=*:3", "registry.example:5000/b:2", "c=d:1@sha256:abc"],
                "commonLabels": {"team": "x"}, "commonAnnotations": {"note": "y"},
                "components": ["extra", "absent"], "ignoreMissingComponents": true}),
            vec![
                "set nameprefix -- a-",
                "set namesuffix -- -z",
                "set namespace ns",
                "set replicas web=5",
                "set image nginx=*:3 registry.example:5000/b:2 c=d:1@sha256:abc",
                "add label team:x",
                "add annotation note:y",
                "add component extra",
            ],
        ),
        (
            json!({"images": ["nginx:4", "c@sha256:abc"], "commonLabels": {"team": "x"}, "labelWithoutSelector": true, "labelIncludeTemplates": true}),
            vec![
                "set image nginx:4 c@sha256:abc",
                "add label --without-selector --include-templates team:x",
            ],
        ),
    ];
    for (overrides, edits) in cases {
        let repo = overlay();
        let ours = build(&repo, &overrides, "");
        assert_eq!(ours.blind_spots, []);
        let web = ours.manifests.iter().find(|it| it.id.kind == "Deployment").unwrap();
        assert_eq!(place(&repo, web), "base/all.yaml:11");
        let made = ours.manifests.iter().find(|it| it.id.name.contains("made")).unwrap();
        assert_eq!(place(&repo, made), "kustomization.yaml:1");
        for edit in edits {
            repo.run("kustomize", &format!("edit {edit}").split(' ').collect::<Vec<_>>());
        }
        let theirs = yaml::documents(&repo.run("kustomize", &["build"])).unwrap();
        let ours: Vec<_> = ours.manifests.iter().map(|it| &*it.body).collect();
        assert_eq!(ours, theirs.iter().map(|it| &it.value).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs the lab"]
fn no_field_reaches_the_network_without_fetch() {
    let mut repo = Repo::with(&[
        ("own.yaml", &config_map("own", "x")),
        ("../served/x.yaml", &config_map("far", "x")),
    ]);
    let (address, requests) = repo.serve("../served");
    for field in [
        "bases: [URL]",
        "Components: [URL]",
        "crds: [URL]",
        "configurations: [URL]",
        "openapi: {path: URL}",
        "patches: [{PATH: URL}]",
        "patchesStrategicMerge: [URL]",
        "replacements: [{path: URL}]",
        "patchesJson6902: [{path: URL, target: {name: own}}]",
        "secretGenerator: [{name: s, fileſ: [k=URL]}]",
        "configMapGenerator: [{name: s, envs: [URL]}]",
        "generators: [URL]",
        "validators: [URL]",
        "transformers: [\"{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: URL}\"]",
        "helmCharts: [{name: c, valuesFile: URL}]",
    ] {
        let field = field.replace("URL", &format!("http://{address}/x.yaml"));
        repo.write("kustomization.yaml", &format!("resources: [own.yaml]\n{field}\n"));
        let rendering = build(&repo, &Value::Null, "");
        assert!(rendering.blind_spots.iter().any(|it| it.help == "pass --fetch"), "{field}");
        assert_eq!(requests.load(Ordering::SeqCst), 0, "{field}");
    }
    repo.fetch = true;
    repo.write("kustomization.yaml", &format!("resources: [http://{address}/x.yaml]\n"));
    assert_eq!(names(&build(&repo, &Value::Null, "").manifests), ["far"]);
}

#[test]
#[ignore = "needs the lab"]
fn the_rest_builds_when_a_base_is_not_at_hand() {
    let top = "resources: [own.yaml, 'https://git.example/o/r//base']\npatches: [{path: patch.yaml}]\n\
               configMapGenerator: [{name: merged, behavior: merge, literals: [a=b]}]\n";
    let far = ["far", "merged", "unpatched"].map(|name| config_map(name, "x")).join("---\n");
    let mut repo = Repo::with(&[
        ("kustomization.yaml", top),
        ("own.yaml", &config_map("own", "x")),
        ("patch.yaml", &config_map("far", "patched")),
        ("../other/base/kustomization.yaml", "resources: [all.yaml]"),
        ("../other/base/all.yaml", &far),
    ]);
    let partial = build(&repo, &Value::Null, "");
    assert_eq!(
        (names(&partial.manifests), partial.blind_spots.len()),
        (vec!["far", "merged", "own"], 1)
    );
    assert_eq!(named(&partial, "far").body["data"]["key"], "patched");

    let scaled = json!({"replicas": [{"name": "absent", "count": 1}]});
    assert_eq!(build(&repo, &scaled, "").manifests.len(), 3);
    let unpatched = build(&repo, &json!({"patches": [{"path": "../other/base/all.yaml"}]}), "");
    assert_eq!((unpatched.manifests.len(), unpatched.conditional.len()), (0, 3));

    repo.mapped.push(("https://git.example/o/r".into(), repo.root.join("../other")));
    assert_eq!(
        names(&build(&repo, &Value::Null, "").manifests),
        ["far", "merged", "own", "unpatched"]
    );
    repo.write("kustomization.yaml", "resources: [own.yaml, ../other/base]");
    let outside = build(&repo, &Value::Null, "--load-restrictor LoadRestrictionsNone");
    assert!(
        names(&outside.manifests) == ["own"] && only_gap(&outside).contains("outside the paths")
    );
}

#[test]
#[ignore = "needs the lab"]
fn charts_are_inflated_and_plugins_are_not_run() {
    let charts =
        "namePrefix: p-\nhelmCharts: [{name: c, releaseName: r, valuesInline: {v: inline}}]\n";
    let repo = Repo::with(&[
        ("kustomization.yaml", charts),
        ("charts/c/Chart.yaml", &chart("c", "1.0.0")),
        ("charts/c/templates/t.yaml", &config_map("{{ .Release.Name }}", "{{ .Values.v }}")),
        ("plugin.yaml", "apiVersion: example.com/v1\nkind: Rename\nmetadata: {name: x}\n"),
    ]);
    let rendering = build(&repo, &Value::Null, "--enable-helm");
    assert_eq!(named(&rendering, "p-r").body["data"]["key"], "inline");
    assert_eq!(place(&repo, named(&rendering, "p-r")), "charts/c/templates/t.yaml:4");

    repo.write("kustomization.yaml", &format!("{charts}transformers: [plugin.yaml]\n"));
    let rendering =
        build(&repo, &Value::Null, "--enable-helm --enable-alpha-plugins --enable-exec");
    assert_eq!(only_gap(&rendering), "plugins are never run");
    assert_eq!((rendering.manifests.len(), rendering.conditional.len()), (0, 1));
}

#[test]
fn a_cycle_and_a_missing_file_are_named() {
    let repo = Repo::with(&[("a/kustomization.yaml", "resources: [..]")]);
    for (resource, why) in
        [("a", "it includes itself"), ("absent.yaml", "absent.yaml: it does not exist")]
    {
        repo.write("kustomization.yaml", &format!("resources: [{resource}]"));
        assert!(only_gap(&build(&repo, &Value::Null, "")).ends_with(why));
    }
}
