{{- $name := include "tenure.name" . }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "tenure.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "tenure.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "tenure.labels" . | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum .Values.config }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "{{ required "image.repository must name the image that you built" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --listen=0.0.0.0:8080
            - --lease={{ $name }}
            - --namespace={{ .Release.Namespace }}
            {{- with .Values.prometheus.url }}
            - {{ printf "--prometheus=%s" . | quote }}
            {{- end }}
            {{- if .Values.prometheus.tokenSecret }}
            - --prometheus-token-file=/etc/tenure/prometheus/token
            {{- end }}
            {{- if .Values.config }}
            - --config=/etc/tenure/config/tenure.toml
            {{- end }}
          {{- if or .Values.argocd.tokenSecret .Values.webhook.urlSecret .Values.extraEnv }}
          env:
            {{- if .Values.argocd.tokenSecret }}
            - name: ARGOCD_SERVER
              value: {{ .Values.argocd.server | quote }}
            - name: ARGOCD_OPTS
              value: {{ printf "%s%s" .Values.argocd.options (ternary " --server-crt /etc/tenure/argocd/ca.crt" "" (not (empty .Values.argocd.caConfigMap))) | trim | quote }}
            - name: ARGOCD_AUTH_TOKEN
              valueFrom:
                # Optional, so that the controller runs before the token is made.
                secretKeyRef: {name: {{ .Values.argocd.tokenSecret | quote }}, key: token, optional: true}
            {{- end }}
            {{- with .Values.webhook.urlSecret }}
            - name: TENURE_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {name: {{ . | quote }}, key: url}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- end }}
          ports:
            - {name: http, containerPort: 8080, protocol: TCP}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: files, mountPath: /etc/tenure, readOnly: true}
      volumes:
        - name: files
          projected:
            sources:
              - configMap:
                  name: {{ $name }}
                  items: [{key: tenure.toml, path: config/tenure.toml}]
              {{- with .Values.prometheus.tokenSecret }}
              - secret:
                  name: {{ . | quote }}
                  items: [{key: token, path: prometheus/token}]
              {{- end }}
              {{- with .Values.argocd.caConfigMap }}
              - configMap:
                  name: {{ . | quote }}
                  items: [{key: ca.crt, path: argocd/ca.crt}]
              {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- range $key, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "tenure.metadata" . | nindent 2 }}
data:
  tenure.toml: {{ .Values.config | quote }}
