# Viewers read everything but Secrets and roles. Changes go through Git.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platform-viewers
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: platform-viewers}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platform-viewer
rules:
  - apiGroups: [""]
    resources: [nodes, persistentvolumes]
    verbs: [get, list, watch]
  - apiGroups: [apiextensions.k8s.io, argoproj.io, karpenter.k8s.aws, karpenter.sh, tenure.dev]
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platform-viewer
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platform-viewer}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: platform-viewers}
---
# For incidents. Keep the group empty until one begins, and alert on its use in the audit log.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: platform-break-glass
rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: platform-break-glass
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: platform-break-glass}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: platform-break-glass}
