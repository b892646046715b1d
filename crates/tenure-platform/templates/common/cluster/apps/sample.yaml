# A sample service. Copy this file for each workload.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: sample
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "4"
spec:
  project: workloads
  source:
    repoURL: "@@repo_url@@"
    targetRevision: "@@branch@@"
    path: workloads/sample
  destination:
    server: https://kubernetes.default.svc
    namespace: sample
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
