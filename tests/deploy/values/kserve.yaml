inferenceService: {name: parts}
