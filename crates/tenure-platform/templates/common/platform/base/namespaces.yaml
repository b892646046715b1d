apiVersion: v1
kind: Namespace
metadata:
  name: tenure-system
  labels: {pod-security.kubernetes.io/enforce: restricted}
  annotations: {argocd.argoproj.io/sync-options: "Prune=confirm,Delete=confirm"}
---
apiVersion: v1
kind: Namespace
metadata:
  name: sample
  labels: {pod-security.kubernetes.io/enforce: restricted}
  annotations: {argocd.argoproj.io/sync-options: "Prune=confirm,Delete=confirm"}
