//! The real providers against a real cluster.

use std::path::Path;

use serde_json::Value;
use tenure_lab::{Lab, Options, Run};
use tenure_model::terraform::{Action, Declaration, Root};
use tenure_model::{ClusterHint, Json, Manifest};

use crate::{read, resource, write};

const CODE: &str = include_str!("providers.tf");
const CHART: &str = "apiVersion: v2\nname: web\nversion: 1.0.0\n";
/// Set in a second run of this test that has the lab's programs on its `PATH`.
const ROOT_VARIABLE: &str = "TENURE_TEST_ROOT";

#[test]
#[ignore = "needs the lab"]
fn code_state_and_plan_declare_what_the_cluster_holds() {
    if let Some(dir) = std::env::var_os(ROOT_VARIABLE) {
        return read_through_the_program(Path::new(&dir));
    }
    let lab = Lab::start(Options::without_argocd());
    for program in ["terraform", "tofu"] {
        let name = lab.unique_name("shop");
        let dir = lab.scratch_dir("root").canonicalize().unwrap();
        write(&dir, &[("main.tf", &CODE.replace("NAME", &name)), ("chart/Chart.yaml", CHART)]);
        let run = |words: &[&str]| lab.command(program).current_dir(&dir).args(words).run();
        run(&["init"]);
        run(&["apply", "-auto-approve"]);
        run(&["plan", "-out=saved", "-replace=helm_release.web"]);
        let elsewhere = lab.scratch_dir("shown").canonicalize().unwrap();
        write(
            &elsewhere,
            &[("state", &run(&["show", "-json"])), ("plan", &run(&["show", "-json", "saved"]))],
        );

        let (raw, blind_spots) = read(&dir, &[], &[]).unwrap();
        let (shown, _) = read(&elsewhere, &["state"], &["plan"]).unwrap();
        assert_eq!((raw.len(), shown.len(), blind_spots), (1, 1, vec![]));
        for root in [&raw[0], &shown[0]] {
            assert_eq!(root.blind_spots, []);
            assert!(root.sensitive.contains(&"hunter2".to_owned()));
            assert!(!root.sensitive.contains(&"in-a-secret".to_owned()));
            assert_matches_cluster(&lab, root);
        }

        let test = "providers::code_state_and_plan_declare_what_the_cluster_holds";
        let mut again = lab.command(std::env::current_exe().unwrap());
        let output =
            again.env(ROOT_VARIABLE, &dir).args(["--ignored", "--exact", test]).output().unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        assert!(printed.contains("1 passed"), "{printed}");
    }
}

fn read_through_the_program(dir: &Path) {
    let (roots, _) = read(dir, &["."], &["saved"]).unwrap();
    let [root] = &roots[..] else { panic!("{} roots", roots.len()) };
    let web = resource(root, "helm_release.web");
    assert_eq!(web.change.as_ref().unwrap().action, Action::Replace);
    assert!(matches!(web.recorded[..], [Declaration::Release { record: Some((1, Some(_))), .. }]));
    let [declared, recorded] = [&web.declared, &web.recorded].map(|it| crate::release(it));
    assert_eq!(
        (&declared.chart, declared.merged_values()),
        (&recorded.chart, recorded.merged_values())
    );
    assert_eq!(web.cluster, [ClusterHint::Opaque("provider default".into())]);

    write(dir, &[("new/main.tf", "terraform {\n backend \"local\" {}\n}")]);
    assert!(read(dir, &["new"], &[]).unwrap_err().to_string().contains("not initialized"));
}

fn assert_matches_cluster(lab: &Lab, root: &Root) {
    let mut wrong = Vec::new();
    for resource in &root.resources {
        assert_eq!(resource.recorded.len(), 1, "{}", resource.address);
        for declaration in
            [&resource.declared, &resource.recorded, &resource.planned].into_iter().flatten()
        {
            let (Declaration::Object { manifest, manager, .. }
            | Declaration::Fields { manifest, manager, .. }) = declaration
            else {
                continue;
            };
            let live = get(lab, manifest);
            differences(&manifest.body, &live, &resource.address, &mut wrong);
            let managers = live["metadata"]["managedFields"].items();
            if !managers.is_empty() && managers.iter().all(|entry| entry["manager"] != **manager) {
                wrong.push(format!("{}: not written by {manager}", resource.address));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

fn get(lab: &Lab, manifest: &Manifest) -> Value {
    let (id, version) = (&manifest.id, manifest.body["apiVersion"].text());
    let kind = id.kind.to_lowercase();
    let plural = match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None => format!("{kind}{}", if kind.ends_with('s') { "es" } else { "s" }),
    };
    let api = if id.group.is_empty() { "api" } else { "apis" };
    let scope = if id.namespace.is_empty() {
        String::new()
    } else {
        format!("namespaces/{}/", id.namespace)
    };
    lab.api().get(&format!("/{api}/{version}/{scope}{plural}/{}", id.name)).unwrap()
}

/// Lists what is declared and not so in `live`, which may hold more.
fn differences(declared: &Value, live: &Value, at: &str, wrong: &mut Vec<String>) {
    match (declared, live) {
        (Value::Object(map), Value::Object(_)) => {
            map.iter().for_each(|(key, item)| {
                differences(item, &live[key], &format!("{at}.{key}"), wrong)
            });
        }
        (Value::Array(items), Value::Array(_)) => {
            items
                .iter()
                .enumerate()
                .for_each(|(n, item)| differences(item, &live[n], &format!("{at}.{n}"), wrong));
        }
        _ if declared == live => {}
        _ => wrong.push(format!("{at}: {declared} is {live}")),
    }
}
