# It reads /platform/@@cluster@@/ and /workloads/@@cluster@@/, for the namespaces listed.
apiVersion: external-secrets.io/v1
kind: ClusterSecretStore
metadata:
  name: parameter-store
spec:
  provider:
    aws: {service: ParameterStore, region: "@@region@@"}
  conditions:
    - namespaces: [sample]
