# CRDs have an Application of their own, so that removing the controller removes no gate.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: tenure-crds
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "1"
spec:
  project: platform
  source:
    repoURL: "@@repo_url@@"
    targetRevision: "@@branch@@"
    path: charts/tenure/crds
  destination:
    server: https://kubernetes.default.svc
    namespace: tenure-system
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
---
# The controller. It runs no pod until its values name an image.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: tenure
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "2"
spec:
  project: platform
  source:
    repoURL: "@@repo_url@@"
    targetRevision: "@@branch@@"
    path: charts/tenure
    helm:
      skipCrds: true
      valueFiles: [/clusters/@@cluster@@/values/tenure.yaml]
  destination:
    server: https://kubernetes.default.svc
    namespace: tenure-system
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
---
# Gates live beside the Applications, where workloads may not write.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: gates
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "2"
spec:
  project: platform
  source:
    repoURL: "@@repo_url@@"
    targetRevision: "@@branch@@"
    path: platform/gates
  destination:
    server: https://kubernetes.default.svc
    namespace: argocd
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
