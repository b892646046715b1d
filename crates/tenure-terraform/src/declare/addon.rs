//! `aws_eks_addon`, whose state lists no objects.

use tenure_model::terraform::Declaration;
use tenure_model::{Json, ObjectId};

use super::{Input, Unclear, require_identity};

type Kind = (&'static str, &'static str);
type Objects = &'static [(Kind, &'static str)];

const CONFIG_MAP: Kind = ("", "ConfigMap");
const CSI_DRIVER: Kind = ("storage.k8s.io", "CSIDriver");
const DAEMON_SET: Kind = ("apps", "DaemonSet");
const DEPLOYMENT: Kind = ("apps", "Deployment");
const SERVICE: Kind = ("", "Service");
const API_SERVICE: Kind = ("apiregistration.k8s.io", "APIService");

/// Each add-on's namespace and its main objects. ServiceAccounts are left out, because people
/// rightly create those themselves.
#[rustfmt::skip]
const OBJECTS: &[(&str, &str, Objects)] = &[
    ("amazon-cloudwatch-observability", "amazon-cloudwatch", &[
        (DEPLOYMENT, "amazon-cloudwatch-observability-controller-manager"), (DAEMON_SET, "fluent-bit"),
    ]),
    ("aws-ebs-csi-driver", "kube-system", &[
        (DEPLOYMENT, "ebs-csi-controller"), (DAEMON_SET, "ebs-csi-node"), (CSI_DRIVER, "ebs.csi.aws.com"),
    ]),
    ("aws-efs-csi-driver", "kube-system", &[
        (DEPLOYMENT, "efs-csi-controller"), (DAEMON_SET, "efs-csi-node"), (CSI_DRIVER, "efs.csi.aws.com"),
    ]),
    ("aws-mountpoint-s3-csi-driver", "kube-system", &[
        (DAEMON_SET, "s3-csi-node"), (CSI_DRIVER, "s3.csi.aws.com"),
    ]),
    ("cert-manager", "cert-manager", &[
        (DEPLOYMENT, "cert-manager"), (DEPLOYMENT, "cert-manager-cainjector"), (DEPLOYMENT, "cert-manager-webhook"),
    ]),
    ("coredns", "kube-system", &[(DEPLOYMENT, "coredns"), (SERVICE, "kube-dns"), (CONFIG_MAP, "coredns")]),
    ("eks-pod-identity-agent", "kube-system", &[(DAEMON_SET, "eks-pod-identity-agent")]),
    ("external-dns", "external-dns", &[(DEPLOYMENT, "external-dns")]),
    ("kube-proxy", "kube-system", &[(DAEMON_SET, "kube-proxy"), (CONFIG_MAP, "kube-proxy-config")]),
    ("kube-state-metrics", "kube-state-metrics", &[(DEPLOYMENT, "kube-state-metrics")]),
    ("metrics-server", "kube-system", &[
        (DEPLOYMENT, "metrics-server"), (SERVICE, "metrics-server"), (API_SERVICE, "v1beta1.metrics.k8s.io"),
    ]),
    ("snapshot-controller", "kube-system", &[(DEPLOYMENT, "snapshot-controller")]),
    ("vpc-cni", "kube-system", &[(DAEMON_SET, "aws-node")]),
];

pub(super) fn read(input: &Input) -> Result<Declaration, Unclear> {
    let name = input.attributes["addon_name"].text();
    require_identity(&[name])?;
    let known = OBJECTS.iter().filter(|(addon, ..)| *addon == name);
    let objects = known.flat_map(|(_, namespace, objects)| {
        objects.iter().map(|((group, kind), name)| {
            let is_global = tenure_model::kinds::is_cluster_scoped(group, kind);
            ObjectId::new(group, kind, if is_global { "" } else { namespace }, name)
        })
    });
    Ok(Declaration::Addon { name: name.to_owned(), objects: objects.collect() })
}
