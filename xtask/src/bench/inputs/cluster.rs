//! A lab filled with services, written straight to the API server under their usual field managers.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::process::Command;

use anyhow::Result;
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};
use serde_json::{Value, json};
use tenure_lab::{Api, Component, Lab, Options, wait_for};

use super::service::{DECLARED_OBJECTS, Service, kind, text};
use super::{in_dir, owners};

/// This service is a Helm release in every shape.
pub(crate) const HELM_SERVICE: usize = 0;
const CUSTOM_OBJECTS: usize = 3;
const REPLICA_SETS: usize = 3;
const PODS: usize = 3;
const CONCURRENT_REQUESTS: usize = 8;
const CONTROLLER_MANAGER: &str = "kube-controller-manager";

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// Each comes to 20 objects, and to more with a history.
    services: usize,
    /// The services that are not Helm releases are Applications.
    services_per_release: usize,
    revisions: usize,
    custom_kinds: usize,
    /// In the schema of each custom kind.
    described_fields: usize,
    /// Keys added to each ConfigMap and custom object.
    bulk: usize,
}

impl Shape {
    pub(crate) fn services(services: usize) -> Self {
        let (services_per_release, revisions, custom_kinds) = (4, 1, 20);
        Self {
            services,
            services_per_release,
            revisions,
            custom_kinds,
            described_fields: 0,
            bulk: 0,
        }
    }

    /// Four objects of each service are over 100 KB.
    pub(crate) fn big_objects(services: usize) -> Self {
        Self { bulk: 2_000, ..Self::services(services) }
    }

    pub(crate) fn custom_kinds(custom_kinds: usize) -> Self {
        Self { custom_kinds, described_fields: 200, ..Self::services(custom_kinds) }
    }

    pub(crate) fn histories(releases: usize) -> Self {
        Self { services_per_release: 1, revisions: 50, ..Self::services(releases) }
    }

    pub(crate) fn custom_groups(self) -> impl Iterator<Item = String> {
        (0..self.custom_kinds).map(move |index| self.custom_group(index))
    }

    fn custom_group(self, index: usize) -> String {
        format!("operator{}.example.com", index % self.custom_kinds)
    }
}

pub(crate) struct Cluster {
    pub(crate) lab: Lab,
    pub(crate) objects: usize,
    /// Those of them that a release or an Application holds.
    pub(crate) declared_objects: usize,
}

impl Cluster {
    pub(crate) fn start(shape: Shape) -> Result<Self> {
        eprintln!("Filling a cluster with {} services", shape.services);
        let lab = Lab::start(Options::default());
        // Nothing may reconcile these objects, or compete for the processor while a command is timed.
        for component in [
            Component::ControllerManager,
            Component::ApplicationController,
            Component::ApplicationSetController,
            Component::ArgoServer,
            Component::RepoServer,
        ] {
            lab.stop(component);
        }
        let api = lab.api();
        let services: Vec<_> = (0..shape.services).map(Service::new).collect();
        for namespace in services.iter().map(|service| &service.namespace).collect::<BTreeSet<_>>()
        {
            api.create("/api/v1/namespaces", &json!({"metadata": {"name": namespace}}))?;
        }
        shape.custom_groups().try_for_each(|group| define_custom_kind(api, &group, shape))?;
        for group in shape.custom_groups() {
            wait_for("a CRD to be served", || api.get(&format!("/apis/{group}/v1/widgets")));
        }
        let objects = request_pool()?.install(|| {
            services.par_iter().map(|service| deploy(api, service, shape)).sum::<Result<usize>>()
        })?;
        wait_for("every Pod to run", || {
            let pending = api.get("/api/v1/pods?limit=1&fieldSelector=status.phase%3DPending")?;
            anyhow::ensure!(pending["items"].get(0).is_none(), "some are pending");
            Ok(())
        });
        Ok(Self {
            lab,
            objects,
            declared_objects: services.len() * (DECLARED_OBJECTS + CUSTOM_OBJECTS),
        })
    }

    /// A command that is pointed at this cluster and runs in an empty directory.
    pub(crate) fn command(&self, program: impl AsRef<OsStr>, arguments: &str) -> Command {
        in_dir(self.lab.command(program), &self.lab.scratch_dir("empty"), arguments)
    }
}

pub(crate) fn request_pool() -> Result<ThreadPool> {
    Ok(ThreadPoolBuilder::new().num_threads(CONCURRENT_REQUESTS).build()?)
}

pub(crate) fn api_root(api_version: &str) -> String {
    format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" })
}

fn define_custom_kind(api: &Api, group: &str, shape: Shape) -> Result<()> {
    let field = json!({"type": "string", "description": "What this option does, at some length. ".repeat(6)});
    let fields: Value =
        (0..shape.described_fields).map(|n| (format!("option{n}"), field.clone())).collect();
    let schema = json!({"openAPIV3Schema": {
        "type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": fields,
    }});
    let crd = json!({"metadata": {"name": format!("widgets.{group}")}, "spec": {
        "group": group, "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).map(drop)
}

/// Creates everything of one service, and says how many objects that was.
fn deploy(api: &Api, service: &Service, shape: Shape) -> Result<usize> {
    let mut declared = service.declared().to_vec();
    declared.extend((0..CUSTOM_OBJECTS).map(|n| {
        let spec = json!({"selector": service.selector(), "endpoints": [{"port": "http", "interval": "30s"}]});
        let api_version = format!("{}/v1", shape.custom_group(service.index + n));
        service.object(&api_version, "Widget", &service.name, json!({"spec": spec}))
    }));
    for object in &mut declared {
        let map = match kind(object) {
            "ConfigMap" => &mut object["data"],
            "Widget" => &mut object["spec"],
            _ => continue,
        };
        for n in 0..shape.bulk {
            map[format!("rule-{n}")] =
                format!("allow {}-{n}.internal.example.com:8443", service.name).into();
        }
    }
    let (records, manager) = match service.index % shape.services_per_release {
        HELM_SERVICE => (owners::helm_release(service, &mut declared, shape.revisions)?, "helm"),
        _ => (vec![owners::application(service, &mut declared)], "argocd-controller"),
    };
    records.iter().try_for_each(|record| create(api, record, manager).map(drop))?;
    let created =
        declared.iter().map(|object| create(api, object, manager)).collect::<Result<Vec<_>>>()?;
    roll_out(api, service, &created[0])?;
    Ok(records.len() + declared.len() + REPLICA_SETS + PODS)
}

/// What the controller manager would do for a Deployment.
fn roll_out(api: &Api, service: &Service, deployment: &Value) -> Result<()> {
    let child = |parent: &Value, api_version, child_kind, suffix: usize, spec: &Value| {
        let name = text(parent, "/metadata/name");
        let mut object = service.object(
            api_version,
            child_kind,
            &format!("{name}-{suffix}"),
            json!({"spec": spec}),
        );
        object["metadata"]["ownerReferences"] = json!([{
            "apiVersion": parent["apiVersion"], "kind": kind(parent), "name": name, "uid": parent["metadata"]["uid"],
            "controller": true,
        }]);
        create(api, &object, CONTROLLER_MANAGER)
    };
    for version in 1..=REPLICA_SETS {
        let (pods, template) =
            (if version == REPLICA_SETS { PODS } else { 0 }, service.pod(version));
        let spec = json!({"replicas": pods, "selector": service.selector(), "template": template});
        let replica_set = child(deployment, "apps/v1", "ReplicaSet", version, &spec)?;
        for pod in 0..pods {
            child(&replica_set, "v1", "Pod", pod, &template["spec"])?;
        }
    }
    let status = json!({"status": {
        "observedGeneration": 1, "replicas": PODS,
        "readyReplicas": PODS, "availableReplicas": PODS, "updatedReplicas": PODS,
        "conditions": [{"type": "Available", "status": "True", "reason": "MinimumReplicasAvailable"}],
    }});
    let path = format!(
        "{}/{}/status?fieldManager={CONTROLLER_MANAGER}",
        collection(deployment),
        service.name
    );
    api.merge_patch(&path, &status).map(drop)
}

fn create(api: &Api, object: &Value, manager: &str) -> Result<Value> {
    api.create(&format!("{}?fieldManager={manager}", collection(object)), object)
}

fn collection(object: &Value) -> String {
    let plural = match kind(object) {
        "Ingress" => "ingresses".to_owned(),
        "NetworkPolicy" => "networkpolicies".to_owned(),
        regular => format!("{}s", regular.to_lowercase()),
    };
    format!(
        "{}/namespaces/{}/{plural}",
        api_root(text(object, "/apiVersion")),
        text(object, "/metadata/namespace")
    )
}
