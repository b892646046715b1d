apiVersion: v2
name: tenure
description: Ownership and drift metrics, and a gate that reverts Argo CD rollouts that burn their error budget
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
