{{- include "tfbell.refuseSenselessValues" . -}}
{{- if not .Values.existingConfigMap -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tfbell.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tfbell.labels" . | nindent 4 }}
data:
  {{- dict "tfbell.yaml" (include "tfbell.ruleFile" .) | toYaml | nindent 2 }}
  {{- range $path, $text := .Values.includes }}
  {{- dict (include "tfbell.includeKey" $path) $text | toYaml | nindent 2 }}
  {{- end }}
{{- end }}
