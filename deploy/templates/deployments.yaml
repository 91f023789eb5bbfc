{{- $timeout := int .Values.server.requestTimeoutSeconds }}
{{- $commands := dict
  "scheduler" (list "scheduler")
  "worker" (list "worker" "--concurrency" (toString .Values.worker.concurrency))
  "server" (list "serve" "--request-timeout" (printf "%ds" $timeout))
}}
{{- range $role, $command := $commands }}
{{- $own := index $.Values $role }}
{{- $reachesStorage := ne $role "scheduler" }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "offcut.name" $ }}-{{ $role }}
  labels: {{- include "offcut.labels" $ | nindent 4 }}
spec:
  {{- if not (dig "autoscaling" "enabled" false $own) }}
  replicas: {{ $own.replicas }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "offcut.selector" $ | nindent 6 }}
      app.kubernetes.io/component: {{ $role }}
  template:
    metadata:
      labels:
        {{- include "offcut.labels" $ | nindent 8 }}
        app.kubernetes.io/component: {{ $role }}
        {{- if $reachesStorage }}
        {{- range $label, $value := $.Values.serviceAccount.podLabels }}
        {{ $label }}: {{ $value | quote }}
        {{- end }}
        {{- end }}
      annotations: {{- toYaml $.Values.podAnnotations | nindent 8 }}
    spec:
      {{- if $reachesStorage }}
      serviceAccountName: {{ include "offcut.serviceAccount" $ }}
      {{- end }}
      # A server answers the requests under way, and a worker hands its jobs back.
      terminationGracePeriodSeconds: {{ ternary (add $timeout 10) 30 (eq $role "server") }}
      {{- include "offcut.pod" $ | nindent 6 }}
      containers:
        - name: {{ $role }}
          args: {{ concat $command (list "--listen" "0.0.0.0:8080") | toJson }}
          ports: [{ name: http, containerPort: 8080 }]
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 30
          # It does not ask Postgres, since a restart cannot mend that.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: {{ ternary "/readyz" "/healthz" (eq $role "server") }}, port: http }
            timeoutSeconds: 5
          resources: {{- toYaml $own.resources | nindent 12 }}
          envFrom: {{- toYaml $.Values.envFrom | nindent 12 }}
          {{- include "offcut.container" $ | nindent 10 }}
            - name: OFFCUT_REDIS_URL
              valueFrom:
                secretKeyRef: { name: {{ $.Values.redis.secret | quote }}, key: {{ $.Values.redis.key | quote }} }
            - { name: OFFCUT_LEASE, value: {{ $.Values.lease | quote }} }
            {{- with $.Values.installation }}
            - { name: OFFCUT_INSTALLATION, value: {{ . | quote }} }
            {{- end }}
            {{- with $.Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
{{- end }}
