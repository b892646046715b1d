{{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: platform-alerts
spec:
  {{- .Files.Get "rules.yaml" | nindent 2 }}
{{- else }}
# Without the Prometheus Operator, load this file into your Prometheus.
apiVersion: v1
kind: ConfigMap
metadata:
  name: platform-alerts
data:
  rules.yaml: {{ .Files.Get "rules.yaml" | quote }}
{{- end }}
