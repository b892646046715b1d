//! The objects of one made-up service, at the sizes that real ones have.

use serde_json::{Value, json};

pub(crate) const DECLARED_OBJECTS: usize = 10;
const SERVICES_PER_NAMESPACE: usize = 10;
const RBAC: &str = "rbac.authorization.k8s.io";

pub(crate) struct Service {
    pub(crate) index: usize,
    pub(crate) name: String,
    pub(crate) namespace: String,
}

impl Service {
    pub(crate) fn new(index: usize) -> Self {
        Self {
            index,
            name: format!("service-{index}"),
            namespace: format!("team-{}", index / SERVICES_PER_NAMESPACE),
        }
    }

    /// What a chart or a directory in Git holds: one object of each of several kinds, the Deployment first.
    pub(crate) fn declared(&self) -> [Value; DECLARED_OBJECTS] {
        let (name, selector) = (&self.name, self.selector());
        let settings: Value = (0..20)
            .map(|n| (format!("FEATURE_{n}"), format!("{name}.{n}.internal.example.com")))
            .collect();
        let port = json!({"name": "http", "port": 8080});
        let backend = json!({"service": {"name": name, "port": {"name": "http"}}});
        let route = json!({"host": format!("{name}.example.com"), "http": {
            "paths": [{"path": "/", "pathType": "Prefix", "backend": backend}],
        }});
        let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [name], "verbs": ["get"]});
        [
            ("apps/v1", "Deployment", json!({"spec": {"replicas": 3, "selector": selector, "template": self.pod(3)}})),
            ("v1", "ServiceAccount", json!({"automountServiceAccountToken": true})),
            ("v1", "ConfigMap", json!({"data": settings})),
            ("v1", "Secret", json!({"type": "Opaque", "data": {"key": "bm90IHNlY3JldCwg".repeat(32)}})),
            ("v1", "Service", json!({"spec": {"selector": selector["matchLabels"], "ports": [port]}})),
            ("networking.k8s.io/v1", "Ingress", json!({"spec": {"ingressClassName": "public", "rules": [route]}})),
            ("networking.k8s.io/v1", "NetworkPolicy", json!({"spec": {"podSelector": selector}})),
            ("policy/v1", "PodDisruptionBudget", json!({"spec": {"selector": selector, "maxUnavailable": 1}})),
            (&format!("{RBAC}/v1"), "Role", json!({"rules": [rule]})),
            (&format!("{RBAC}/v1"), "RoleBinding", json!({
                "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": name},
                "subjects": [{"kind": "ServiceAccount", "name": name, "namespace": self.namespace}],
            })),
        ]
        .map(|(api_version, kind, body)| self.object(api_version, kind, name, body))
    }

    pub(crate) fn object(
        &self,
        api_version: &str,
        kind: &str,
        name: &str,
        mut body: Value,
    ) -> Value {
        body["apiVersion"] = json!(api_version);
        body["kind"] = json!(kind);
        body["metadata"] =
            json!({"name": name, "namespace": self.namespace, "labels": self.labels()});
        body
    }

    pub(crate) fn selector(&self) -> Value {
        json!({"matchLabels": {"app.kubernetes.io/name": self.name}})
    }

    /// The pod template of one version.
    pub(crate) fn pod(&self, version: usize) -> Value {
        let name = &self.name;
        let variables: Vec<_> = (0..6)
            .map(|n| json!({"name": format!("OPTION_{n}"), "value": format!("value-{n}")}))
            .collect();
        let probe = json!({"httpGet": {"path": "/healthz", "port": "http"}, "periodSeconds": 10});
        json!({"metadata": {"labels": self.labels()}, "spec": {"serviceAccountName": name, "containers": [{
            "name": "main", "image": format!("registry.example.com/{name}:1.{version}.0"),
            "ports": [{"name": "http", "containerPort": 8080}],
            "env": variables, "envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}],
            "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
            "readinessProbe": probe, "livenessProbe": probe,
            "securityContext": {"runAsNonRoot": true, "runAsUser": 1000, "capabilities": {"drop": ["ALL"]}},
        }]}})
    }

    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": self.name, "app.kubernetes.io/part-of": self.namespace, "tier": "backend"})
    }
}

pub(crate) fn kind(object: &Value) -> &str {
    text(object, "/kind")
}

pub(crate) fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}
