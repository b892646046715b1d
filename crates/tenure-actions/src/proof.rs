//! Proves that a write will land where the user thinks. Each proof is a sentence for the plan.
//!
//! Staging and production have the same names, so names prove nothing.

use std::collections::HashSet;

use anyhow::Result;
use tenure_cluster::Cluster;
use tenure_model::argocd::{Application, IN_CLUSTER_NAME, IN_CLUSTER_SERVER, RegisteredCluster};
use tenure_model::live::LiveCluster;
use tenure_model::terraform::{Declaration, Resource, Root};
use tenure_model::{Json, Manifest, ObjectId};

use crate::refuse;

/// Where providers keep an object's UID among a resource's attributes.
const UID_ATTRIBUTES: &[&str] = &["/metadata/0/uid", "/uid", "/object/metadata/uid"];

const CLUSTER_SECRETS: &str = "argocd.argoproj.io/secret-type=cluster";

/// That Terraform's state describes this cluster. With a `subject`, only resources of the same
/// provider count, since a root may span clusters.
pub fn state_is_on(root: &Root, subject: Option<&Resource>, live: &LiveCluster) -> Result<String> {
    let uids: HashSet<&str> = live.objects.iter().map(|object| object.uid.as_str()).collect();
    if let Some(subject) = subject
        && let Some(Err(why)) = evidence(subject, live, &uids)
    {
        return Err(refuse(
            format!(
                "Terraform's state may describe another cluster than context {}: {why}",
                live.context
            ),
            "name the right cluster with --context; if it is the right one, run `terraform apply -refresh-only` first",
        ));
    }
    let peers = root
        .resources
        .iter()
        .filter(|peer| subject.is_none_or(|subject| subject.cluster == peer.cluster));
    let proof =
        subject.into_iter().chain(peers).find_map(|resource| evidence(resource, live, &uids)?.ok());
    proof.ok_or_else(|| refuse(
        format!("no UID or release record in Terraform's state is found in context {}, so they may be different clusters", live.context),
        "name the right cluster with --context, and the state with --state DIR",
    ))
}

/// What a resource says for or against this being its cluster, if anything.
fn evidence(
    resource: &Resource,
    live: &LiveCluster,
    uids: &HashSet<&str>,
) -> Option<Result<String, String>> {
    let address = &resource.address;
    for declaration in &resource.recorded {
        if let Declaration::Release { install, record: Some((_, Some(first))) } = declaration {
            let release = live
                .releases
                .iter()
                .find(|r| r.namespace == install.namespace && r.name == install.release)?;
            return Some(match release.first_deployed?.as_second() == *first {
                true => Ok(format!(
                    "The release record in the cluster is the one in the state of {address}."
                )),
                false => Err(format!(
                    "the release there was first installed at another time than {address}"
                )),
            });
        }
    }
    let attributes =
        resource.state.as_ref().or(resource.change.as_ref().map(|change| &change.before))?;
    let uid = UID_ATTRIBUTES
        .iter()
        .filter_map(|at| attributes.pointer(at))
        .map(Json::text)
        .find(|uid| !uid.is_empty())?;
    if uids.contains(uid) {
        return Some(Ok(format!(
            "The UID in the state of {address} is that of an object in the cluster."
        )));
    }
    resource.recorded.iter().find_map(|declaration| match declaration {
        Declaration::Object { manifest, .. } if live.object(&manifest.id).is_some() => {
            Some(Err(format!("{} there has another UID than {address}", manifest.id)))
        }
        _ => None,
    })
}

/// That an Application which lives on `host`, or will, deploys to `target`.
pub fn destination_is(app: &Application, host: &Cluster, target: &Cluster) -> Result<String> {
    let (name, destination) = (app.name(), app.destination());
    let server = match (destination.server.as_str(), destination.name.as_str()) {
        ("", IN_CLUSTER_NAME) => IN_CLUSTER_SERVER.to_owned(),
        ("", named) => {
            registered_server(host, app.namespace(), named)?.unwrap_or_else(|| named.to_owned())
        }
        (server, _) => server.to_owned(),
    };
    let plain = |url: &str| url.trim_end_matches('/').trim_end_matches(":443").to_lowercase();
    if plain(&server) == IN_CLUSTER_SERVER && same_cluster(host, target)? {
        Ok(format!("Application {name} deploys to the cluster that holds it."))
    } else if plain(&server) == plain(target.server()) {
        Ok(format!("Application {name} deploys to the API server of context {}.", target.context()))
    } else {
        Err(refuse(
            format!(
                "Application {name} deploys to {server}, and nothing proves that to be context {}",
                target.context()
            ),
            "give --context twice: for the cluster that runs Argo CD, and for the destination at the address that Argo CD uses",
        ))
    }
}

fn registered_server(host: &Cluster, namespace: &str, name: &str) -> Result<Option<String>> {
    let secrets = host.list_raw("", "Secret", namespace, CLUSTER_SECRETS)?.into_iter();
    let mut clusters = secrets
        .filter_map(|body| RegisteredCluster::from_secret(&Manifest::new(body, namespace, None)));
    Ok(clusters.find(|cluster| cluster.name == name).map(|cluster| cluster.server))
}

fn same_cluster(a: &Cluster, b: &Cluster) -> Result<bool> {
    if a.server() == b.server() {
        return Ok(true);
    }
    let id = ObjectId::new("", "Namespace", "", "kube-system");
    Ok(a.get(&id)?.zip(b.get(&id)?).is_some_and(|(a, b)| a.uid == b.uid))
}
