{{- range $kind := list "Application" "AppProject" "ApplicationSet" }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ lower $kind }}s.argoproj.io
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: {{ $kind }}, plural: {{ lower $kind }}s}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            {{- range list "spec" "status" "operation" }}
            {{ . }}: {type: object, x-kubernetes-preserve-unknown-fields: true}
            {{- end }}
{{- end }}
