apiVersion: v1
kind: Service
metadata:
  name: {{ include "offcut.name" . }}
  labels: {{- include "offcut.labels" . | nindent 4 }}
spec:
  type: {{ .Values.server.service.type }}
  selector:
    {{- include "offcut.selector" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports: [{ name: http, port: {{ .Values.server.service.port }}, targetPort: http }]
