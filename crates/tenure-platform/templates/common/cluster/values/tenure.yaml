# No image of the controller is published, so it is off and no gate acts. To turn it on, build
# tenure's Dockerfile, name the image and Prometheus, and set replicas to 1: see the README.
replicas: 0
image:
  repository: registry.example.com/tenure
prometheus:
  url: ""
argocd:
  tokenSecret: tenure-argocd
  # Argo CD's certificate is self-signed. With your own, use caConfigMap instead.
  options: --insecure
rbac: @@eks
  extraApiGroups: [external-secrets.io, karpenter.k8s.aws, karpenter.sh] @@eks
