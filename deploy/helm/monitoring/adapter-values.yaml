# Values for the prometheus-adapter chart: the mean time that a request waits in each Triton pod's queue.
rules:
  custom:
    - seriesQuery: nv_inference_queue_duration_us{namespace!="",pod!=""}
      resources:
        overrides:
          namespace: {resource: namespace}
          pod: {resource: pod}
      name: {as: triton_queue_milliseconds}
      # The floor under the divisor makes an idle pod 0 rather than NaN.
      metricsQuery: >-
        sum by (<<.GroupBy>>) (rate(nv_inference_queue_duration_us{<<.LabelMatchers>>}[2m])) / 1000
        / clamp_min(sum by (<<.GroupBy>>) (rate(nv_inference_request_success{<<.LabelMatchers>>}[2m])), 0.01)
