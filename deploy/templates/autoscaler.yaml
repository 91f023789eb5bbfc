{{- if .Values.worker.autoscaling.enabled }}
{{- $scaling := .Values.worker.autoscaling }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ include "offcut.name" . }}-worker
  labels: {{- include "offcut.labels" . | nindent 4 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ include "offcut.name" . }}-worker }
  minReplicas: {{ $scaling.minReplicas }}
  maxReplicas: {{ $scaling.maxReplicas }}
  metrics:
    - type: External
      external:
        metric: { name: offcut_queue_depth }
        target: { type: AverageValue, averageValue: {{ $scaling.waitingJobsPerWorker | quote }} }
    # The higher of the two counts wins, so an empty queue removes no worker that the running jobs need.
    - type: External
      external:
        metric: { name: offcut_jobs_running }
        target: { type: AverageValue, averageValue: {{ .Values.worker.concurrency | quote }} }
{{- end }}
