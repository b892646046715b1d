# Reverts a rollout of the sample that burns its error budget, once the controller is on.
apiVersion: tenure.dev/v1alpha1
kind: RolloutGate
metadata:
  name: sample
  namespace: argocd
spec:
  application: sample
  objective: 99.9
  errors: sum(increase(http_requests_total{namespace="sample",status=~"5.."}[{{window}}]))
  total: sum(increase(http_requests_total{namespace="sample"}[{{window}}]))
  action: Revert
