//! A private repository's credentials, which go from a file straight to the API server.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tenure_actions::{MANAGER, Step};
use tenure_cluster::Cluster;
use tenure_files::read_text;
use tenure_model::ObjectId;
use tenure_model::argocd::RegisteredCluster;

const SECRET: &str = "platform-repository";
const MAX_BYTES: u64 = 64 << 10;

/// The secret keys of one of Argo CD's repository Secrets.
pub struct Credentials(Vec<(&'static str, String)>);

impl Credentials {
    pub fn token(username: &str, file: &Path) -> Result<Self> {
        Ok(Self(vec![("username", username.to_owned()), ("password", read(file)?)]))
    }

    pub fn ssh_key(file: &Path) -> Result<Self> {
        Ok(Self(vec![("sshPrivateKey", read(file)? + "\n")]))
    }

    /// `cluster` gives `None` until the cluster exists.
    pub(crate) fn step<'a>(
        &self,
        url: &str,
        namespace: &str,
        cluster: impl Fn() -> Result<Option<Cluster>> + Copy + 'a,
    ) -> Step<'a> {
        let id = ObjectId::new("", "Secret", namespace, SECRET);
        let entries = self.0.iter().map(|(key, value)| (*key, value.as_str()));
        let entries = entries.chain([("type", "git"), ("url", url)]);
        let data: Value =
            entries.map(|(key, value)| (key, BASE64_STANDARD.encode(value))).collect();
        let labels = json!({RegisteredCluster::SECRET_TYPE: "repository"});
        let secret = json!({
            "apiVersion": "v1", "kind": "Secret", "data": data,
            "metadata": {"name": SECRET, "namespace": namespace, "labels": labels},
        });
        Step::new(
            format!("Put the repository's credentials in {id}"),
            move || {
                let Some(cluster) = cluster()? else { return Ok(false) };
                Ok(cluster.get_raw(&id)?.is_some_and(|live| live["data"] == data))
            },
            move || {
                cluster()?.context("there is no cluster")?.writer(MANAGER).apply(&secret, true)?;
                Ok(())
            },
        )
    }
}

/// The path stays out of errors, in case the secret itself was given in its place.
fn read(file: &Path) -> Result<String> {
    let text = read_text(file, MAX_BYTES)
        .map_err(|error| anyhow!("cannot read the file of credentials: {error}"))?;
    ensure!(!text.trim().is_empty(), "the file of credentials is empty");
    Ok(text.trim().replace("\r\n", "\n"))
}
