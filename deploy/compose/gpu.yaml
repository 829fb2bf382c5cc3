# Gives Triton NVIDIA GPUs. The host needs their driver and the NVIDIA Container Toolkit.
services:
  triton:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: ${GPUS:-1}
              capabilities: [gpu]
