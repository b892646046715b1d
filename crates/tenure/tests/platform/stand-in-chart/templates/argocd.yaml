{{- define "labels" }}{app.kubernetes.io/part-of: argocd, app.kubernetes.io/instance: {{ .Release.Name }}}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
  labels: {{ include "labels" . }}
data:
  {{- range $key, $value := .Values.configs.cm }}
  {{ $key }}: {{ toString $value | quote }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-rbac-cm
  labels: {{ include "labels" . }}
data: {{ toJson .Values.configs.rbac }}
---
apiVersion: v1
kind: Secret
metadata:
  name: argocd-secret
  labels: {{ include "labels" . }}
{{- with .Values.login }}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-login}
data: {login: {{ b64enc . }}}
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: argocd-application-controller
  labels: {{ include "labels" . }}
spec:
  replicas: 1
  serviceName: argocd-application-controller
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
    spec:
      containers:
        - name: controller
          image: {{ .Values.image }}
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: argocd-redis, key: auth}
            {{- range .Values.env }}
            - {{ toJson . }}
            {{- end }}
