apiVersion: v2
name: argo-cd
version: 10.1.1
