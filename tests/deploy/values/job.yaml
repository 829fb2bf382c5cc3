models: [parts]
backend:
  url: grpc://triton.ml:8001
storage:
  inputsClaim: pictures
  outputsClaim: results
job:
  enabled: true
  shards: 3
  folder: day 1
  extraArgs: [--format=yolo]
