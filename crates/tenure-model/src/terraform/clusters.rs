//! The resource types and modules that create Kubernetes clusters.

use super::ModuleSource;

/// A resource or data source that stands for a cluster. The fields are JSON pointers into its
/// attributes, to the cluster's name in its cloud and to its API server; either may lead nowhere.
#[derive(Clone, Copy, Debug)]
pub struct ClusterType {
    pub name: &'static str,
    pub server: &'static str,
}

#[rustfmt::skip]
const TYPES: &[(&str, &str, &str)] = &[
    ("alicloud_cs_managed_kubernetes", "/name", "/connections/api_server_internet"),
    ("aws_eks_cluster", "/name", "/endpoint"),
    ("azurerm_kubernetes_cluster", "/name", "/kube_config/0/host"),
    ("civo_kubernetes_cluster", "/name", "/api_endpoint"),
    ("digitalocean_kubernetes_cluster", "/name", "/endpoint"),
    ("exoscale_sks_cluster", "/name", "/endpoint"),
    ("google_container_cluster", "/name", "/endpoint"),
    ("ibm_container_vpc_cluster", "/name", "/master_url"),
    ("k3d_cluster", "/name", "/credentials/0/host"),
    ("kind_cluster", "/name", "/endpoint"),
    ("linode_lke_cluster", "/label", "/api_endpoints/0"),
    ("minikube_cluster", "/cluster_name", "/host"),
    ("oci_containerengine_cluster", "/name", "/endpoints/0/public_endpoint"),
    ("ovh_cloud_project_kube", "/name", "/url"),
    ("rancher2_cluster_v2", "/name", ""),
    ("rke_cluster", "/cluster_name", "/api_server_url"),
    ("scaleway_k8s_cluster", "/name", "/apiserver_url"),
    ("talos_machine_bootstrap", "", ""),
    ("vultr_kubernetes", "/label", "/endpoint"),
    ("yandex_kubernetes_cluster", "/name", "/master/0/external_v4_endpoint"),
];

const MODULES: &[&str] = &[
    "azure/aks",
    "azure/avm-res-containerservice-managedcluster",
    "cloudposse/eks-cluster",
    "hcloud-k8s/kubernetes",
    "hcloud-talos/talos",
    "kube-hetzner/kube-hetzner",
    "oracle-terraform-modules/oke",
    "terraform-aws-modules/eks",
    "terraform-google-modules/kubernetes-engine",
];

pub fn cluster_type(type_name: &str) -> Option<ClusterType> {
    let (_, name, server) = TYPES.iter().find(|(known, ..)| *known == type_name)?;
    Some(ClusterType { name, server })
}

pub fn module_creates_cluster(source: &str) -> bool {
    let ModuleSource { package, submodule } = ModuleSource::parse(source);
    MODULES.contains(&package.as_str()) && (submodule.is_empty() || submodule.contains("-cluster"))
}
