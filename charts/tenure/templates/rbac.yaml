{{- $name := include "tenure.name" . }}
{{- $groups := concat .Values.rbac.apiGroups .Values.rbac.extraApiGroups | uniq }}
{{- if or (has "*" $groups) (has "" $groups) }}
{{- fail "rbac.apiGroups and rbac.extraApiGroups may hold neither \"*\" nor \"\", which include Secrets: set rbac.readSecrets for those" }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "tenure.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "tenure.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources:
      - configmaps
      - endpoints
      - limitranges
      - namespaces
      - nodes
      - persistentvolumeclaims
      - persistentvolumes
      - pods
      - podtemplates
      - replicationcontrollers
      - resourcequotas
      - serviceaccounts
      - services
      {{- if .Values.rbac.readSecrets }}
      - secrets
      {{- end }}
    verbs: [get, list, watch]
  - apiGroups:
      {{- toYaml $groups | nindent 6 }}
    resources: ["*"]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "tenure.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
{{ include "tenure.subjects" . }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "tenure.metadata" . | nindent 2 }}
rules:
  # Kubernetes cannot narrow `create` to a name.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $name }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "tenure.metadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
{{ include "tenure.subjects" . }}
{{- range .Values.gates.namespaces | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-gates
  namespace: {{ . | quote }}
  labels:
    {{- include "tenure.labels" $ | nindent 4 }}
rules:
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [patch]
  - apiGroups: [tenure.dev]
    resources: [rolloutgates/status]
    verbs: [update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-gates
  namespace: {{ . | quote }}
  labels:
    {{- include "tenure.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-gates}
{{ include "tenure.subjects" $ }}
{{- end }}
