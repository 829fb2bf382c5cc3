{{- if .Values.job.enabled }}
{{- if not (and .Values.storage.inputsClaim .Values.storage.outputsClaim) }}
{{- fail "job.enabled needs storage.inputsClaim and storage.outputsClaim" }}
{{- end }}
{{- $self := list . "job" }}
apiVersion: batch/v1
kind: Job
metadata:
  # A Job cannot be changed, so each upgrade makes a new one. It skips the pictures that are done.
  name: {{ include "seggate.name" . }}-job-{{ .Release.Revision }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  completionMode: Indexed
  completions: {{ int .Values.job.shards }}
  parallelism: {{ int (.Values.job.parallelism | default .Values.job.shards) }}
  backoffLimitPerIndex: {{ int .Values.job.retries }}
  template:
    metadata:
      labels: {{- include "seggate.labels" $self | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "seggate.podSecurity" 65532 | nindent 6 }}
      restartPolicy: Never
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: predict
          image: {{ include "seggate.image" . }}
          {{- include "seggate.containerSecurity" . | nindent 10 }}
          args:
            - predict
            - {{ printf "/data/inputs/%s" .Values.job.folder | clean | quote }}
            - {{ printf "/data/outputs/%s" .Values.job.folder | clean | printf "--outputs=%s" | quote }}
            - --shard=$(SHARD)/{{ int .Values.job.shards }}
            - --skip-existing
            {{- range .Values.job.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: SHARD
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            {{- include "seggate.variables" . | nindent 12 }}
          resources: {{ toJson .Values.resources }}
          volumeMounts: {{- include "seggate.volumeMounts" . | nindent 12 }}
      volumes: {{- include "seggate.volumes" . | nindent 8 }}
{{- end }}
