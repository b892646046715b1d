//! The `kubernetes_*` resources that spell one kind in blocks.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use tenure_model::terraform::Declaration;
use tenure_model::{Json, unknown};

use super::spelling::{Dialect, string_map};
use super::{Input, Unclear, object};
use crate::attributes::block;

const MANAGER: &str = "HashiCorp";

/// The type without its prefix and version, the group, the kind, and the version that an
/// unversioned type uses.
#[rustfmt::skip]
const KINDS: &[(&str, &str, &str, &str)] = &[
    ("api_service", "apiregistration.k8s.io", "APIService", "v1"),
    ("certificate_signing_request", "certificates.k8s.io", "CertificateSigningRequest", "v1beta1"),
    ("cluster_role", "rbac.authorization.k8s.io", "ClusterRole", "v1"),
    ("cluster_role_binding", "rbac.authorization.k8s.io", "ClusterRoleBinding", "v1"),
    ("config_map", "", "ConfigMap", "v1"),
    ("cron_job", "batch", "CronJob", "v1beta1"),
    ("csi_driver", "storage.k8s.io", "CSIDriver", "v1beta1"),
    ("daemon_set", "apps", "DaemonSet", "v1"),
    ("daemonset", "apps", "DaemonSet", "v1"),
    ("default_service_account", "", "ServiceAccount", "v1"),
    ("deployment", "apps", "Deployment", "v1"),
    ("endpoint_slice", "discovery.k8s.io", "EndpointSlice", "v1"),
    ("endpoints", "", "Endpoints", "v1"),
    ("horizontal_pod_autoscaler", "autoscaling", "HorizontalPodAutoscaler", "v1"),
    ("ingress", "networking.k8s.io", "Ingress", "v1beta1"),
    ("ingress_class", "networking.k8s.io", "IngressClass", "v1"),
    ("job", "batch", "Job", "v1"),
    ("limit_range", "", "LimitRange", "v1"),
    ("mutating_webhook_configuration", "admissionregistration.k8s.io", "MutatingWebhookConfiguration", "v1"),
    ("namespace", "", "Namespace", "v1"),
    ("network_policy", "networking.k8s.io", "NetworkPolicy", "v1"),
    ("persistent_volume", "", "PersistentVolume", "v1"),
    ("persistent_volume_claim", "", "PersistentVolumeClaim", "v1"),
    ("pod", "", "Pod", "v1"),
    ("pod_disruption_budget", "policy", "PodDisruptionBudget", "v1beta1"),
    ("pod_security_policy", "policy", "PodSecurityPolicy", "v1beta1"),
    ("priority_class", "scheduling.k8s.io", "PriorityClass", "v1"),
    ("replication_controller", "", "ReplicationController", "v1"),
    ("resource_quota", "", "ResourceQuota", "v1"),
    ("role", "rbac.authorization.k8s.io", "Role", "v1"),
    ("role_binding", "rbac.authorization.k8s.io", "RoleBinding", "v1"),
    ("runtime_class", "node.k8s.io", "RuntimeClass", "v1"),
    ("secret", "", "Secret", "v1"),
    ("service", "", "Service", "v1"),
    ("service_account", "", "ServiceAccount", "v1"),
    ("stateful_set", "apps", "StatefulSet", "v1"),
    ("storage_class", "storage.k8s.io", "StorageClass", "v1"),
    ("validating_admission_policy", "admissionregistration.k8s.io", "ValidatingAdmissionPolicy", "v1"),
    ("validating_webhook_configuration", "admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "v1"),
];

/// Arguments that steer the provider, or that it reads back, beside those that start with `wait_`.
#[rustfmt::skip]
const NOT_FIELDS: &[&str] = &[
    "auto_approve", "binary_data_wo", "binary_data_wo_revision", "certificate", "data_wo",
    "data_wo_revision", "default_secret_name", "id", "status", "timeouts",
];

#[rustfmt::skip]
pub(super) const DIALECT: Dialect = Dialect {
    lists: &[
        ("", "address", "addresses"), ("", "allowed_topologies", "allowedTopologies"),
        ("", "audit_annotations", "auditAnnotations"),
        ("", "cluster_role_selectors", "clusterRoleSelectors"), ("spec", "container", "containers"),
        ("", "egress", "egress"), ("", "endpoint", "endpoints"), ("", "env", "env"),
        ("", "env_from", "envFrom"), ("", "exclude_resource_rules", "excludeResourceRules"),
        ("", "from", "from"), ("", "host_aliases", "hostAliases"), ("", "http_header", "httpHeaders"),
        ("", "image_pull_secret", "imagePullSecrets"), ("", "image_pull_secrets", "imagePullSecrets"),
        ("", "ingress", "ingress"), ("", "init_container", "initContainers"), ("", "items", "items"),
        ("", "limit", "limits"), ("", "match_conditions", "matchConditions"),
        ("", "match_expression", "matchExpressions"), ("", "match_expressions", "matchExpressions"),
        ("", "match_fields", "matchFields"), ("", "match_label_expressions", "matchLabelExpressions"),
        ("spec", "metric", "metrics"), ("", "node_selector_term", "nodeSelectorTerms"),
        ("", "not_ready_address", "notReadyAddresses"), ("", "on_pod_condition", "onPodConditions"),
        ("", "option", "options"), ("http", "path", "paths"), ("", "policy", "policies"),
        ("container", "port", "ports"), ("init_container", "port", "ports"), ("object", "port", "ports"),
        ("spec", "port", "ports"), ("subset", "port", "ports"), ("", "ports", "ports"),
        ("", "preferred_during_scheduling_ignored_during_execution", "preferredDuringSchedulingIgnoredDuringExecution"),
        ("", "readiness_gate", "readinessGates"),
        ("pod_affinity", "required_during_scheduling_ignored_during_execution", "requiredDuringSchedulingIgnoredDuringExecution"),
        ("pod_anti_affinity", "required_during_scheduling_ignored_during_execution", "requiredDuringSchedulingIgnoredDuringExecution"),
        ("", "resource_rules", "resourceRules"), ("", "rule", "rules"), ("object", "secret", "secrets"),
        ("", "sources", "sources"), ("", "subject", "subjects"), ("", "subset", "subsets"),
        ("", "sysctl", "sysctls"), ("", "tls", "tls"), ("", "to", "to"), ("", "toleration", "tolerations"),
        ("", "topology_spread_constraint", "topologySpreadConstraints"), ("", "validations", "validations"),
        ("", "variables", "variables"), ("spec", "volume", "volumes"),
        ("spec", "volume_claim_template", "volumeClaimTemplates"), ("", "volume_device", "volumeDevices"),
        ("", "volume_mount", "volumeMounts"), ("", "webhook", "webhooks"),
    ],
    names: &[
        ("ceph_fs", "cephfs"), ("ceph_monitors", "monitors"), ("client_ip", "clientIP"),
        ("cluster_ip", "clusterIP"), ("cluster_ips", "clusterIPs"), ("data_disk_uri", "diskURI"),
        ("dataset_uuid", "datasetUUID"), ("downward_api", "downwardAPI"), ("endpoints_name", "endpoints"),
        ("external_ips", "externalIPs"), ("host_ip", "hostIP"), ("host_ipc", "hostIPC"),
        ("host_pid", "hostPID"), ("insecure_skip_tls_verify", "insecureSkipTLSVerify"),
        ("load_balancer_ip", "loadBalancerIP"), ("non_resource_urls", "nonResourceURLs"), ("pd_id", "pdID"),
        ("rados_user", "user"), ("rbd_image", "image"), ("rbd_pool", "pool"),
        ("run_as_username", "runAsUserName"), ("storage_provisioner", "provisioner"),
        ("target_cpu_utilization_percentage", "targetCPUUtilizationPercentage"),
        ("target_ww_ns", "targetWWNs"), ("timezone", "timeZone"), ("volume_id", "volumeID"),
    ],
    maps: &[
        "annotations", "binary_data", "capacity", "data", "default", "default_request", "hard", "labels",
        "limits", "match_labels", "max", "max_limit_request_ratio", "min", "node_selector", "options",
        "parameters", "requests", "selector", "volume_attributes",
    ],
    numbers: &[
        "average_utilization", "backoff_limit", "backoff_limit_per_index", "completions", "container_port",
        "end_port", "failed_jobs_history_limit", "failure_threshold", "fs_group", "group_priority_minimum",
        "health_check_node_port", "host_port", "lun", "max_failed_indexes", "max_replicas", "max_skew",
        "max_surge", "max_unavailable", "min_available", "min_domains", "min_replicas", "node_port", "number",
        "parallelism", "partition", "port", "replicas", "revision_history_limit", "run_as_group",
        "run_as_user", "service_port", "success_threshold", "successful_jobs_history_limit",
        "supplemental_groups", "target_cpu_utilization_percentage", "target_port",
        "ttl_seconds_after_finished", "version_priority", "weight",
    ],
    meaningful_zeros: Some(&[
        "allow_privilege_escalation", "attach_required", "automount_service_account_token", "backoff_limit",
        "enable_service_links", "failed_jobs_history_limit", "fs_group", "max_surge", "max_unavailable",
        "min_available", "parallelism", "ready", "replicas", "revision_history_limit", "run_as_group",
        "run_as_user", "successful_jobs_history_limit", "termination_grace_period_seconds",
        "toleration_seconds", "ttl_seconds_after_finished", "value",
    ]),
};

/// The `apiVersion` and kind of a resource type.
pub(super) fn kind(type_name: &str) -> Option<(String, &'static str)> {
    let name = type_name.strip_prefix("kubernetes_")?;
    let versioned =
        name.rsplit_once('_').filter(|(_, last)| last.starts_with("v1") || last.starts_with("v2"));
    let (_, group, kind, version) =
        KINDS.iter().find(|row| row.0 == versioned.map_or(name, |it| it.0))?;
    let version = versioned.map_or(*version, |(_, version)| version);
    Some((if group.is_empty() { version.into() } else { format!("{group}/{version}") }, kind))
}

pub(super) fn read(input: &Input) -> Result<Declaration, Unclear> {
    let (api_version, kind) = kind(input.type_name).unwrap_or_default();
    let is_field = |key: &str| !key.starts_with("wait_") && !NOT_FIELDS.contains(&key);
    let fields = input.attributes.entries().filter(|(key, _)| is_field(key));
    let meaningful_zeros = DIALECT.meaningful_zeros.filter(|_| !input.is_code);
    let dialect = Dialect { meaningful_zeros, ..DIALECT };
    let mut body =
        dialect.block("object", &fields.map(|(key, value)| (key, value.clone())).collect());
    body["apiVersion"] = api_version.into();
    body["kind"] = kind.into();
    if input.type_name.starts_with("kubernetes_default_service_account")
        && !body["metadata"].is_string()
    {
        body["metadata"] = with(&body["metadata"], "name", "default".into());
    }
    name_generated(&mut body["metadata"]);
    reshape(kind, &mut body);
    let uid = &block(&input.attributes["metadata"])["uid"];
    Ok(object(input.manifest(body, "default")?, uid, MANAGER))
}

fn with(map: &Value, key: &str, value: Value) -> Value {
    map.entries().map(|(key, value)| (key.as_str(), value.clone())).chain([(key, value)]).collect()
}

fn name_generated(metadata: &mut Value) {
    let (name, prefix) = (metadata["name"].text(), metadata["generateName"].text());
    if !prefix.is_empty() && (name.is_empty() || unknown::is_blank(name)) {
        metadata["name"] = format!("{prefix}{}", unknown::stand_in("generated")).into();
    }
}

/// Where the provider's shape differs in more than names.
fn reshape(kind: &str, body: &mut Value) {
    let spec = body.get_mut("spec").and_then(Value::as_object_mut);
    match (kind, spec) {
        ("DaemonSet", Some(spec)) => {
            let strategy = spec.remove("strategy");
            spec.extend(strategy.map(|strategy| ("updateStrategy".into(), strategy)));
        }
        ("PersistentVolume", Some(spec)) => {
            if let Some(Value::Object(source)) = spec.remove("persistentVolumeSource") {
                spec.extend(source);
            }
        }
        // State holds this default for every type of Service.
        ("Service", Some(spec)) if spec.get("type").is_none_or(|it| it != "LoadBalancer") => {
            spec.remove("allocateLoadBalancerNodePorts");
        }
        ("PriorityClass", _) => {
            if let Ok(value) = body["value"].text().parse::<i64>() {
                body["value"] = value.into();
            }
        }
        ("Secret", _) => encode_secret(body),
        _ => {}
    }
}

/// The provider takes `data` as plain text. What is not fully known cannot be encoded.
pub(super) fn encode_secret(body: &mut Value) {
    let Some(body) = body.as_object_mut() else { return };
    let plain = string_map(&body.remove("data").unwrap_or_default());
    let binary = body.remove("binaryData").unwrap_or_default();
    let mut data = binary.as_object().cloned().unwrap_or_default();
    let mut open = Map::new();
    for (key, value) in plain.entries() {
        match unknown::is_known(value.text()) {
            true => data.insert(key.clone(), BASE64_STANDARD.encode(value.text()).into()),
            false => open.insert(key.clone(), value.clone()),
        };
    }
    let open = if plain.is_string() { plain } else { open.into() };
    let parts = [("data".to_owned(), data.into()), ("stringData".to_owned(), open)];
    body.extend(parts.into_iter().filter(|(_, part)| *part != json!({})));
}
