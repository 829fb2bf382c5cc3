models: [parts]
apiKeysSecret: keys
ingress: {enabled: true, className: nginx, host: seggate.example.com, tlsSecret: tls}
monitoring: {serviceMonitor: true, alerts: true, dashboard: true, apiKeySecret: scraper, labels: {release: prometheus}}
triton:
  enabled: true
  gpus: 2
  repository: {s3: "s3://bucket/models"}
  s3Secret: aws
  autoscaling: {enabled: true}
