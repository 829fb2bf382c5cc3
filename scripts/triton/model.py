"""A model for Triton's Python backend: the model.onnx in this folder, on ONNX Runtime."""

import json
from pathlib import Path
from typing import Any

import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        # By position, because the configuration may have renamed them.
        self.output_names: list[str] = [output["name"] for output in config["output"]]
        self.replays: bool = "replay" in config["parameters"]
        self.recorded: list[Any] = []
        settings = onnxruntime.SessionOptions()
        # Idle threads must not take the cores from the gateway under test.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(Path(__file__).parent / "model.onnx", settings)

    def execute(self, requests: list[Any]) -> list[Any]:
        outputs = (map(triton.Tensor, self.output_names, self.run(request)) for request in requests)
        return [triton.InferenceResponse(list(tensors)) for tensors in outputs]

    def run(self, request: Any) -> list[Any]:
        feed = {self.session.get_inputs()[0].name: request.inputs()[0].as_numpy()}
        arrays: list[Any] = self.recorded or self.session.run(None, feed)
        if self.replays:
            self.recorded = arrays
        return arrays
