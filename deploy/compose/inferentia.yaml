# Runs Triton on AWS Inferentia. A model compiled for Neuron is no ONNX file, so nothing is packaged: the repository is
# the one that Triton's gen_triton_model.py wrote, and the image is a Triton with the Neuron packages added.
services:
  package:
    profiles: [never]

  triton:
    image: ${TRITON_IMAGE:?name a Triton image that has the Neuron packages}
    devices:
      - /dev/neuron0
    depends_on: !reset []
    volumes: !override
      - type: bind
        source: ${MODEL_REPOSITORY:?name the folder that holds the Python-backend model}
        target: /models
        read_only: true
