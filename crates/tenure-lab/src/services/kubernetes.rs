//! etcd, the API server and the controller manager.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use serde_json::json;

use super::{Component, Servers};
use crate::api::Api;
use crate::ports::Port;

pub(crate) const KUBECONFIG: &str = "kubeconfig";
pub(crate) const AUDIT_LOG: &str = "audit.log";
/// The API server makes this pair when it first starts. The key also signs ServiceAccount tokens.
pub(crate) const CERTIFICATE: &str = "certs/apiserver.crt";
pub(crate) const KEY: &str = "certs/apiserver.key";
/// Services get loopback addresses, so that a call to a webhook cannot leave the machine.
const SERVICE_RANGE: &str = "127.96.0.0/16";

pub(crate) fn start(servers: &Servers) -> Result<Api> {
    let dir = servers.dir();
    let audit_policy = json!({
        "apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "resources": [{"group": "coordination.k8s.io"}, {"group": "", "resources": ["events"]}]},
            {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
        ],
    });
    fs::write(dir.join("audit-policy.json"), audit_policy.to_string())?;
    fs::write(dir.join("tokens.csv"), format!("{},lab-admin,1,system:masters\n", servers.token))?;
    write_kubeconfig(servers, &dir.join(KUBECONFIG), &servers.token)?;
    servers.start(&[Component::Etcd, Component::Git])?;
    servers.start(&[Component::ApiServer])?;
    servers.start(&[Component::ControllerManager])?;
    client(servers)
}

pub(crate) fn write_kubeconfig(servers: &Servers, path: &Path, token: &str) -> Result<()> {
    let cluster = json!({"server": servers.api_url(), "certificate-authority": servers.dir().join(CERTIFICATE)});
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "lab",
        "clusters": [{"name": "lab", "cluster": cluster}],
        "users": [{"name": "lab", "user": {"token": token}}],
        "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab"}}],
    });
    fs::write(path, config.to_string())?;
    Ok(fs::set_permissions(path, Permissions::from_mode(0o600))?)
}

pub(super) fn etcd(servers: &Servers) -> Command {
    let (client, peer) = (servers.ports.address(Port::Etcd), servers.ports.address(Port::EtcdPeer));
    servers.server(&format!(
        "etcd --data-dir etcd --listen-client-urls http://{client} --advertise-client-urls http://{client}
         --listen-peer-urls http://{peer} --initial-advertise-peer-urls http://{peer}
         --initial-cluster default=http://{peer} --unsafe-no-fsync --quota-backend-bytes 8000000000"
    ))
}

pub(super) fn api_server(servers: &Servers) -> Command {
    let (etcd, port) = (servers.ports.address(Port::Etcd), servers.ports.number(Port::ApiServer));
    servers.server(&format!(
        "kube-apiserver --etcd-servers http://{etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1
         --secure-port {port} --cert-dir certs --endpoint-reconciler-type none
         --token-auth-file tokens.csv --authorization-mode RBAC --allow-privileged
         --service-account-key-file {KEY} --service-account-signing-key-file {KEY}
         --service-account-issuer https://kubernetes.default.svc --service-cluster-ip-range {SERVICE_RANGE}
         --audit-policy-file audit-policy.json --audit-log-path {AUDIT_LOG}"
    ))
}

pub(super) fn controller_manager(servers: &Servers) -> Command {
    servers.server(&format!(
        "kube-controller-manager --kubeconfig {KUBECONFIG} --leader-elect=false --secure-port 0
         --service-account-private-key-file {KEY} --root-ca-file {CERTIFICATE}
         --flex-volume-plugin-dir volume-plugins --kube-api-qps 200 --kube-api-burst 400"
    ))
}

pub(super) fn probe_api_server(servers: &Servers) -> Result<()> {
    client(servers)?.stream("/readyz", "*/*").map(drop)
}

/// It serves nothing, so look for its work.
pub(super) fn probe_controller_manager(servers: &Servers) -> Result<()> {
    client(servers)?.get("/api/v1/namespaces/default/serviceaccounts/default").map(drop)
}

fn client(servers: &Servers) -> Result<Api> {
    Api::new(&servers.api_url(), &servers.dir().join(CERTIFICATE), &servers.token)
}
