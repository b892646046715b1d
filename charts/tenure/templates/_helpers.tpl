{{- define "tenure.name" -}}
{{- ternary .Release.Name (printf "%s-tenure" .Release.Name) (contains "tenure" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "tenure.selector" -}}
app.kubernetes.io/name: tenure
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tenure.labels" -}}
{{ include "tenure.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{- define "tenure.metadata" -}}
name: {{ include "tenure.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "tenure.labels" . | nindent 2 }}
{{- end -}}

{{- define "tenure.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ include "tenure.name" . }}
    namespace: {{ .Release.Namespace | quote }}
{{- end -}}
