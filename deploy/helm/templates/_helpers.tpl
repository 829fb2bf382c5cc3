{{/* Short enough for every suffix that is added to it. */}}
{{- define "seggate.name" -}}
{{- ternary .Release.Name (printf "%s-seggate" .Release.Name) (contains "seggate" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* These two take (list $ COMPONENT). */}}
{{- define "seggate.selector" -}}
app.kubernetes.io/name: seggate
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "seggate.labels" -}}
{{ include "seggate.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end -}}

{{/* Takes the user's id. With the next, it meets the "restricted" Pod Security Standard. */}}
{{- define "seggate.podSecurity" -}}
automountServiceAccountToken: false
{{/* A Service named seggate would otherwise add SEGGATE_ variables of its own. */ -}}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: {{ . }}
  runAsGroup: {{ . }}
  fsGroup: {{ . }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "seggate.containerSecurity" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{/* Requests keep coming until every client has heard that the pod is leaving. */ -}}
lifecycle:
  preStop:
    sleep: {seconds: 5}
{{- end -}}

{{/* The gateway's flags by name, as JSON. */}}
{{- define "seggate.flags" -}}
{{- $v := .Values -}}
{{- $flags := dict "log-format" "json" "model" (join "," $v.models) "passthrough" (join "," $v.passthrough) -}}
{{- $backends := compact (list $v.backend.url) -}}
{{- if $v.triton.enabled -}}
  {{- $backends = append $backends (printf "grpc://%s-triton.%s.svc:8001" (include "seggate.name" .) .Release.Namespace) -}}
{{- end -}}
{{- with $v.inferenceService -}}
  {{- if .name -}}
    {{- $host := printf "%s-predictor.%s.svc.cluster.local" .name (.namespace | default $.Release.Namespace) -}}
    {{- $backends = append $backends (printf "%s://%s:80" .scheme $host) -}}
    {{- $_ := set $flags "model" ($flags.model | default .name) -}}
  {{- end -}}
{{- end -}}
{{- if gt (len $backends) 1 -}}
  {{- fail "give only one of backend.url, inferenceService.name and triton.enabled" -}}
{{- end -}}
{{- if and $backends (not (or $flags.model $flags.passthrough $v.config)) -}}
  {{- fail "name the backend's model: --set models={NAME}" -}}
{{- end -}}
{{- $_ := set $flags "backend" (first $backends) -}}
{{- $_ := set $flags "backend-host" $v.backend.host -}}
{{- range $flag, $file := dict
  "labels" (and $v.labels "settings/labels.txt")
  "config" (and $v.config "settings/models.toml")
  "backend-token-file" (and $v.backend.tokenSecret "token/token")
  "backend-ca" (and $v.backend.caSecret "ca/ca.crt")
  "backend-cert" (and $v.backend.certSecret "cert/tls.crt")
  "backend-key" (and $v.backend.certSecret "cert/tls.key")
-}}
  {{- if $file }}{{ $_ := set $flags $flag (printf "/etc/seggate/%s" $file) }}{{ end -}}
{{- end -}}
{{- range $side := list "inputs" "outputs" -}}
  {{- $bucket := get $v.storage (printf "%sBucket" $side) -}}
  {{- if and $bucket (or (get $v.storage (printf "%sClaim" $side)) (not (hasPrefix "s3://" $bucket))) -}}
    {{- fail (printf "storage.%sBucket is like s3://bucket/prefix, and stands in place of the claim" $side) -}}
  {{- end -}}
  {{- $_ := set $flags $side $bucket -}}
{{- end -}}
{{- if not (or $v.storage.outputsClaim $v.storage.outputsBucket) }}{{ $_ := set $flags "overlay" "inline" }}{{ end -}}
{{- range $flag, $value := $flags }}{{ if not $value }}{{ $_ := unset $flags $flag }}{{ end }}{{ end -}}
{{- range $flag, $value := $v.flags -}}
  {{- $text := ternary $value (toJson $value) (kindIs "string" $value) -}}
  {{- $_ := set $flags (replace "_" "-" $flag) (ternary (join "," $value) $text (kindIs "slice" $value)) -}}
{{- end -}}
{{- toJson $flags -}}
{{- end -}}
