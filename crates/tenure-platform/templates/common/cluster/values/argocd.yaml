# Values of the argo-cd chart. Terraform installs with them once; Argo CD applies every later change.
configs:
  cm:
    # Set to false once single sign-on works: see the README.
    admin.enabled: true
    accounts.tenure: apiKey
    # Without this, sync waves among Applications wait for nothing. An Application that has synced
    # counts even while OutOfSync, or one object awaiting a prune would hold up every later wave.
    resource.customizations.health.argoproj.io_Application: |
      local status = obj.status or {}
      local synced = status.sync ~= nil and status.sync.status == "Synced"
      local applied = status.operationState ~= nil and status.operationState.phase == "Succeeded"
      if (synced or applied) and status.health ~= nil and status.health.status ~= nil then
        return {status = status.health.status, message = status.health.message}
      end
      return {status = "Progressing", message = "Waiting for a sync"}
  rbac:
    policy.default: ""
    policy.csv: |
      p, tenure, applications, get, */*, allow
      g, platform-viewers, role:readonly
      g, platform-break-glass, role:admin

# Not exposed: reach it with kubectl port-forward.
server:
  service:
    type: ClusterIP
  ingress:
    enabled: false

controller:
  metrics:
    enabled: true
    # Rendered only where the Prometheus Operator's CRDs exist.
    serviceMonitor:
      enabled: true

dex:
  enabled: false
notifications:
  enabled: false
