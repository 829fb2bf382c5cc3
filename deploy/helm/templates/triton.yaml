{{- with .Values.triton }}{{ if .enabled }}
{{- $name := printf "%s-triton" (include "seggate.name" $) }}
{{- $self := list $ "triton" }}
{{- if eq (empty .repository.s3) (empty .repository.claim) }}
  {{- fail "give one of triton.repository.s3 and triton.repository.claim" }}
{{- end }}
{{- $resources := deepCopy .resources }}
{{- if .gpus }}{{ $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" .gpus)) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  {{- if not .autoscaling.enabled }}
  replicas: {{ .replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "seggate.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "seggate.labels" $self | nindent 8 }}
    spec:
      {{- include "seggate.podSecurity" 1000 | nindent 6 }}
      terminationGracePeriodSeconds: 45
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      containers:
        - name: triton
          image: {{ quote .image }}
          {{- include "seggate.containerSecurity" $ | nindent 10 }}
          args:
            - tritonserver
            - {{ printf "--model-repository=%s" (.repository.s3 | default "/models") | quote }}
            # One broken model must not take the others out of the Service; the gateway asks about each.
            - --exit-on-error=false
            - --strict-readiness=false
            {{- range .extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: HOME, value: /tmp}
          {{- with .s3Secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 8001}
            - {name: metrics, containerPort: 8002}
          startupProbe:
            httpGet: {path: /v2/health/live, port: http}
            periodSeconds: 5
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /v2/health/live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /v2/health/ready, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson $resources }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: shm, mountPath: /dev/shm}
            {{- if .repository.claim }}
            - {name: models, mountPath: /models, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: shm, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
        {{- with .repository.claim }}
        - {name: models, persistentVolumeClaim: {claimName: {{ quote . }}, readOnly: true}}
        {{- end }}
---
# Headless: its name stands for every ready pod, and the gateway balances over them.
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "seggate.selector" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 8001}
    - {name: metrics, port: 8002}
{{- with .autoscaling }}{{ if .enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}}
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  metrics:
    - type: Pods
      pods:
        metric: {name: triton_queue_milliseconds}
        target: {type: AverageValue, averageValue: {{ quote .queueMilliseconds }}}
{{- end }}{{ end }}
{{- end }}{{ end }}
