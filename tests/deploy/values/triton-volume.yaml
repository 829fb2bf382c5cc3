models: [parts]
storage: {inputsClaim: pictures, outputsClaim: results}
triton: {enabled: true, gpus: 0, repository: {claim: models}, extraArgs: [--log-verbose=1]}
