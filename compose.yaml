# `docker compose up` serves the demo on Triton, and `MODEL=best.onnx docker compose up` serves yours.
# docs/deploying.md has the variables, and the files that add a GPU or Inferentia.
name: seggate

x-seggate: &seggate
  image: seggate
  pull_policy: build
  build:
    context: .
    target: ${IMAGE_TARGET:-}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  package:
    <<: *seggate
    image: seggate-package
    command: [package, /model.onnx, "--name=${MODEL_NAME:-yolo}", --repository=/data/models, --skip-unchanged]
    environment:
      SEGGATE_COMPACT: ${COMPACT:-auto}
      SEGGATE_RESIZE: ${RESIZE:-letterbox}
    healthcheck:
      disable: true
    volumes:
      - type: bind
        source: ${MODEL:-./models/demo.onnx}
        target: /model.onnx
        read_only: true
        bind:
          create_host_path: false
      - models:/data/models

  # The gateway is not root, so it can write to outputs/ only as the folder's owner. A folder of root's, as Docker makes
  # a missing one, is given to the gateway's user. No other user's folder is changed.
  permissions:
    image: busybox:1.37
    command:
      - sh
      - -c
      - |
        uid=$$(stat -c %u /outputs) gid=$$(stat -c %g /outputs)
        case $$uid in
          ${RUN_AS_UID:-1000}) ;;
          0) chown ${RUN_AS_UID:-1000}:${RUN_AS_GID:-1000} /outputs ;;
          *) echo "The gateway must run as the owner of outputs/. Put the lines RUN_AS_UID=$$uid and RUN_AS_GID=$$gid in .env." >&2
             exit 1 ;;
        esac
    network_mode: none
    volumes:
      - ./outputs:/outputs

  triton:
    image: ${TRITON_IMAGE:-nvcr.io/nvidia/tritonserver:26.06-py3}
    command:
      - tritonserver
      - --model-repository=/models
      # It polls, so that a later `up` with another model needs no restart.
      - --model-control-mode=poll
      - --repository-poll-secs=5
      # A version that fails to load must neither stop it nor leave it unhealthy; the gateway asks about the model.
      - --exit-on-error=false
      - --strict-readiness=false
    shm_size: 1g
    restart: unless-stopped
    depends_on:
      package:
        condition: service_completed_successfully
    healthcheck:
      test: [CMD, curl, -fsS, "http://localhost:8000/v2/health/ready"]
      interval: 5s
      start_period: 5m
    volumes:
      - models:/models:ro

  gateway:
    <<: *seggate
    user: ${RUN_AS_UID:-1000}:${RUN_AS_GID:-1000}
    environment:
      SEGGATE_BACKEND: grpc://triton:8001
      SEGGATE_MODEL: ${MODEL_NAME:-yolo}
    env_file:
      - path: seggate.env
        required: false
    ports:
      # Only this machine can connect. Put SEGGATE_API_KEYS in seggate.env before you publish it to others.
      - ${PUBLISH:-127.0.0.1:80}:8080
    restart: unless-stopped
    stop_grace_period: 45s
    depends_on:
      permissions:
        condition: service_completed_successfully
      triton:
        condition: service_healthy
    volumes:
      # An uploaded video lies here while it is worked on.
      - spool:/tmp
      - ./inputs:/data/inputs:ro
      - ./outputs:/data/outputs

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:9090:9090
    restart: unless-stopped
    volumes:
      - ./deploy/compose/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/helm/monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus

  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/seggate.json
    ports:
      - 127.0.0.1:3000:3000
    restart: unless-stopped
    depends_on: [prometheus]
    volumes:
      - ./deploy/compose/grafana-datasource.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./deploy/helm/monitoring/dashboard.json:/etc/grafana/seggate.json:ro

volumes:
  models:
  spool:
  metrics:
