{{- if .Values.job.enabled }}
{{- $storage := .Values.storage }}
{{- if not (and (or $storage.inputsClaim $storage.inputsBucket) (or $storage.outputsClaim $storage.outputsBucket)) }}
{{- fail "job.enabled needs storage.inputsClaim or inputsBucket, and storage.outputsClaim or outputsBucket" }}
{{- end }}
{{- $folder := printf "/%s" .Values.job.folder | clean | trimSuffix "/" }}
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
  # A pod that is evicted, preempted or drained uses up no retry.
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
  template:
    metadata:
      labels: {{- include "seggate.labels" $self | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "seggate.podSecurity" 65532 | nindent 6 }}
      restartPolicy: Never
      {{- with .Values.storage.serviceAccount }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: predict
          image: {{ include "seggate.image" . }}
          {{- include "seggate.containerSecurity" . | nindent 10 }}
          args:
            - predict
            - {{ print ($storage.inputsBucket | default "/data/inputs" | trimSuffix "/") $folder | quote }}
            - {{ print "--outputs=" ($storage.outputsBucket | default "/data/outputs" | trimSuffix "/") $folder | quote }}
            - --shard=$(SHARD)/{{ int .Values.job.shards }}
            - --skip-existing
            {{- range .Values.job.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with .Values.storage.bucketSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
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
