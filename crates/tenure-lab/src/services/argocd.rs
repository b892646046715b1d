//! Argo CD: its CRDs, its settings, Redis and its four servers, which are all the `argocd` program.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};

use super::{Component, Servers, random_secret};
use crate::api::Api;
use crate::ports::Port;
use crate::wait::wait_for;

/// The namespace that the lab's Argo CD is installed in.
pub const ARGOCD_NAMESPACE: &str = "argocd";
pub(crate) const API: &str = "/apis/argoproj.io/v1alpha1";
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) fn start(servers: &Servers, api: &Api) -> Result<()> {
    install_crds(api)?;
    install_settings(servers, api)?;
    servers.start(&[Component::Redis, Component::RepoServer])?;
    servers.start(&[
        Component::ApplicationController,
        Component::ApplicationSetController,
        Component::ArgoServer,
    ])
}

fn install_crds(api: &Api) -> Result<()> {
    let column = |name: &str, path: &str| json!({"name": name, "jsonPath": path, "type": "string"});
    let columns = [
        column("Sync Status", ".status.sync.status"),
        column("Health Status", ".status.health.status"),
    ];
    // An Application has no status subresource: the controller writes `status` and `operation` in one patch.
    let kinds = [
        (
            "Application",
            "app",
            &["spec", "status", "operation"][..],
            ("additionalPrinterColumns", json!(columns)),
        ),
        ("ApplicationSet", "appset", &["spec", "status"], ("subresources", json!({"status": {}}))),
        ("AppProject", "appproj", &["spec", "status"], ("subresources", json!({}))),
    ];
    for (kind, short_name, fields, (key, value)) in kinds {
        let plural = format!("{}s", kind.to_lowercase());
        let anything = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let properties: Value = fields.iter().map(|&field| (field, anything.clone())).collect();
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": metadata(&format!("{plural}.argoproj.io")),
            "spec": {
                "group": "argoproj.io", "scope": "Namespaced",
                "names": {"kind": kind, "plural": plural, "shortNames": [short_name, format!("{short_name}s")]},
                "versions": [{
                    "name": "v1alpha1", "served": true, "storage": true, key: value,
                    "schema": {"openAPIV3Schema": {"type": "object", "required": ["spec"], "properties": properties}},
                }],
            },
        });
        api.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd)?;
        wait_for(&format!("the {kind} CRD"), || api.get(&format!("{API}/{plural}")));
    }
    Ok(())
}

fn install_settings(servers: &Servers, api: &Api) -> Result<()> {
    let options = &servers.options;
    api.create("/api/v1/namespaces", &json!({"metadata": {"name": ARGOCD_NAMESPACE}}))?;
    let mut parameters = json!({});
    let mut project = json!({
        "sourceRepos": ["*"],
        "destinations": [{"server": "*", "namespace": "*"}],
        "clusterResourceWhitelist": [{"group": "*", "kind": "*"}],
    });
    if options.apps_in_any_namespace {
        parameters =
            json!({"application.namespaces": "*", "applicationsetcontroller.namespaces": "*"});
        project["sourceNamespaces"] = json!(["*"]);
    }
    let core = format!("/api/v1/namespaces/{ARGOCD_NAMESPACE}");
    for (name, data) in [
        ("argocd-cm", json!(options.argocd_settings)),
        ("argocd-rbac-cm", json!({})),
        ("argocd-cmd-params-cm", parameters),
    ] {
        api.create(
            &format!("{core}/configmaps"),
            &json!({"metadata": metadata(name), "data": data}),
        )?;
    }
    let secret = json!({"metadata": metadata("argocd-secret"), "stringData": {"server.secretkey": random_secret()?}});
    api.create(&format!("{core}/secrets"), &secret)?;
    api.create(
        &format!("{API}/namespaces/{ARGOCD_NAMESPACE}/appprojects"),
        &json!({
            "apiVersion": "argoproj.io/v1alpha1", "kind": "AppProject",
            "metadata": metadata("default"), "spec": project,
        }),
    )?;
    Ok(())
}

fn metadata(name: &str) -> Value {
    json!({"name": name, "labels": {"app.kubernetes.io/part-of": "argocd"}})
}

pub(super) fn redis(servers: &Servers) -> Command {
    let mut command = servers.server(&format!(
        "redis-server --bind 127.0.0.1 --port {} --hz 1",
        servers.ports.number(Port::Redis)
    ));
    command.args(["--save", ""]);
    command
}

pub(super) fn repo_server(servers: &Servers) -> Command {
    let (port, metrics) =
        (servers.ports.number(Port::RepoServer), servers.ports.number(Port::RepoServerMetrics));
    let flags = format!(
        "--redis {} --address 127.0.0.1 --port {port} --disable-tls
         --metrics-address 127.0.0.1 --metrics-port {metrics} --revision-cache-expiration 2s",
        servers.ports.address(Port::Redis)
    );
    argocd_as("argocd-repo-server", servers, &flags)
}

/// Its metrics are the lab's one listener beyond loopback: it has no flag for their address.
pub(super) fn application_controller(servers: &Servers) -> Command {
    let (metrics, resync) =
        (servers.ports.number(Port::ControllerMetrics), servers.options.resync_seconds);
    let flags = format!(
        "{} --metrics-port {metrics} --app-resync {resync} --app-resync-jitter 0",
        backends(servers)
    );
    argocd_as("argocd-application-controller", servers, &flags)
}

pub(super) fn application_set_controller(servers: &Servers) -> Command {
    let [repo_server, metrics, probe, webhook] = [
        Port::RepoServer,
        Port::ApplicationSetMetrics,
        Port::ApplicationSetProbe,
        Port::ApplicationSetWebhook,
    ]
    .map(|port| servers.ports.address(port));
    let flags = format!(
        "-n {ARGOCD_NAMESPACE} --argocd-repo-server {repo_server} --repo-server-plaintext --enable-scm-providers=false
         --metrics-addr {metrics} --probe-addr {probe} --webhook-addr {webhook}"
    );
    argocd_as("argocd-applicationset-controller", servers, &flags)
}

pub(super) fn api_server(servers: &Servers) -> Command {
    serving_at(servers, [Port::ArgoServer, Port::ArgoServerMetrics], "--insecure --disable-auth")
}

pub(super) fn guarded_api_server(servers: &Servers) -> Command {
    serving_at(servers, [Port::GuardedArgoServer, Port::GuardedArgoServerMetrics], "")
}

fn serving_at(servers: &Servers, ports: [Port; 2], more: &str) -> Command {
    let [port, metrics] = ports.map(|port| servers.ports.number(port));
    let flags = format!(
        "{} --address 127.0.0.1 --port {port} {more}
         --metrics-address 127.0.0.1 --metrics-port {metrics}",
        backends(servers)
    );
    argocd_as("argocd-server", servers, &flags)
}

pub(super) fn probe_api_server(servers: &Servers) -> Result<()> {
    let url = format!("http://{}/api/v1/applications", servers.ports.address(Port::ArgoServer));
    ureq::get(url).config().proxy(None).timeout_global(Some(PROBE_TIMEOUT)).build().call()?;
    Ok(())
}

fn backends(servers: &Servers) -> String {
    let (redis, repo_server) =
        (servers.ports.address(Port::Redis), servers.ports.address(Port::RepoServer));
    format!(
        "-n {ARGOCD_NAMESPACE} --redis {redis} --repo-server {repo_server} --repo-server-plaintext"
    )
}

fn argocd_as(name: &str, servers: &Servers, flags: &str) -> Command {
    let mut command = servers.server(&format!("argocd {flags}"));
    command.envs([
        ("ARGOCD_BINARY_NAME", name),
        ("ARGOCD_FAKE_IN_CLUSTER", "true"),
        ("ARGOCD_GPG_ENABLED", "false"),
        // The Git daemon drops some of a burst of connections.
        ("ARGOCD_GIT_ATTEMPTS_COUNT", "3"),
        // The controller takes its shard from the number in the host name.
        ("HOSTNAME", "argocd-0"),
    ]);
    for variable in
        ["TMPDIR", "ARGOCD_TLS_DATA_PATH", "ARGOCD_SSH_DATA_PATH", "ARGOCD_PLUGINSOCKFILEPATH"]
    {
        command.env(variable, servers.dir().join("argocd"));
    }
    if servers.options.apps_in_any_namespace {
        command.envs([
            ("ARGOCD_APPLICATION_NAMESPACES", "*"),
            ("ARGOCD_APPLICATIONSET_CONTROLLER_NAMESPACES", "*"),
        ]);
    }
    command
}
