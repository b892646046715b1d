# Argo CD manages itself. Terraform reads the first source, and the same values, to install it.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: argocd
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "1"
spec:
  project: platform
  sources:
    - repoURL: "@@argocd_chart_repo@@"
      chart: argo-cd
      targetRevision: "@@argocd_chart_version@@"
      helm:
        releaseName: argocd
        valueFiles: [$platform/clusters/@@cluster@@/values/argocd.yaml]
    - repoURL: "@@repo_url@@"
      targetRevision: "@@branch@@"
      ref: platform
  destination:
    server: https://kubernetes.default.svc
    namespace: argocd
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
