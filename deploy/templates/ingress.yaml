{{- if .Values.server.ingress.enabled }}
{{- $ingress := .Values.server.ingress }}
{{- $host := required "set server.ingress.host" $ingress.host | quote }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "offcut.name" . }}
  labels: {{- include "offcut.labels" . | nindent 4 }}
  annotations: {{- toYaml $ingress.annotations | nindent 4 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  tls:
    - hosts: [{{ $host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ . | quote }}
      {{- end }}
  rules:
    - host: {{ $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "offcut.name" . }}, port: { name: http } }
{{- end }}
