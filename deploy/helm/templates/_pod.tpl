{{/* What the gateway's pods and the Job's have in common. */}}

{{- define "seggate.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote -}}
{{- end -}}

{{- define "seggate.variables" -}}
{{- range $flag, $value := include "seggate.flags" . | fromJson }}
- name: SEGGATE_{{ $flag | replace "-" "_" | upper }}
  value: {{ $value | quote }}
{{- end }}
{{- end -}}

{{/* These two give the names of the volumes and of what fills them, as JSON. */}}
{{- define "seggate.secrets" -}}
{{- with .Values.backend }}{{ dict "token" .tokenSecret "ca" .caSecret "cert" .certSecret | toJson }}{{ end -}}
{{- end -}}

{{- define "seggate.claims" -}}
{{- with .Values.storage }}{{ dict "inputs" .inputsClaim "outputs" .outputsClaim | toJson }}{{ end -}}
{{- end -}}

{{- define "seggate.volumeMounts" -}}
- {name: cache, mountPath: /data/cache}
- {name: spool, mountPath: /tmp}
- {name: settings, mountPath: /etc/seggate/settings}
{{- range $volume, $secret := include "seggate.secrets" . | fromJson }}{{ if $secret }}
- {name: {{ $volume }}, mountPath: /etc/seggate/{{ $volume }}}
{{- end }}{{ end }}
{{- range $volume, $claim := include "seggate.claims" . | fromJson }}{{ if $claim }}
- {name: {{ $volume }}, mountPath: /data/{{ $volume }}, readOnly: {{ eq $volume "inputs" }}}
{{- end }}{{ end }}
{{- end -}}

{{- define "seggate.volumes" -}}
- {name: cache, emptyDir: {}}
- {name: spool, emptyDir: {}}
- {name: settings, configMap: {name: {{ include "seggate.name" . }}}}
{{- range $volume, $secret := include "seggate.secrets" . | fromJson }}{{ if $secret }}
- {name: {{ $volume }}, secret: {secretName: {{ quote $secret }}}}
{{- end }}{{ end }}
{{- range $volume, $claim := include "seggate.claims" . | fromJson }}{{ if $claim }}
- {name: {{ $volume }}, persistentVolumeClaim: {claimName: {{ quote $claim }}}}
{{- end }}{{ end }}
{{- end -}}
