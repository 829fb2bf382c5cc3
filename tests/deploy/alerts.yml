# For `promtool test rules`.
rule_files: [../../deploy/helm/monitoring/alerts.yml]

tests:
  - name: a healthy service, with one gateway starting and a few errors, raises nothing
    interval: 1m
    input_series:
      - {series: 'seggate_model_ready{model="m",pod="a"}', values: 1x30}
      - {series: 'seggate_model_ready{model="m",pod="b"}', values: 0x30}
      - {series: 'seggate_requests_total{route="/inference",model="m",status="200"}', values: 0+1000x30}
      - {series: 'seggate_requests_total{route="/inference",model="m",status="503"}', values: 0+10x30}
      - {series: 'seggate_requests_total{route="/inference",model="m",status="429"}', values: 0+5x30}
      - {series: 'seggate_requests_total{route="/readyz",status="503"}', values: 0+500x30}
      - {series: 'nv_inference_request_success{model="m"}', values: 0+1000x30}
      - {series: 'nv_inference_queue_duration_us{model="m"}', values: 0+100000000x30}
      - {series: 'seggate_notify_backlog{receiver="r"}', values: 0x12 3 1 0 2 2 0 1 1 0x10}
      - {series: 'seggate_notify_lost_events_total{receiver="r"}', values: 0x30}
      - {series: seggate_unstored_events, values: 0x30}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 20m, exp_samples: []}

  - name: each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'seggate_model_ready{model="m"}', values: 0x30}
      - {series: 'seggate_camera_up{camera="a"}', values: 0x30}
      - {series: 'seggate_camera_too_slow{camera="b"}', values: 1x30}
      - {series: 'seggate_requests_total{route="/inference",model="m",status="200"}', values: 0+100x30}
      - {series: 'seggate_requests_total{route="/inference",model="m",status="503"}', values: 0+10x30}
      - {series: 'seggate_requests_total{route="/v2/models/{name}/infer",model="m",status="429"}', values: 0+5x30}
      - {series: 'nv_inference_request_success{model="m"}', values: 0+100x30}
      - {series: 'nv_inference_queue_duration_us{model="m"}', values: 0+100000000x30}
      - {series: 'seggate_notify_backlog{receiver="r"}', values: 1x30}
      - {series: 'seggate_notify_lost_events_total{receiver="r"}', values: 0x5 1x25}
      - {series: seggate_unstored_events, values: 0+5x30}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SeggateModelNotReady"}', value: 1}
          - {labels: '{alertname="SeggateFailing"}', value: 1}
          - {labels: '{alertname="SeggateCameraDown"}', value: 1}
          - {labels: '{alertname="SeggateCameraTooSlow"}', value: 1}
          - {labels: '{alertname="SeggateOverloaded"}', value: 1}
          - {labels: '{alertname="SeggateReceiverBehind"}', value: 1}
          - {labels: '{alertname="SeggateEventsLost"}', value: 1}
          - {labels: '{alertname="SeggateEventsNotStored"}', value: 1}
          - {labels: '{alertname="TritonQueueing"}', value: 1}

  - name: so does the lack of any gateway, after a while
    interval: 1m
    input_series:
      - {series: 'seggate_model_ready{model="m"}', values: 1x5 stale}
    alert_rule_test:
      - {alertname: SeggateGone, eval_time: 7m, exp_alerts: []}
      - alertname: SeggateGone
        eval_time: 9m
        exp_alerts:
          - {exp_labels: {severity: critical}, exp_annotations: {summary: No gateway is being scraped.}}
