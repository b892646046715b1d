apiVersion: apps/v1
kind: Deployment
metadata:
  name: sample
spec:
  # No replicas: the autoscaler owns that field.
  selector:
    matchLabels: {app.kubernetes.io/name: sample}
  template:
    metadata:
      labels: {app.kubernetes.io/name: sample}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9898"}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: sample
          image: ghcr.io/stefanprodan/podinfo:6.9.2
          ports:
            - {name: http, containerPort: 9898}
          envFrom:
            - secretRef: {name: sample, optional: true}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
