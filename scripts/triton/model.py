"""A model for Triton's Python backend: the model.onnx in this folder, on ONNX Runtime."""

import json
from pathlib import Path
from typing import Any

import efficientnms
import numpy as np
import onnxruntime
import triton_python_backend_utils as triton
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def own_names(configured: list[dict[str, Any]], own: list[str]) -> dict[str, str]:
    """What the file calls each configured tensor. One that the configuration renamed is found by its position."""
    names = [tensor["name"] for tensor in configured]
    return {name: name if name in own else own[index] for index, name in enumerate(names)}


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = onnxruntime.SessionOptions()
        # Idle threads must not take the cores from the gateway under test.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(Path(__file__).parent / "model.onnx", settings)
        self.traits = set(config["parameters"])
        self.batches: bool = config["max_batch_size"] > 0
        self.file_outputs = [tensor.name for tensor in self.session.get_outputs()]
        produced = efficientnms.NAMES if "efficientnms" in self.traits else self.file_outputs
        self.inputs = own_names(config["input"], [tensor.name for tensor in self.session.get_inputs()])
        self.outputs = own_names(config["output"], produced)
        # The answer to repeat, by the shape of the input.
        self.recorded: dict[tuple[int, ...], Arrays] = {}

    def execute(self, requests: list[Any]) -> list[Any]:
        answers = map(self.replay, requests) if "replay" in self.traits else self.run_together(requests)
        return [self.response(request, arrays) for request, arrays in zip(requests, answers, strict=True)]

    def response(self, request: Any, arrays: Arrays) -> Any:
        names = request.requested_output_names()
        return triton.InferenceResponse([triton.Tensor(name, arrays[self.outputs[name]]) for name in names])

    def replay(self, request: Any) -> Arrays:
        shape = tuple(request.inputs()[0].shape())
        if shape not in self.recorded:
            self.recorded[shape] = self.run(self.feed(request))
        return self.recorded[shape]

    def run_together(self, requests: list[Any]) -> list[Arrays]:
        """One run for all. Triton puts requests in a batch only if their shapes agree after the first axis."""
        feeds = [self.feed(request) for request in requests]
        if len(feeds) == 1 or not self.batches:
            return [self.run(feed) for feed in feeds]
        arrays = self.run({name: np.concatenate([feed[name] for feed in feeds]) for name in feeds[0]})
        ends = np.cumsum([request.inputs()[0].shape()[0] for request in requests])
        parts = {name: np.split(array, ends[:-1]) for name, array in arrays.items()}
        return [{name: parts[name][index] for name in parts} for index in range(len(requests))]

    def feed(self, request: Any) -> Arrays:
        return {self.inputs[tensor.name()]: tensor.as_numpy() for tensor in request.inputs()}

    def run(self, feed: Arrays) -> Arrays:
        if "nhwc" in self.traits:
            feed = {name: array.transpose(0, 3, 1, 2) for name, array in feed.items()}
        arrays = self.session.run(None, feed)
        if "efficientnms" in self.traits:
            return efficientnms.outputs(arrays)
        return dict(zip(self.file_outputs, arrays, strict=True))
