# Declare no syncWindows here: `tenure pause` adds one, and a declared list would remove it again.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: platform
  namespace: argocd
spec:
  description: What the cluster needs before any workload
  sourceRepos:
    - "@@repo_url@@"
    - "@@argocd_chart_repo@@"
    - https://charts.external-secrets.io @@eks
    - https://github.com/external-secrets/external-secrets.git @@eks
    - https://kubernetes-sigs.github.io/metrics-server @@eks
    - public.ecr.aws/karpenter @@eks
  destinations:
    - {server: "https://kubernetes.default.svc", namespace: argocd}
    - {server: "https://kubernetes.default.svc", namespace: external-secrets} @@eks
    - {server: "https://kubernetes.default.svc", namespace: kube-node-lease} @@eks
    - {server: "https://kubernetes.default.svc", namespace: kube-system}
    - {server: "https://kubernetes.default.svc", namespace: tenure-system}
  clusterResourceWhitelist:
    - {group: "", kind: Namespace}
    - {group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration} @@eks
    - {group: apiextensions.k8s.io, kind: CustomResourceDefinition}
    - {group: apiregistration.k8s.io, kind: APIService} @@eks
    - {group: external-secrets.io, kind: ClusterSecretStore} @@eks
    - {group: karpenter.k8s.aws, kind: EC2NodeClass} @@eks
    - {group: karpenter.sh, kind: NodePool} @@eks
    - {group: rbac.authorization.k8s.io, kind: ClusterRole}
    - {group: rbac.authorization.k8s.io, kind: ClusterRoleBinding}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: workloads
  namespace: argocd
spec:
  description: Services, in their own namespaces and with nothing cluster-wide
  sourceRepos: ["@@repo_url@@"]
  destinations:
    - {server: "https://kubernetes.default.svc", namespace: sample}
  namespaceResourceBlacklist:
    - {group: "", kind: LimitRange}
    - {group: "", kind: ResourceQuota}
    - {group: argoproj.io, kind: Application}
    - {group: rbac.authorization.k8s.io, kind: "*"}
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: default
  namespace: argocd
spec:
  description: Closed, since Argo CD creates it allowing everything
  sourceRepos: []
  destinations: []
  clusterResourceWhitelist: []
  namespaceResourceBlacklist:
    - {group: "*", kind: "*"}
