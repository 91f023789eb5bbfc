# It runs before the other pods are made or replaced, and so before the chart's own service account exists.
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "offcut.name" . }}-migration
  labels: {{- include "offcut.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 3
  template:
    metadata:
      labels:
        {{- include "offcut.labels" . | nindent 8 }}
        app.kubernetes.io/component: migration
    spec:
      restartPolicy: Never
      {{- include "offcut.pod" . | nindent 6 }}
      containers:
        - name: migration
          args: [migrate]
          resources: {{- toYaml .Values.migration.resources | nindent 12 }}
          {{- include "offcut.container" . | nindent 10 }}
