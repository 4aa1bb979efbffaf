{{- if (.Values.networkPolicy).enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ include "tfbell.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tfbell.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "tfbell.selector" . | nindent 6 }}
  policyTypes: [Ingress{{ if .Values.networkPolicy.egress }}, Egress{{ end }}]
  ingress:
    {{- if include "tfbell.listens" . }}
    - ports: [{port: hooks}]
      {{- with .Values.networkPolicy.hooksFrom }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
    {{- /* To Kubernetes an empty `from` means everyone. */}}
    {{- with .Values.networkPolicy.adminFrom }}
    - ports: [{port: admin}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .Values.networkPolicy.egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
