//! Faults are played by a mock API server, or by a proxy before a real one; all else meets a real one.

mod connecting;
mod faults;
mod mock;
mod objects;
mod proxy;
mod releases;
mod watching;
mod writing;

use std::path::PathBuf;

use tenure_cluster::{Cluster, ClusterError, Selection, Target};
use tenure_model::ObjectId;
use tenure_model::live::LiveCluster;

fn try_connect(kubeconfig: PathBuf) -> Result<Cluster, ClusterError> {
    Cluster::connect(&Target { kubeconfig: Some(kubeconfig), context: None })
}

fn connect(kubeconfig: PathBuf) -> Cluster {
    try_connect(kubeconfig).expect("the cluster answers")
}

fn read_all(cluster: &Cluster) -> LiveCluster {
    cluster.read(&Selection::default()).expect("the cluster can be read")
}

fn read_only(cluster: &Cluster, id: &ObjectId) -> LiveCluster {
    let selection = Selection { only: Some(id.clone()), ..Selection::default() };
    cluster.read(&selection).expect("the object can be read")
}
