{{- if (.Values.dashboard).enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tfbell.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- merge (include "tfbell.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  tfbell.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
