groups:
  - name: seggate
    rules:
      - alert: SeggateGone
        expr: absent(seggate_model_ready)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway is being scraped.
      - alert: SeggateModelNotReady
        expr: max by (model) (seggate_model_ready) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No gateway can serve {{ $labels.model }}; /models gives the reason.
      - alert: SeggateFailing
        expr: >-
          sum by (model) (rate(seggate_requests_total{model!="",status=~"5.."}[5m]))
          / sum by (model) (rate(seggate_requests_total{model!=""}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the requests for {{ $labels.model }} fail.
      - alert: SeggateOverloaded
        expr: >-
          sum(rate(seggate_requests_total{status="429"}[5m]))
          / sum(rate(seggate_requests_total{route=~"/inference|.*/infer"}[5m])) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of requests are turned away. Add gateways if their CPU is full, and else Tritons.
      - alert: SeggateCameraDown
        expr: max by (camera) (seggate_camera_up) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Camera {{ $labels.camera }} is not being counted; /cameras gives the reason.
      - alert: SeggateCameraTooSlow
        expr: max by (camera) (seggate_camera_too_slow) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Too few frames of camera {{ $labels.camera }} reach the model, so its counts are unreliable.
      - alert: SeggateReceiverBehind
        expr: max by (receiver) (min_over_time(seggate_notify_backlog[5m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Events wait for {{ $labels.receiver }}, which is away or too slow; the gateway's log has the reason.
      - alert: SeggateEventsLost
        expr: sum by (receiver) (increase(seggate_notify_lost_events_total[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: Events were refused by {{ $labels.receiver }}, or expired before it took them.
      - alert: SeggateEventsNotStored
        expr: max(seggate_unstored_events) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The outputs folder does not take events, so a restart would lose them.
      - alert: TritonQueueing
        expr: >-
          sum by (model) (rate(nv_inference_queue_duration_us[5m]))
          / sum by (model) (rate(nv_inference_request_success[5m])) > 500000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests for {{ $labels.model }} wait over half a second in Triton.
