{{- $name := include "seggate.name" . }}
{{- $labels := merge (include "seggate.labels" (list . "monitoring") | fromYaml) .Values.monitoring.labels }}
{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: seggate
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  endpoints:
    - port: http
      {{- if .Values.apiKeysSecret }}
      authorization:
        credentials:
          name: {{ required "/metrics needs a key: give monitoring.apiKeySecret" .Values.monitoring.apiKeySecret | quote }}
          key: key
      {{- end }}
    {{- if .Values.triton.enabled }}
    - port: metrics
    {{- end }}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec: {{- .Files.Get "monitoring/alerts.yml" | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels: {{- merge (dict "grafana_dashboard" "1") $labels | toYaml | nindent 4 }}
data:
  seggate.json: {{ .Files.Get "monitoring/dashboard.json" | quote }}
{{- end }}
