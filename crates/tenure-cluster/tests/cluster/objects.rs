use anyhow::ensure;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;
use tenure_cluster::Selection;
use tenure_lab::{Lab, Options, application, wait_until};
use tenure_model::live::{LiveCluster, LiveObject};
use tenure_model::secret::LAST_APPLIED;
use tenure_model::{ObjectId, System};

use crate::{connect, read_all, read_only};

const WORKLOADS: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: db, image: db}]}}
  volumeClaimTemplates:
    - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
";

const BROKEN_APIS: &str = "
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.dead.example.com}
spec: {group: dead.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1,
       insecureSkipTLSVerify: true, service: {namespace: default, name: missing}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
    - {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}
";

fn strays(live: &LiveCluster) -> Vec<String> {
    let strays = live.objects.iter().filter(|object| object.native_owner().is_none());
    strays.map(|object| object.id.to_string()).collect()
}

#[test]
#[ignore = "needs the lab"]
fn a_fresh_cluster_has_no_strays_and_broken_apis_are_blind_spots() {
    let lab = Lab::start(Options::without_argocd());
    lab.apply("default", WORKLOADS);
    wait_until("the controllers have made their objects", || {
        let made = ["pod/db-0", "endpoints/web", "configmap/kube-root-ca.crt"];
        made.iter().all(|object| lab.try_get("default", object).is_some())
    });
    let live = read_all(&connect(lab.kubeconfig()));
    let applied = [
        "Service default/web",
        "Deployment default/web",
        "StatefulSet default/db",
        "HorizontalPodAutoscaler default/web",
    ];
    assert_eq!(strays(&live), applied);
    assert!(live.objects.len() > 200 && live.objects.iter().all(|o| o.id.kind != "Event"));
    assert_eq!(live.blind_spots, []);
    assert_eq!(live.uid.unwrap(), lab.get("", "namespace/kube-system")["metadata"]["uid"]);

    lab.apply("", BROKEN_APIS);
    lab.kubectl(&["wait", "--for=condition=Established", "crd/widgets.example.com"]);
    let widget =
        json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "a"}});
    lab.api().create("/apis/example.com/v1/widgets", &widget).unwrap();
    let webhook = json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"], "clientConfig": {"url": format!("{}/none", lab.server())},
    }}}});
    lab.kubectl(&["patch", "crd/widgets.example.com", "--type=merge", "-p", &webhook.to_string()]);
    wait_until("both APIs are blind spots, and the rest is read", || {
        let live = read_all(&connect(lab.kubeconfig()));
        let spots: Vec<_> = live.blind_spots.iter().map(|spot| spot.what.as_str()).collect();
        spots == ["API dead.example.com/v1", "widgets.example.com"]
            && live.blind_spots[1].why.contains("conversion webhook")
            && live.objects.len() > 200
    });
}

#[test]
#[ignore = "needs the lab"]
fn planted_secrets_do_not_get_past_the_reader() {
    let lab = Lab::shared();
    let namespace = lab.namespace("planted");
    let secret = json!({"apiVersion": "v1", "kind": "Secret",
        "metadata": {"name": "prod", "labels": {"argocd.argoproj.io/secret-type": "cluster"}},
        "stringData": {"name": "prod", "server": "https://prod.example.com", "config": "hunter2"}});
    lab.apply(&namespace, &secret.to_string());
    let (cluster, id) =
        (connect(lab.kubeconfig()), ObjectId::new("", "Secret", &namespace, "prod"));
    assert!(cluster.get_raw(&id).unwrap().unwrap().to_string().contains("hunter2"));

    let all = read_all(&cluster);
    let bodies = Selection { bodies: vec![(String::new(), "Secret".into())], only: None };
    for live in [&all, &cluster.read(&bodies).unwrap(), &read_only(&cluster, &id)] {
        let everything = format!("{live:?}");
        assert!(
            !everything.contains("hunter2") && !everything.contains(&STANDARD.encode("hunter2"))
        );
        let body = live.object(&id).unwrap().body.as_ref().unwrap();
        assert_eq!(body["data"]["server"], STANDARD.encode("https://prod.example.com"));
        assert!(body["metadata"]["annotations"][LAST_APPLIED].is_string());
    }
    assert!(
        all.object(&ObjectId::new("", "ConfigMap", "argocd", "argocd-cm")).unwrap().body.is_some()
    );
}

#[test]
#[ignore = "needs the lab"]
fn a_user_with_one_namespace_gets_that_namespace() {
    let lab = Lab::shared();
    let namespace = lab.namespace("team");
    lab.apply(&namespace, WORKLOADS);
    let bind = ["create", "rolebinding", "view", "--clusterrole=view", "-n", &namespace];
    lab.kubectl(&[&bind[..], &["--group=system:serviceaccounts"]].concat());
    let lists_namespaces =
        json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"]}]);
    let web = ObjectId::new("apps", "Deployment", &namespace, "web");
    for cluster in [
        connect(lab.kubeconfig_with_rules(lists_namespaces)),
        connect(lab.kubeconfig_for(&namespace, "default")).with_namespace(&namespace),
    ] {
        let live = read_all(&cluster);
        assert!(live.object(&web).is_some() && !live.has_read_kind_of(&web));
        let why = |what| &live.blind_spots.iter().find(|spot| spot.what == what).unwrap().why;
        assert_eq!(
            *why("deployments.apps"),
            format!("this user could read them only in {namespace}")
        );
        assert_eq!(why("secrets, and so Helm releases"), "this user may not read them");
        assert!(read_only(&cluster, &web).object(&web).is_some());
    }
}

#[test]
#[ignore = "needs the lab"]
fn one_object_comes_with_its_owners_autoscaler_and_application() {
    let lab = Lab::shared();
    let (namespace, repo) = (lab.namespace("who"), lab.git_repo("who"));
    repo.write("web/all.yaml", WORKLOADS).publish("Add the workloads");
    lab.create_app(&repo.application(&namespace, "web", &namespace)).sync();
    let other = lab.unique_name("other");
    lab.create_app(&application(&other, json!({"repoURL": repo.url(), "path": "none"}), "default"));
    wait_until("the autoscaler has scaled", || {
        lab.get(&namespace, "deploy/web")["spec"]["replicas"] == 2
    });
    let pod = lab.kubectl(&["get", "pods", "-n", &namespace, "-l", "app=web", "-o", "name"]);
    let pod = pod.lines().next().unwrap().trim_start_matches("pod/");

    let live = read_only(&connect(lab.kubeconfig()), &ObjectId::new("", "Pod", &namespace, pod));
    let has = |kind: &str, name: &str| {
        live.objects.iter().any(|o| o.id.kind == kind && o.id.name == name && o.body.is_some())
    };
    assert!(
        has("Pod", pod) && has("HorizontalPodAutoscaler", "web") && has("ConfigMap", "argocd-cm")
    );
    assert!(
        has("Application", &namespace) && !has("Application", &other) && !has("Service", "web")
    );
    let web = live.object(&ObjectId::new("apps", "Deployment", &namespace, "web")).unwrap();
    let paths = |system| {
        let manager = web.managers.iter().find(|manager| manager.system() == system).unwrap();
        Vec::from_iter(manager.paths(web.body.as_ref().unwrap()).iter().map(ToString::to_string))
    };
    assert_eq!(paths(System::Controller), ["/spec/replicas"]);
    assert!(paths(System::ArgoCd).contains(&"/spec/template/spec/containers/0/image".to_owned()));
}

#[test]
#[ignore = "needs the lab"]
fn bodies_come_in_the_versions_asked_for() {
    let lab = Lab::shared();
    let namespace = lab.namespace("bodies");
    lab.apply(&namespace, WORKLOADS);
    let cluster = connect(lab.kubeconfig());
    let id = |group, kind, name: &str| ObjectId::new(group, kind, &namespace, name);
    let autoscaler = id("autoscaling", "HorizontalPodAutoscaler", "web");
    let mut wanted = vec![(autoscaler.clone(), "autoscaling/v1".to_owned())];
    for index in 0..20 {
        let (name, status) = (format!("settings-{index}"), ["new", "superseded"][index % 2]);
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"status": status}});
        let body = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata});
        cluster.writer("test").create(&body).unwrap();
        wanted.push((id("", "ConfigMap", &name), "v1".to_owned()));
    }
    wanted.extend(
        [id("", "ConfigMap", "absent"), id("no.example.com", "A", "a")].map(|id| (id, "v1".into())),
    );
    let bodies = cluster.bodies(&wanted).unwrap();
    assert_eq!((bodies.objects.len(), bodies.unread.len()), (21, 0));
    assert_eq!(
        bodies.objects[&autoscaler].body.as_ref().unwrap()["spec"]["targetCPUUtilizationPercentage"],
        80
    );
}

/// Lists come as protobuf, and single objects as JSON.
#[test]
#[ignore = "needs the lab"]
fn a_listed_object_is_the_same_as_one_that_is_asked_for() {
    let lab = Lab::shared();
    let namespace = lab.namespace("encodings");
    lab.apply(&namespace, WORKLOADS);
    let metadata =
        json!({"name": "going", "finalizers": ["example.com/wait"], "annotations": {"a": "é <\n"}});
    lab.apply(
        &namespace,
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string(),
    );
    lab.kubectl(&["delete", "-n", &namespace, "configmap/going", "--wait=false"]);
    let cluster = connect(lab.kubeconfig());
    tenure_lab::wait_for("both readings to agree, once nothing changes", || {
        let mut objects = read_all(&cluster).objects;
        objects.retain(|object| object.id.namespace == namespace);
        let has = |test: fn(&LiveObject) -> bool| objects.iter().any(test);
        ensure!(
            has(|it| it.deleting) && has(|it| it.owner_references.iter().any(|o| o.controller))
        );
        ensure!(has(|it| it.managers.iter().any(|manager| manager.subresource == "status")));
        for listed in objects {
            let asked = cluster.get(&listed.id)?.map(|it| LiveObject { body: None, ..it });
            let (listed, asked) = (format!("{:?}", Some(listed)), format!("{asked:?}"));
            ensure!(listed == asked, "{listed}\n{asked}");
        }
        Ok(())
    });
}
