image: argocd:good
env: []
