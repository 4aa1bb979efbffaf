{{/* Short enough for the suffixes that the admin Service and a StatefulSet's revisions add. */}}
{{- define "tfbell.name" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-tfbell") (contains "tfbell" .Release.Name) -}}
{{- $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{- define "tfbell.selector" -}}
app.kubernetes.io/name: tfbell
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tfbell.labels" -}}
{{ include "tfbell.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ print .Chart.Name "-" .Chart.Version | replace "+" "_" }}
{{- end -}}

{{/* Not empty unless the rule file says `listen: off`. */}}
{{- define "tfbell.listens" -}}
{{- $listen := (fromYaml .Values.ruleFile).listen | toString | lower -}}
{{- if not (has $listen (list "off" "false" "no")) }}true{{ end -}}
{{- end -}}

{{/* Not empty if the rule file names a Redis. */}}
{{- define "tfbell.usesRedis" -}}
{{- $redis := (fromYaml .Values.ruleFile).redis | default "off" | toString | lower -}}
{{- if not (has $redis (list "off" "false" "no")) }}true{{ end -}}
{{- end -}}

{{/* A ConfigMap's key cannot hold a slash. */}}
{{- define "tfbell.includeKey" -}}
{{- print (sha256sum . | trunc 8) "-" (base .) -}}
{{- end -}}

{{- define "tfbell.refuseSenselessValues" -}}
{{- $rules := fromYaml .Values.ruleFile -}}
{{- $listens := include "tfbell.listens" . -}}
{{- if $rules.Error -}}
  {{- fail (print "ruleFile is not a YAML map; `tfbell check` says more: " $rules.Error) -}}
{{- end -}}
{{- range list "destinations" "rules" -}}
  {{- if not (hasKey $rules .) -}}
    {{- fail (print "ruleFile has no `" . "`") -}}
  {{- end -}}
{{- end -}}
{{- range list "admin" "data_dir" (ternary "listen" "admin" (not (empty $listens))) -}}
  {{- if hasKey $rules . -}}
    {{- fail (print "take `" . "` out of ruleFile: the chart sets it") -}}
  {{- end -}}
{{- end -}}
{{- range $name, $team := $rules.teams -}}
  {{- $path := get (default dict $team) "include" | default "" | toString -}}
  {{- if and $path (not (regexMatch "^/|[$][{]" $path)) (not (hasKey $.Values.includes (clean $path))) -}}
    {{- fail (print "team " $name " includes " $path ", which `includes` lacks") -}}
  {{- end -}}
{{- end -}}
{{- if not (include "tfbell.usesRedis" .) -}}
  {{- if gt (int .Values.replicas) 1 -}}
    {{- fail "several replicas need `redis` in ruleFile, or one could not resolve another's page" -}}
  {{- end -}}
  {{- if not .Values.persistence.enabled -}}
    {{- fail "without `redis` in ruleFile, persistence must be enabled, or a new pod would forget queued messages and open pages" -}}
  {{- end -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not $listens) -}}
  {{- fail "an Ingress would lead nowhere, as ruleFile has `listen: off`" -}}
{{- end -}}
{{- if and .Values.ingress.enabled (not .Values.ingress.host) -}}
  {{- fail "ingress.host is needed" -}}
{{- end -}}
{{- end -}}

{{/*
The chart's keys go after the user's text, so that line numbers in errors hold. Only JSON is written
out afresh: in YAML, Helm would turn a bare `no` into false and 1.10 into 1.1.
*/}}
{{- define "tfbell.ruleFile" -}}
{{- $added := dict "admin" (dict "listen" ":9464" "token" .Values.adminToken) -}}
{{- if include "tfbell.listens" . -}}
  {{- $_ := set $added "listen" ":8080" -}}
{{- end -}}
{{- $text := print (trimSuffix "\n" .Values.ruleFile) "\n" (toYaml $added) -}}
{{- $json := .Values.ruleFile | trimPrefix "\ufeff" | fromJson -}}
{{- if not $json.Error -}}
  {{- $text = toYaml (merge $added $json) -}}
{{- else if not (fromYaml $text).admin -}}
  {{- fail "no key can be added to ruleFile: start its top-level keys at the margin, and end it without `...` or `---`" -}}
{{- end -}}
{{- print $text "\n" -}}
{{- end -}}
