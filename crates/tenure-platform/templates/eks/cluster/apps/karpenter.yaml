# Upgrade the CRDs together with the controller.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter-crds
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "1"
spec:
  project: platform
  source:
    repoURL: public.ecr.aws/karpenter
    chart: karpenter-crd
    targetRevision: 1.14.1
  destination:
    server: https://kubernetes.default.svc
    namespace: kube-system
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
---
# Terraform names the queue after the cluster, and gives the ServiceAccount its role.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: karpenter
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "2"
spec:
  project: platform
  source:
    repoURL: public.ecr.aws/karpenter
    chart: karpenter
    targetRevision: 1.14.1
    helm:
      skipCrds: true
      valuesObject:
        settings:
          clusterName: "@@cluster@@"
          eksControlPlane: true
          interruptionQueue: "@@cluster@@-karpenter"
        controller:
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 1Gi}
  destination:
    server: https://kubernetes.default.svc
    namespace: kube-system
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
---
# The nodes that Karpenter may start.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: node-pools
  namespace: argocd
  annotations:
    argocd.argoproj.io/compare-options: ServerSideDiff=true
    argocd.argoproj.io/sync-wave: "3"
spec:
  project: platform
  source:
    repoURL: "@@repo_url@@"
    targetRevision: "@@branch@@"
    path: clusters/@@cluster@@/node-pools
  destination:
    server: https://kubernetes.default.svc
    namespace: kube-system
  syncPolicy:
    automated:
      selfHeal: true
    syncOptions: [ServerSideApply=true]
