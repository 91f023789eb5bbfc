{{- if .Values.monitoring.enabled }}
{{- $labels := merge (include "offcut.labels" . | fromYaml) .Values.monitoring.labels | toYaml }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "offcut.name" . }}
  labels: {{- $labels | nindent 4 }}
spec:
  # Every process gives the same figures from the catalog, so the many workers are left out.
  selector:
    matchLabels: {{- include "offcut.selector" . | nindent 6 }}
    matchExpressions:
      - { key: app.kubernetes.io/component, operator: In, values: [scheduler, server] }
  podMetricsEndpoints: [{ port: http, path: /metrics }]
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "offcut.name" . }}
  labels: {{- $labels | nindent 4 }}
spec: {{- .Files.Get "alerts.yml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
