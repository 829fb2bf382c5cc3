models: [parts]
passthrough: [ocr]
labels: [bolt, nut]
config: |
  [[models]]
  name = "other"
flags: {conf: 0.4, max_memory_mib: 1000000, boxes: false, classes: [bolt, nut]}
backend: {url: "grpcs://triton.example.com", host: parts.example.com, tokenSecret: token, caSecret: ca, certSecret: cert}
autoscaling: {enabled: false}
image: {tag: 1, pullSecrets: [{name: registry}]}
