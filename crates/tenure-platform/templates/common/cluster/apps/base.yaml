# Namespaces, and what people may do by hand.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: base
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "1"
spec:
  project: platform
  source:
    repoURL: "@@repo_url@@"
    targetRevision: "@@branch@@"
    path: platform/base
  destination:
    server: https://kubernetes.default.svc
    namespace: kube-system
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
