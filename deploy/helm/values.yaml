image:
  # Where you pushed the image that the Dockerfile builds.
  repository: seggate
  # By default the chart's appVersion.
  tag: ""
  pullSecrets: []

# Names on the backend; the first is the default. With no backend: URLs or official names, or none for the demo.
models: []
# Other models on the backend, to be offered under /v2.
passthrough: []
# Class names, for models that carry none.
labels: []
# The text of a --config file.
config: ""
# Any other flag by its name, such as {conf: 0.4, max-running: 32}.
flags: {}
# A Secret whose entry `keys` holds API keys, separated by commas.
apiKeysSecret: ""

# An existing server. Give at most one of backend.url, inferenceService.name and triton.enabled.
backend:
  # Such as grpc://triton-headless.ml:8001. A headless Service lets the gateway balance over its pods.
  url: ""
  # The Host header, for an ingress that routes by it.
  host: ""
  # A Secret with the entry `token`.
  tokenSecret: ""
  # A Secret with the entry `ca.crt`, and one of type kubernetes.io/tls with a client certificate.
  caSecret: ""
  certSecret: ""

# A KServe InferenceService that speaks protocol v2. Its name is also the model's, unless `models` says otherwise.
inferenceService:
  name: ""
  # By default the release's.
  namespace: ""
  # http, or grpc if its container port is named h2c.
  scheme: http

storage:
  # A claim with the pictures that file_id reads.
  inputsClaim: ""
  # A ReadWriteMany claim. Without one or a bucket, overlays come inline: a stored one could lie on another pod.
  outputsClaim: ""
  # In place of either claim: s3://bucket/prefix.
  inputsBucket: ""
  outputsBucket: ""
  # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and AWS_REGION or AWS_ENDPOINT_URL.
  bucketSecret: ""
  # Or an existing ServiceAccount that has a role for the buckets.
  serviceAccount: ""

# Runs `seggate predict` over a folder of the inputs, in several pods. It needs a claim or a bucket for both sides.
job:
  enabled: false
  # By default all inputs. Results go to the same place in the outputs.
  folder: ""
  shards: 4
  # How many shards run at once; by default all.
  parallelism: 0
  # How often a shard with a failed picture is run again. An eviction does not count.
  retries: 2
  # Flags for the Job alone, such as [--format=yolo].
  extraArgs: []

# Used while autoscaling is off.
replicas: 2
autoscaling:
  enabled: true
  minReplicas: 2
  maxReplicas: 10
  cpuPercent: 70
maxUnavailable: 1
resources:
  requests: {cpu: "1", memory: 1Gi}
  # About 500 MiB more than max-memory-mib, which is 2048 unless `flags` says otherwise.
  limits: {memory: 2560Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []

ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecret: ""
  # If your controller limits a request's body, raise that limit here, to 4100 MiB for the largest video.
  # For ingress-nginx, whose limit is 1 MB: {nginx.ingress.kubernetes.io/proxy-body-size: 4100m}
  # /live and the page's camera need a controller that passes WebSockets and the Host header on, as ingress-nginx does.
  annotations: {}

monitoring:
  # These two need the Prometheus operator.
  serviceMonitor: false
  alerts: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # What your Prometheus selects monitors and rules by, such as {release: kube-prometheus-stack}.
  labels: {}
  # With apiKeysSecret: a Secret whose entry `key` holds one of those keys.
  apiKeySecret: ""

triton:
  enabled: false
  # `seggate package` says which image a model needs.
  image: nvcr.io/nvidia/tritonserver:26.06-py3
  gpus: 1
  # Give one of the two.
  repository:
    # Such as s3://bucket/models.
    s3: ""
    claim: ""
  # A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_DEFAULT_REGION.
  s3Secret: ""
  extraArgs: []
  replicas: 1
  # It needs prometheus-adapter, with the rule in monitoring/adapter-values.yaml.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 4
    queueMilliseconds: 50
  resources:
    requests: {cpu: "2", memory: 4Gi}
  nodeSelector: {}
  tolerations:
    - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
