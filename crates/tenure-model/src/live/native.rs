//! Owners that an object shows by itself, with no claim in Terraform, Helm or Argo CD.

use super::LiveObject;
use super::managers::matches_any;
use crate::System::{self, ArgoCd, Controller, Eks, Flux, Kubernetes};
use crate::kinds::CRD;

const KUBERNETES: (System, &str) = (Kubernetes, "kubernetes");
const EKS: (System, &str) = (Eks, "eks");
const ARGO_CD: (System, &str) = (ArgoCd, "argocd");

/// An owner, then the kinds, namespaces and names that it makes. A final `*` is any ending.
type Named = ((System, &'static str), Patterns, Patterns, Patterns);
type Patterns = &'static [&'static str];

const ANY: Patterns = &["*"];
const KUBE_SYSTEM: Patterns = &["kube-system"];
const RBAC: Patterns = &["ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding"];

#[rustfmt::skip]
const NAMED: &[Named] = &[
    (KUBERNETES, &[
        "Node", "CSINode", "Lease", "LeaseCandidate", "VolumeAttachment", "CSIStorageCapacity",
        "IPAddress", "ResourceSlice", "CertificateSigningRequest", "StorageVersion",
    ], ANY, ANY),
    (KUBERNETES, &["Namespace"], ANY, &["default", "kube-system", "kube-public", "kube-node-lease"]),
    (KUBERNETES, &["ServiceAccount"], ANY, &["default"]),
    (KUBERNETES, &["ConfigMap"], ANY, &["kube-root-ca.crt"]),
    (KUBERNETES, &["ConfigMap"], KUBE_SYSTEM, &[
        "extension-apiserver-authentication", "kube-apiserver-legacy-service-account-token-tracking",
    ]),
    (KUBERNETES, &["Service", "Endpoints", "EndpointSlice"], &["default"], &["kubernetes"]),
    (KUBERNETES, &["ServiceCIDR"], ANY, &["kubernetes"]),
    (KUBERNETES, &["PriorityClass"], ANY, &["system-cluster-critical", "system-node-critical"]),
    (EKS, RBAC, ANY, &["eks:*", "eks-vpc-resource-controller-*", "vpc-resource-controller-*"]),
    (EKS, &["FlowSchema", "PriorityLevelConfiguration"], ANY, &["eks-*"]),
    (EKS, &["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"], ANY, &[
        "pod-identity-webhook", "vpc-resource-*", "eks-*", "0500-amazon-eks-fargate-*",
    ]),
    (EKS, &[CRD], ANY, &[
        "eniconfigs.crd.k8s.amazonaws.com", "securitygrouppolicies.vpcresources.k8s.aws",
        "cninodes.vpcresources.k8s.aws", "policyendpoints.networking.k8s.aws",
    ]),
    (EKS, &["DaemonSet", "ServiceAccount"], KUBE_SYSTEM, &["aws-node"]),
    (EKS, &["ClusterRole", "ClusterRoleBinding"], ANY, &["aws-node"]),
    (EKS, &["ConfigMap"], KUBE_SYSTEM, &[
        "amazon-vpc-cni", "eks-certificates-controller", "cp-vpc-resource-controller",
    ]),
    (EKS, &["Service", "Endpoints"], KUBE_SYSTEM, &["eks-extension-metrics-api"]),
    (EKS, &["APIService"], ANY, &["v1.metrics.eks.amazonaws.com"]),
    (EKS, &["ServiceAccount"], KUBE_SYSTEM, &["aws-cloud-provider", "tagging-controller"]),
    (ARGO_CD, &["Secret"], ANY, &["argocd-initial-admin-secret", "argocd-redis"]),
    (ARGO_CD, &["AppProject"], ANY, &["default"]),
    ((Controller, "cilium"), &["CiliumIdentity", "CiliumEndpoint", "CiliumNode"], ANY, ANY),
    ((Controller, "calico"), &["IPAMBlock", "IPAMHandle", "BlockAffinity", "ClusterInformation"], ANY, ANY),
    ((Controller, "istio"), &["ConfigMap"], ANY, &["istio-ca-root-cert", "istio-ca-crl"]),
    ((Controller, "cluster-autoscaler"), &["ConfigMap"], ANY, &["cluster-autoscaler-status"]),
    ((Controller, "vertical-pod-autoscaler"), &["VerticalPodAutoscalerCheckpoint"], ANY, ANY),
];

/// The accounts that the controller manager makes in `kube-system`. They carry no mark and no
/// manager. Those of the controllers that are not listed end in `-controller`.
#[rustfmt::skip]
const CONTROLLER_ACCOUNTS: Patterns = &[
    "bootstrap-signer", "generic-garbage-collector", "horizontal-pod-autoscaler",
    "legacy-service-account-token-cleaner", "persistent-volume-binder", "pod-garbage-collector",
    "root-ca-cert-publisher", "token-cleaner", "kube-apiserver-serving-clustertrustbundle-publisher",
];

/// An owner, then the key and values of a label or annotation that it puts on what it makes.
#[rustfmt::skip]
const MARKED: &[((System, &str), &str, Patterns)] = &[
    (KUBERNETES, "kubernetes.io/bootstrapping", &["rbac-defaults"]),
    (KUBERNETES, "kube-aggregator.kubernetes.io/automanaged", ANY),
    (KUBERNETES, "apf.kubernetes.io/autoupdate-spec", ANY),
    (KUBERNETES, "endpoints.kubernetes.io/managed-by", &["endpoint-controller"]),
    (KUBERNETES, "pv.kubernetes.io/provisioned-by", ANY),
    (KUBERNETES, "addonmanager.kubernetes.io/mode", ANY),
    (EKS, "eks.amazonaws.com/component", ANY),
    (EKS, "app.kubernetes.io/managed-by", &["EKS", "eks"]),
    ((Controller, "cert-manager"), "cert-manager.io/certificate-name", ANY),
    ((Controller, "cert-manager"), "app.kubernetes.io/managed-by", &["cert-manager*"]),
    ((Controller, "external-secrets"), "reconcile.external-secrets.io/data-hash", ANY),
    ((Controller, "sealed-secrets"), "sealedsecrets.bitnami.com/sealed-secrets-key", ANY),
    ((Controller, "aws-load-balancer-controller"), "ingress.k8s.aws/stack", ANY),
    ((Controller, "aws-load-balancer-controller"), "ingress.k8s.aws/stack-name", ANY),
    ((Controller, "aws-load-balancer-controller"), "service.k8s.aws/stack-name", ANY),
    ((Controller, "prometheus-operator"), "app.kubernetes.io/managed-by", &["prometheus-operator"]),
    ((Controller, "kyverno"), "generate.kyverno.io/policy-name", ANY),
    ((Controller, "kyverno"), "webhook.kyverno.io/managed-by", ANY),
    ((Controller, "reflector"), "reflector.v1.k8s.emberstack.com/auto-reflects", ANY),
    ((Controller, "velero"), "velero.io/schedule-name", ANY),
];

/// The Flux kinds that apply objects, with the labels that name one.
const FLUX: &[(&str, &str, &str)] = &[
    ("HelmRelease", "helm.toolkit.fluxcd.io/namespace", "helm.toolkit.fluxcd.io/name"),
    ("Kustomization", "kustomize.toolkit.fluxcd.io/namespace", "kustomize.toolkit.fluxcd.io/name"),
];

impl LiveObject {
    /// Who made this object, as far as it shows that itself. Terraform, Helm or Argo CD may have
    /// taken it over since, so a claim outranks this.
    pub fn native_owner(&self) -> Option<(System, String)> {
        let known = || self.known_maker().map(|(system, name)| (system, name.to_owned()));
        self.referenced_owner()
            .or_else(known)
            .or_else(|| self.flux_owner())
            .or_else(|| self.sole_writer())
    }

    fn referenced_owner(&self) -> Option<(System, String)> {
        let owner = self.owner_references.iter().min_by_key(|owner| !owner.controller)?;
        Some((Controller, format!("{}/{}", owner.kind, owner.name)))
    }

    fn known_maker(&self) -> Option<(System, &'static str)> {
        let named = NAMED.iter().find(|(_, kinds, namespaces, names)| {
            matches_any(kinds, &self.id.kind)
                && matches_any(namespaces, &self.id.namespace)
                && matches_any(names, &self.id.name)
        });
        let marked = || {
            let found = MARKED.iter().find(|(_, key, values)| {
                let mark = self.label(key).or_else(|| self.annotation(key));
                mark.is_some_and(|value| matches_any(values, value))
            });
            found.map(|(owner, ..)| *owner)
        };
        let unmarked = || self.is_unmarked_work_of_kubernetes().then_some(KUBERNETES);
        named.map(|(owner, ..)| *owner).or_else(marked).or_else(unmarked)
    }

    fn is_unmarked_work_of_kubernetes(&self) -> bool {
        let wrote = |field: &str| {
            self.managers.iter().any(|manager| {
                manager.subresource.is_empty()
                    && manager.system() == Kubernetes
                    && manager.fields.contains(field)
            })
        };
        let name = &self.id.name;
        match (self.id.group.as_str(), self.id.kind.as_str()) {
            ("", "ServiceAccount") => {
                self.id.namespace == "kube-system"
                    && self.managers.is_empty()
                    && (name.ends_with("-controller") || matches_any(CONTROLLER_ACCOUNTS, name))
            }
            ("", "Endpoints") => self.managers.is_empty(),
            // Binding writes other fields; only a StatefulSet's claim gets its modes from Kubernetes.
            ("", "PersistentVolumeClaim") => wrote("\"f:accessModes\""),
            _ => false,
        }
    }

    fn flux_owner(&self) -> Option<(System, String)> {
        FLUX.iter().find_map(|(kind, namespace, name)| {
            Some((Flux, format!("{kind}/{}/{}", self.label(namespace)?, self.label(name)?)))
        })
    }

    /// EKS owns what it applies. Otherwise nothing but controllers may have written the object.
    fn sole_writer(&self) -> Option<(System, String)> {
        let writers = || self.managers.iter().filter(|manager| manager.subresource.is_empty());
        if writers().any(|manager| manager.applied && manager.system() == Eks) {
            return Some((EKS.0, EKS.1.to_owned()));
        }
        if !writers().all(|m| matches!(m.system(), Kubernetes | Eks | Controller | Flux)) {
            return None;
        }
        let writer = writers().min_by_key(|manager| manager.system() == Kubernetes)?;
        Some(match writer.system() {
            Kubernetes => (KUBERNETES.0, KUBERNETES.1.to_owned()),
            system => (system, writer.name.clone()),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ObjectId;
    use crate::live::FieldManager;

    fn object(kind: &str, namespace: &str, name: &str, writes: &[(&str, &str)]) -> LiveObject {
        let managers = writes.iter().map(|(name, field)| FieldManager {
            name: (*name).into(),
            applied: false,
            subresource: String::new(),
            time: None,
            fields: format!(r#"{{"f:spec":{{"f:{field}":{{}}}}}}"#).into(),
        });
        let id = ObjectId::new("", kind, namespace, name);
        LiveObject { id, managers: managers.collect(), ..LiveObject::default() }
    }

    fn system(object: &LiveObject) -> Option<System> {
        object.native_owner().map(|(system, _)| system)
    }

    #[test]
    fn a_stateful_sets_claim_is_owned_and_a_persons_bound_claim_is_not() {
        let claim = |writes| system(&object("PersistentVolumeClaim", "prod", "data", writes));
        let resized = [("kube-controller-manager", "accessModes"), ("kubectl-edit", "resources")];
        let bound = [("kubectl-create", "accessModes"), ("kube-controller-manager", "volumeName")];
        assert_eq!(claim(&resized), Some(Kubernetes));
        assert_eq!(claim(&bound), None);
    }

    #[test]
    fn look_alikes_of_built_in_objects_are_strays() {
        let account = |namespace, name| system(&object("ServiceAccount", namespace, name, &[]));
        assert_eq!(account("kube-system", "job-controller"), Some(Kubernetes));
        assert_eq!(account("prod", "job-controller"), None);
        assert_eq!(account("kube-system", "admin"), None);
        assert_eq!(system(&object("Service", "prod", "kubernetes", &[])), None);
    }

    #[test]
    fn a_controller_owns_only_what_nobody_else_wrote() {
        let secret = |writes| system(&object("Secret", "prod", "tls", writes));
        assert_eq!(secret(&[("kube-webhook-certgen", "a")]), Some(Controller));
        assert_eq!(secret(&[("kube-webhook-certgen", "a"), ("kubectl-create", "b")]), None);
    }

    #[test]
    fn flux_labels_name_the_applier() {
        let mut service = object("Service", "prod", "web", &[]);
        service.labels = vec![
            ("kustomize.toolkit.fluxcd.io/name".into(), "apps".into()),
            ("kustomize.toolkit.fluxcd.io/namespace".into(), "flux-system".into()),
        ];
        assert_eq!(service.native_owner(), Some((Flux, "Kustomization/flux-system/apps".into())));
    }
}
