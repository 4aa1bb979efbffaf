{{/* `(.Values.a).b` allows for a missing `a`, as under --reuse-values from 0.1.0. */}}

{{/* Short enough for the suffixes that the admin Service and a StatefulSet's revisions add. */}}
{{- define "tfbell.name" -}}
{{- $app := .Values.nameOverride | default "tfbell" -}}
{{- $name := ternary .Release.Name (print .Release.Name "-" $app) (contains $app .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 52 | trimSuffix "-" -}}
{{- end -}}

{{/* Empty for the namespace's default account. */}}
{{- define "tfbell.serviceAccount" -}}
{{- $account := .Values.serviceAccount | default (dict "create" false) -}}
{{- $account.name | default (ternary (include "tfbell.name" .) "" $account.create) -}}
{{- end -}}

{{- define "tfbell.selector" -}}
app.kubernetes.io/name: {{ .Values.nameOverride | default "tfbell" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "tfbell.labels" -}}
{{ include "tfbell.selector" . }}
app.kubernetes.io/part-of: tfbell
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

{{/*
The rules reload by themselves, so only what cannot be reloaded replaces the pods. That includes the
names of the variables: a running pod lacks a new one, and would stay on its old rules.
*/}}
{{- define "tfbell.restartChecksum" -}}
{{- $rules := fromYaml .Values.ruleFile -}}
{{- $texts := list $rules .Values.adminToken | toJson -}}
{{- range .Values.includes -}}
  {{- $texts = print $texts (fromYaml . | toJson) -}}
{{- end -}}
{{- $variables := regexFindAll "[$][{][A-Za-z_][A-Za-z0-9_]*(?:[}]|:-)" $texts -1 | uniq | sortAlpha -}}
{{- list $rules.redis (empty $rules.tls) $variables | toJson | sha256sum -}}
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
{{- if and .Values.existingConfigMap .Values.includes -}}
  {{- fail "`includes` goes into the chart's own ConfigMap: with existingConfigMap, add the files to that one" -}}
{{- end -}}
{{- if and .Values.persistence.existingClaim (gt (int .Values.replicas) 1) -}}
  {{- fail "persistence.existingClaim is for one replica, as each needs a volume of its own" -}}
{{- end -}}
{{- if not (or .Values.existingConfigMap (include "tfbell.usesRedis" .)) -}}
  {{- if gt (int .Values.replicas) 1 -}}
    {{- fail "several replicas need `redis` in ruleFile, or one could not resolve another's page" -}}
  {{- end -}}
  {{- if not .Values.persistence.enabled -}}
    {{- fail "without `redis` in ruleFile, persistence must be enabled, or a new pod would forget queued messages and open pages" -}}
  {{- end -}}
{{- end -}}
{{- if and (.Values.httpRoute).enabled (not .Values.httpRoute.parentRefs) -}}
  {{- fail "httpRoute.parentRefs is needed" -}}
{{- end -}}
{{- if and (or .Values.ingress.enabled (.Values.httpRoute).enabled) (not $listens) -}}
  {{- fail "an Ingress or HTTPRoute would lead nowhere, as ruleFile has `listen: off`" -}}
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
