apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: root
  namespace: {{ .Release.Namespace }}
spec:
  description: Creates Applications and projects, and can do nothing else
  sourceRepos: [{{ quote .Values.repoURL }}]
  destinations:
    - {server: "https://kubernetes.default.svc", namespace: {{ .Release.Namespace }}}
  namespaceResourceWhitelist:
    - {group: argoproj.io, kind: Application}
    - {group: argoproj.io, kind: ApplicationSet}
    - {group: argoproj.io, kind: AppProject}
---
# It has no finalizer, so destroying this release deletes nothing else.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: root
  namespace: {{ .Release.Namespace }}
spec:
  project: root
  source:
    repoURL: {{ quote .Values.repoURL }}
    targetRevision: {{ quote .Values.branch }}
    path: {{ quote .Values.path }}
  destination:
    server: https://kubernetes.default.svc
    namespace: {{ .Release.Namespace }}
  # With RespectIgnoreDifferences, this lets `tenure pin` and a gate's revert hold.
  ignoreDifferences:
    - group: argoproj.io
      kind: Application
      managedFieldsManagers: [tenure-gate]
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [RespectIgnoreDifferences=true]
