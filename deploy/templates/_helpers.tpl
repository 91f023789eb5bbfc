{{/* It leaves room for the longest suffix within a name's 63 characters. */}}
{{- define "offcut.name" -}}
{{- $name := ternary .Release.Name (printf "%s-offcut" .Release.Name) (contains "offcut" .Release.Name) -}}
{{- $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "offcut.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "offcut.name" .) -}}
{{- end }}

{{- define "offcut.selector" -}}
app.kubernetes.io/name: offcut
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "offcut.labels" -}}
{{ include "offcut.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What every pod's spec has. */}}
{{- define "offcut.pod" -}}
# Offcut never calls the Kubernetes API. A workload identity's token is mounted apart from this one.
automountServiceAccountToken: false
# A Service's variables would begin with OFFCUT_ too.
enableServiceLinks: false
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 2 }}
nodeSelector: {{- toYaml .Values.nodeSelector | nindent 2 }}
tolerations: {{- toYaml .Values.tolerations | nindent 2 }}
# A search keeps a long listing in a temporary file, and the rest of the file system is read-only.
volumes: {{- toYaml (append .Values.volumes (dict "name" "offcut-tmp" "emptyDir" dict)) | nindent 2 }}
{{- end }}

{{/* What every container has. It ends inside `env`, so that the caller may add to that. */}}
{{- define "offcut.container" -}}
image: {{ printf "%s:%s" (required "set image.repository to where you pushed the image" .Values.image.repository) (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts: {{- toYaml (append .Values.volumeMounts (dict "name" "offcut-tmp" "mountPath" "/tmp")) | nindent 2 }}
env:
  - name: OFFCUT_DATABASE_URL
    valueFrom:
      secretKeyRef: { name: {{ .Values.database.secret | quote }}, key: {{ .Values.database.key | quote }} }
  - { name: OFFCUT_LOG_FORMAT, value: {{ .Values.logFormat | quote }} }
{{- end }}
