global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # If the gateway has API keys, add `authorization: {credentials: KEY}` to this job.
  - job_name: seggate
    static_configs:
      - targets: ["gateway:8080"]
  - job_name: triton
    static_configs:
      - targets: ["triton:8002"]
