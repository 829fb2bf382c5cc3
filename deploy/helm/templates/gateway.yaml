{{- $name := include "seggate.name" . }}
{{- $self := list . "gateway" }}
{{- $settings := dict "labels.txt" (join "\n" .Values.labels) "models.toml" .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
data: {{- toYaml $settings | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "seggate.selector" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "seggate.labels" $self | nindent 8 }}
      annotations: {{- merge (dict "checksum/settings" (toJson $settings | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "seggate.podSecurity" 65532 | nindent 6 }}
      # The sleep, the deadline and the client's timeout.
      terminationGracePeriodSeconds: 50
      {{- with .Values.storage.serviceAccount }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "seggate.selector" $self | nindent 14 }}
      containers:
        - name: gateway
          image: {{ include "seggate.image" . }}
          {{- include "seggate.containerSecurity" . | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
          {{- with .Values.storage.bucketSecret }}
          envFrom: [{secretRef: {name: {{ quote . }}}}]
          {{- end }}
          env:
            {{- include "seggate.variables" . | nindent 12 }}
            {{- with .Values.apiKeysSecret }}
            - name: SEGGATE_API_KEYS
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: keys}
            {{- end }}
          # A model may have to be downloaded first.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          resources: {{ toJson .Values.resources }}
          volumeMounts: {{- include "seggate.volumeMounts" . | nindent 12 }}
      volumes: {{- include "seggate.volumes" . | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  selector: {{- include "seggate.selector" $self | nindent 4 }}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- include "seggate.labels" $self | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.maxUnavailable }}
  # While the backend is away no gateway is ready, and that must not hold up a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "seggate.selector" $self | nindent 6 }}
{{- with .Values.autoscaling }}{{ if .enabled }}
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
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: {{ .cpuPercent }}}
{{- end }}{{ end }}
