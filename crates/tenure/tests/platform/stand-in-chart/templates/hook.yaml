{{- if .Values.endlessHook }}
apiVersion: batch/v1
kind: Job
metadata:
  name: argocd-redis-secret-init
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: init, image: "argocd:broken"}]
{{- end }}
