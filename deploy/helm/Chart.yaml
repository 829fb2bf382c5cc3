apiVersion: v2
name: seggate
description: Instance segmentation over HTTP, with its own Triton or in front of yours
type: application
version: 0.3.0
appVersion: 0.3.0
# For the sleep before a pod stops, which needs no shell in the image.
kubeVersion: ">=1.30.0-0"
