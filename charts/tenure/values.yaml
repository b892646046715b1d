image:
  # No image is published. Build the Dockerfile, push it, and name it here.
  repository: registry.example.com/tenure
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Every replica watches; the one that holds the Lease writes.
replicas: 1

prometheus:
  # Such as http://prometheus-operated.monitoring:9090. Without it no gate is Armed.
  url: ""
  # A Secret whose key `token` is sent as a bearer token.
  tokenSecret: ""

argocd:
  server: argocd-server.argocd.svc:443
  # A Secret whose key `token` is an Argo CD token that may get Applications and clusters.
  # Without it no Revert gate is Armed.
  tokenSecret: ""
  # As ARGOCD_OPTS: --plaintext, or --insecure for Argo CD's self-signed certificate.
  options: ""
  # A ConfigMap whose key `ca.crt` is what the server's certificate is checked against.
  caConfigMap: ""

webhook:
  # A Secret whose key `url` receives a JSON POST for each verdict of a gate.
  urlSecret: ""

gates:
  # Where Applications and their RolloutGates live. The controller may write nowhere else.
  namespaces: [argocd]

# The text of a tenure.toml: rule levels, waivers and the ownership contract.
config: ""

rbac:
  # Helm's release records and Argo CD's clusters are Secrets. Without this they are a blind spot.
  readSecrets: false
  # Read in full. Add your operators' groups to extraApiGroups; what is left out is a blind spot.
  apiGroups:
    - admissionregistration.k8s.io
    - apiextensions.k8s.io
    - apiregistration.k8s.io
    - apps
    - argoproj.io
    - autoscaling
    - batch
    - certificates.k8s.io
    - coordination.k8s.io
    - discovery.k8s.io
    - flowcontrol.apiserver.k8s.io
    - networking.k8s.io
    - node.k8s.io
    - policy
    - rbac.authorization.k8s.io
    - resource.k8s.io
    - scheduling.k8s.io
    - storage.k8s.io
    - tenure.dev
  extraApiGroups: []

# Both need the Prometheus Operator's CRDs.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}
alerts:
  enabled: false
  labels: {}

resources:
  requests: {cpu: 50m, memory: 128Mi}
  limits: {memory: 512Mi}

extraEnv: []
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
