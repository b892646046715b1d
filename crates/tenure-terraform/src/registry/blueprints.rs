//! aws-ia/eks-blueprints-addons, and the module for one add-on that it is built from.

use serde_json::{Value, json};
use tenure_model::unknown;

use super::{Call, ReleaseDefaults, eks, release};

/// Each add-on, which `enable_NAME` switches on and the input `NAME` configures.
#[rustfmt::skip]
const ADDONS: &[(&str, ReleaseDefaults)] = &[
    ("argo_events", ["argo-events", "argo-events",
        "https://argoproj.github.io/argo-helm", "argo-events", "2.4.3"]),
    ("argo_rollouts", ["argo-rollouts", "argo-rollouts",
        "https://argoproj.github.io/argo-helm", "argo-rollouts", "2.34.3"]),
    ("argo_workflows", ["argo-workflows", "argo-workflows",
        "https://argoproj.github.io/argo-helm", "argo-workflows", "0.40.14"]),
    ("argocd", ["argo-cd", "argocd",
        "https://argoproj.github.io/argo-helm", "argo-cd", "5.55.0"]),
    ("aws_cloudwatch_metrics", ["aws-cloudwatch-metrics", "amazon-cloudwatch",
        "https://aws.github.io/eks-charts", "aws-cloudwatch-metrics", "0.0.10"]),
    ("aws_efs_csi_driver", ["aws-efs-csi-driver", "kube-system",
        "https://kubernetes-sigs.github.io/aws-efs-csi-driver/", "aws-efs-csi-driver", "2.5.6"]),
    ("aws_for_fluentbit", ["aws-for-fluent-bit", "kube-system",
        "https://aws.github.io/eks-charts", "aws-for-fluent-bit", "0.1.32"]),
    ("aws_fsx_csi_driver", ["aws-fsx-csi-driver", "kube-system",
        "https://kubernetes-sigs.github.io/aws-fsx-csi-driver/", "aws-fsx-csi-driver", "1.9.0"]),
    ("aws_gateway_api_controller", ["aws-gateway-api-controller", "aws-application-networking-system",
        "oci://public.ecr.aws/aws-application-networking-k8s", "aws-gateway-controller-chart", "v0.0.18"]),
    ("aws_load_balancer_controller", ["aws-load-balancer-controller", "kube-system",
        "https://aws.github.io/eks-charts", "aws-load-balancer-controller", "1.7.1"]),
    ("aws_node_termination_handler", ["aws-node-termination-handler", "aws-node-termination-handler",
        "https://aws.github.io/eks-charts", "aws-node-termination-handler", "0.21.0"]),
    ("aws_privateca_issuer", ["aws-privateca-issuer", "cert-manager",
        "https://cert-manager.github.io/aws-privateca-issuer", "aws-privateca-issuer", "v1.2.7"]),
    ("bottlerocket_update_operator", ["brupop-operator", "brupop-bottlerocket-aws",
        "https://bottlerocket-os.github.io/bottlerocket-update-operator/", "bottlerocket-update-operator", "1.3.0"]),
    ("cert_manager", ["cert-manager", "cert-manager",
        "https://charts.jetstack.io", "cert-manager", "v1.14.3"]),
    ("cluster_autoscaler", ["cluster-autoscaler", "kube-system",
        "https://kubernetes.github.io/autoscaler", "cluster-autoscaler", "9.35.0"]),
    ("cluster_proportional_autoscaler", ["cluster-proportional-autoscaler", "kube-system",
        "https://kubernetes-sigs.github.io/cluster-proportional-autoscaler", "cluster-proportional-autoscaler", "1.1.0"]),
    ("external_dns", ["external-dns", "external-dns",
        "https://kubernetes-sigs.github.io/external-dns/", "external-dns", "1.14.3"]),
    ("external_secrets", ["external-secrets", "external-secrets",
        "https://charts.external-secrets.io", "external-secrets", "0.9.13"]),
    ("gatekeeper", ["gatekeeper", "gatekeeper-system",
        "https://open-policy-agent.github.io/gatekeeper/charts", "gatekeeper", "3.15.0"]),
    ("ingress_nginx", ["ingress-nginx", "ingress-nginx",
        "https://kubernetes.github.io/ingress-nginx", "ingress-nginx", "4.12.1"]),
    ("karpenter", ["karpenter", "karpenter",
        "oci://public.ecr.aws/karpenter", "karpenter", "0.37.0"]),
    ("kube_prometheus_stack", ["kube-prometheus-stack", "kube-prometheus-stack",
        "https://prometheus-community.github.io/helm-charts", "kube-prometheus-stack", "48.2.3"]),
    ("metrics_server", ["metrics-server", "kube-system",
        "https://kubernetes-sigs.github.io/metrics-server/", "metrics-server", "3.12.0"]),
    ("secrets_store_csi_driver", ["secrets-store-csi-driver", "kube-system",
        "https://kubernetes-sigs.github.io/secrets-store-csi-driver/charts", "secrets-store-csi-driver", "1.4.1"]),
    ("secrets_store_csi_driver_provider_aws", ["secrets-store-csi-driver-provider-aws", "kube-system",
        "https://aws.github.io/secrets-store-csi-driver-provider-aws", "secrets-store-csi-driver-provider-aws", "0.3.6"]),
    ("velero", ["velero", "velero",
        "https://vmware-tanzu.github.io/helm-charts/", "velero", "3.2.0"]),
    ("vpa", ["vpa", "vpa",
        "https://charts.fairwinds.com/stable", "vpa", "1.7.5"]),
];

pub(super) fn all(call: &mut Call) {
    let in_cluster = ("create_kubernetes_resources", true);
    for (addon, defaults) in ADDONS {
        let switch = call.switch(&[(&format!("enable_{addon}"), false), in_cluster]);
        let attributes = release(call.input(addon), *defaults);
        call.add(&switch, &format!("module.{addon}.helm_release.this"), 0.into(), attributes);
    }
    let always = call.switch(&[]);
    eks::addons(call, &always, "eks_addons", call.input("cluster_name"), false);
    for (key, settings) in call.each("helm_releases") {
        let attributes = release(settings, [key, "", "", "", ""]);
        call.add(&always, "helm_release.this", key.as_str().into(), attributes);
    }

    let logging = call.switch(&[("enable_fargate_fluentbit", false), in_cluster]);
    let namespace = json!({"metadata": [{"name": "aws-observability"}]});
    call.add(&logging, "kubernetes_namespace_v1.aws_observability", 0.into(), namespace);
    let config = json!({
        "metadata": [{"name": "aws-logging", "namespace": "aws-observability"}],
        "data": unknown::stand_in("fargate_fluentbit"),
    });
    call.add(&logging, "kubernetes_config_map_v1.aws_logging", 0.into(), config);
}

pub(super) fn single(call: &mut Call) {
    let switch = call.switch(&[("create", true), ("create_release", true)]);
    let chart = call.input("chart").as_str().unwrap_or_default();
    let mut attributes = release(&call.module.attributes, [chart, "", "", "", ""]);
    if attributes["name"] == "" {
        attributes["name"] = Value::from(chart);
    }
    call.add(&switch, "helm_release.this", 0.into(), attributes);
}
