"""A step of the text ensemble, for Triton's Python backend: the `str` method that its `method` parameter names."""

import json
from typing import Any

import numpy as np
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self.method = getattr(str, json.loads(args["model_config"])["parameters"]["method"]["string_value"])

    def execute(self, requests: list[Any]) -> list[Any]:
        return [self.answer(request) for request in requests]

    def answer(self, request: Any) -> Any:
        texts = [item.decode(errors="replace") for item in request.inputs()[0].as_numpy()]
        if "fail" in texts:
            return triton.InferenceResponse([], triton.TritonError("asked to fail"))
        results = np.array([self.method(text).encode() for text in texts], dtype=object)
        return triton.InferenceResponse([triton.Tensor("RESULT", results)])
