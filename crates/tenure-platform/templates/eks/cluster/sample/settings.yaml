# Terraform's outputs reach a workload through SSM, and never through its manifests.
apiVersion: external-secrets.io/v1
kind: ExternalSecret
metadata:
  name: sample
  annotations:
    argocd.argoproj.io/sync-wave: "-1"
spec:
  secretStoreRef: {kind: ClusterSecretStore, name: parameter-store}
  data:
    - secretKey: VPC_ID
      remoteRef: {key: /platform/@@cluster@@/vpc-id}
