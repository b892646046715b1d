//! Each test has a real Argo CD show the fault, and checks that tenure names it.

use serde_json::{Value, json};
use tenure_lab::{GitRepo, Lab, Options, Run, application, tools, wait_until, write_files};

use crate::pieces::*;

/// A repository and a namespace, whose name the test's Applications start with.
struct Scene<'l> {
    lab: &'l Lab,
    repo: GitRepo,
    name: String,
}

impl<'l> Scene<'l> {
    fn new(prefix: &str) -> Self {
        Self::on(Lab::shared(), prefix)
    }

    fn on(lab: &'l Lab, prefix: &str) -> Self {
        Self { lab, repo: lab.git_repo(prefix), name: lab.namespace(prefix) }
    }

    /// Writes objects to a directory, and gives an Application for it.
    fn app(&self, directory: &str, objects: &[Value]) -> Value {
        self.repo.write(&format!("{directory}/all.yaml"), &documents(objects));
        self.repo.application(&format!("{}-{directory}", self.name), directory, &self.name)
    }

    /// The headlines of a rule about this scene, with `X` for its name.
    fn finds(&self, sources: &str, rule: &str) -> Vec<String> {
        let ran = self.lab.tenure(self.repo.dir(), &format!("check {sources} -o json"));
        let own = ran.headlines(rule).into_iter().filter(|it| it.contains(&self.name));
        let mut headlines: Vec<String> = own.map(|it| it.replace(&self.name, "X")).collect();
        headlines.sort();
        headlines
    }

    /// Writes a chart of these objects, and gives its directory.
    fn chart(&self, name: &str, objects: &[Value]) -> String {
        let dir = self.lab.scratch_dir("chart");
        let about = format!("-- Chart.yaml --\napiVersion: v2\nname: {name}\nversion: 1.0.0");
        write_files(&dir, &format!("{about}\n-- templates/all.yaml --\n{}", documents(objects)));
        dir.display().to_string()
    }

    fn fails(&self, app: &Value, reason: &str) {
        let state = self.lab.create_app(app).try_sync(json!({}));
        assert!(state["phase"] != "Succeeded" && state.to_string().contains(reason), "{state:#}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn the_size_limit_is_where_argo_cd_meets_it() {
    let scene = Scene::new("size");
    // Each `<` takes six bytes in the annotation.
    let sized = |name, count| [config_map(name).at("/data/text", "<".repeat(count))];
    let (under, over) =
        (scene.app("under", &sized("a", 43_500)), scene.app("over", &sized("b", 43_700)));
    scene.repo.publish("Add the objects");
    scene.lab.create_app(&under).sync();
    scene.fails(&over, "Too long");
    assert_eq!(
        scene.finds(". --live", "oversized-apply"),
        ["error: Application X-over cannot apply ConfigMap X/b client-side"]
    );
    assert_eq!(
        scene.finds("--live", "oversized-apply"),
        ["error: Application X-over cannot apply an object client-side"]
    );
    scene
        .lab
        .app(&format!("{}-over", scene.name))
        .patch(json!({}).option("ServerSideApply=true"))
        .sync();
    assert_eq!(scene.finds(". --live", "oversized-apply"), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn the_syncs_that_empty_a_secret_are_those_reported() {
    let secret = || object("v1", "Secret", "argocd-secret");
    let null = || secret().at("/data", Value::Null);
    let cases = [
        (secret(), "Replace=true", true),
        (null(), "Validate=true", true),
        (null(), "ServerSideApply=true", false),
        (secret(), "Validate=true", false),
    ];
    for (secret, option, is_emptied) in cases {
        let scene = Scene::new("wipe");
        let app = scene.app("argo", &[secret]).option(option);
        scene.repo.write("app.yaml", &app.to_string()).publish("Add the Secret");
        let running = object("v1", "Secret", "argocd-secret")
            .at("/stringData", json!({"server.secretkey": "k"}));
        scene
            .lab
            .command("kubectl")
            .args(["create", "-n", &scene.name, "-f", "-"])
            .input(&running.to_string())
            .run();
        scene.lab.create_app(&app).sync();
        let data = scene.lab.get(&scene.name, "secret/argocd-secret")["data"].take();
        assert_eq!(data.is_null(), is_emptied, "{option}");
        assert_eq!(scene.finds(".", "self-management").len(), usize::from(is_emptied), "{option}");
    }
}

#[test]
#[ignore = "needs the lab"]
fn a_stray_mark_gets_a_releases_object_pruned() {
    let scene = Scene::new("stray");
    let Scene { lab, name, .. } = &scene;
    let app = scene.app("web", &[config_map("own"), config_map("dropped")]);
    scene.repo.publish("Add the objects");
    let app = lab.create_app(&app);
    app.sync();
    scene.app("web", &[config_map("own")]);
    scene.repo.publish("Drop one on purpose");

    let marked = |object: &str, app: &str| {
        let id = format!("{name}-{app}:/ConfigMap:{name}/{object}");
        config_map(object)
            .annotated("argocd.argoproj.io/tracking-id", &id)
            .at("/metadata/labels", json!({"app.kubernetes.io/instance": format!("{name}-{app}")}))
    };
    let chart = scene.chart("c", &[marked("held", "web"), marked("left", "gone")]);
    lab.helm(&["install", "r", &chart, "-n", name]);
    lab.apply(name, &marked("exported", "web").to_string());
    wait_until("the Application to list three objects for pruning", || {
        app.refresh().get()["status"]["resources"].to_string().matches("requiresPruning").count()
            == 3
    });
    let expected = [
        "note: the mark of a former Application X-gone is still on ConfigMap X/left",
        "warning: Application X-web would prune ConfigMap X/exported, which it never deployed",
        "warning: Application X-web would prune ConfigMap X/held, which Helm release X/r owns",
    ];
    // A label that names no Application is usually a chart's own, so it gets no note.
    let from = usize::from(tools::is_argocd_2());
    assert_eq!(scene.finds("--live", "tracking-collision"), expected[from..]);
    // Annotations that Argo CD did not write say nothing of how it tracks.
    let advice = lab.tenure(scene.repo.dir(), "check --live -o json").stdout;
    assert_eq!(advice.contains("or stop setting the label"), tools::is_argocd_2());
    app.try_sync(json!({"prune": true}));
    assert_eq!(lab.try_get(name, "configmap/held"), None);
}

#[test]
#[ignore = "needs the lab"]
fn an_application_can_be_synced_without_tracking_anything() {
    let scene = Scene::new("untracked");
    let labelled =
        config_map("web").at("/metadata/labels", json!({"app.kubernetes.io/instance": "web"}));
    scene.lab.apply(&scene.name, &labelled.to_string());
    let app = scene.app("web", &[labelled]);
    scene.repo.publish("Add the object");
    let app = scene.lab.create_app(&app);
    // Under label tracking the missing mark is a difference like any other.
    let (status, expected): (_, &[&str]) = match tools::is_argocd_2() {
        true => ("OutOfSync", &[]),
        false => {
            ("Synced", &["warning: Application X-web is Synced, but has not adopted 1 object"])
        }
    };
    app.wait_until("to be compared", |app| app["status"]["sync"]["status"] == status);
    assert_eq!(scene.finds("--live", "tracking-collision"), expected);
    app.sync();
    assert_eq!(scene.finds("--live", "tracking-collision"), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn argo_cd_refuses_what_is_reported_of_projects() {
    let scene = Scene::new("project");
    let name = &scene.name;
    scene.lab.apply("argocd", &project(name, &[name]).to_string());
    let within =
        |directory, object| scene.app(directory, &[object]).at("/spec/project", name.as_str());
    let allowed = within("allowed", config_map("a"));
    let kind = within("kind", object("v1", "Namespace", name));
    let outside = within("outside", config_map("b").at("/metadata/namespace", "default"));
    let nowhere = within("nowhere", config_map("d")).at("/spec/destination/namespace", "");
    let lost = within("lost", config_map("c")).at("/spec/project", "nowhere");
    scene.repo.publish("Add the objects");
    scene.lab.create_app(&allowed).sync();
    scene.fails(&kind, "not permitted");
    scene.fails(&outside, "not permitted");
    scene.lab.create_app(&nowhere).wait_until("to be refused its destination", |app| {
        app["status"]["conditions"].to_string().contains("InvalidSpecError")
    });
    scene.lab.create_app(&lost).wait_until("to miss its project", |app| {
        app["status"]["conditions"].to_string().contains("does not exist")
    });
    assert_eq!(
        scene.finds(". --live", "project-violation"),
        [
            "error: nothing defines project nowhere, which Application X-lost uses",
            "error: project X does not allow a destination with no namespace on https://kubernetes.default.svc for Application X-nowhere",
            "error: project X does not allow kind Namespace for Application X-kind",
            "error: project X does not allow objects in namespace default for Application X-outside",
        ]
    );
}

#[test]
#[ignore = "needs the lab"]
fn waves_are_mended_within_an_application_but_not_across_two() {
    let scene = Scene::new("waves");
    let group = |part: &str| format!("{part}.{}.example.com", scene.name);
    let widget = |part| object(&format!("{}/v1", group(part)), "Widget", "w");
    let alone = scene.app("alone", &[widget("a"), crd(&group("a")).wave(1)]);
    let child = scene.app("child", &[crd(&group("b"))]);
    let parent = scene.app("parent", &[child, widget("b").wave(1)]);
    scene.repo.write("parent.yaml", &parent.to_string()).publish("Add the objects");
    scene.lab.create_app(&alone).sync();
    scene.fails(&parent, "Widget");
    assert_eq!(scene.lab.try_get("argocd", &format!("application/{}-child", scene.name)), None);
    assert_eq!(
        scene.finds(". --live", "wave-order"),
        ["error: Application X-parent syncs Widget X/w before its CRD exists"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_release_of_argo_cd_that_an_application_takes_under_another_name() {
    let scene = Scene::new("self");
    let Scene { lab, name, .. } = &scene;
    // A stand-in for the chart: the lab's own Argo CD must not be touched.
    let chart = scene.chart("argo-cd", &[config_map("argocd-cm")]);
    lab.publish_chart(&chart);
    lab.helm(&["install", "argocd", &chart, "-n", name]);
    let source =
        json!({"repoURL": lab.charts_url(), "chart": "argo-cd", "targetRevision": "1.0.0"});
    let app = lab.create_app(&application(name, source, name));
    app.refresh();
    assert_eq!(
        scene.finds("--live", "self-management"),
        ["error: Application X deploys Argo CD as release X, but it was installed as argocd"]
    );
    app.patch(json!({}).at("/spec/source/helm/releaseName", "argocd")).refresh();
    assert_eq!(
        scene.finds("--live", "self-management"),
        ["error: Argo CD manages its own chart, which Helm release X/argocd still owns"]
    );
    assert_eq!(scene.finds("--live", "double-ownership"), QUIET);
}

#[test]
#[ignore = "needs the lab"]
fn a_secret_that_is_no_longer_rendered_would_be_pruned() {
    let scene = Scene::new("prune");
    let app = scene.app("argo", &[config_map("a"), object("v1", "Secret", "argocd-secret")]);
    scene.repo.publish("Add the Secret");
    let app = scene.lab.create_app(&app);
    app.sync();
    scene.app("argo", &[config_map("a")]);
    scene.repo.publish("Drop the Secret");
    app.refresh();
    assert_eq!(
        scene.finds("--live", "self-management"),
        ["warning: Application X-argo would prune Secret X/argocd-secret"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_parent_keeps_the_last_of_a_name_and_waits_for_no_child() {
    let scene = Scene::new("twice");
    let (lost, kept) =
        (scene.app("lost", &[config_map("a")]), scene.app("kept", &[config_map("b")]));
    let lost = lost.at("/metadata/name", kept["metadata"]["name"].clone());
    let later = scene.app("later", &[config_map("c")]).wave(1);
    let parent = scene.app("parent", &[lost, kept, later]);
    scene.repo.write("parent.yaml", &parent.to_string()).publish("Add the Applications");
    scene.lab.create_app(&parent).sync();

    // The parent's sync has ended, though its first wave was never synced.
    let kept = scene.lab.app(&format!("{}-kept", scene.name)).get();
    assert_eq!(kept["spec"]["source"]["path"], "kept");
    assert_eq!(scene.lab.try_get(&scene.name, "configmap/b"), None);
    assert_eq!(
        scene.finds(". --live", "duplicate-application"),
        ["error: Application X-parent renders Application argocd/X-kept twice"]
    );
    assert_eq!(
        scene.finds(". --live", "waves-dont-wait"),
        ["warning: the waves of Application X-parent do not wait for its children"]
    );
}

#[test]
#[ignore = "needs the lab"]
fn label_tracking_relabels_and_takes_what_bears_the_label() {
    let lab = Lab::start(
        Options::default().argocd_setting("application.resourceTrackingMethod", "label"),
    );
    let scene = Scene::on(&lab, "label");
    let labels = |value: &str| json!({"app.kubernetes.io/instance": value});
    let role = |name| object("rbac.authorization.k8s.io/v1", "ClusterRole", name);
    let selectors = json!([{"matchLabels": labels("mon")}]);
    let roles = [
        role("part").at("/metadata/labels", labels("mon")),
        role("whole").at("/aggregationRule/clusterRoleSelectors", selectors),
    ];
    let app = scene.app("mon", &roles);
    scene.repo.publish("Add the roles");
    let name = format!("{}-mon", scene.name);
    lab.apply(&scene.name, &config_map("copy").at("/metadata/labels", labels(&name)).to_string());
    let app = lab.create_app(&app);
    app.sync();
    assert_eq!(lab.get("default", "clusterrole/part")["metadata"]["labels"], labels(&name));
    wait_until("the copy to be listed", || {
        app.refresh().get().to_string().contains("requiresPruning")
    });
    assert_eq!(
        lab.tenure(scene.repo.dir(), "check . --live -o json").headlines("tracking-collision"),
        [
            "error: label tracking hides ClusterRole part from ClusterRole whole".to_owned(),
            format!(
                "warning: Application {name} would prune ConfigMap {}/copy, which it never deployed",
                scene.name
            ),
        ]
    );
}
