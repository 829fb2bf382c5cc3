"""The config.pbtxt with which model.py serves ONNX files."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import efficientnms
import onnxruntime

BACKEND = 'backend: "python"'
ON_CPU = "instance_group { kind: KIND_CPU }"
# The traits that model.py acts on. It finds them among the parameters.
RUN_TIME_TRAITS = {"efficientnms", "nhwc", "replay"}
# ONNX's other element types have the same names in Triton, in capitals.
FLOAT_TYPES = {"float16": "FP16", "float": "FP32", "double": "FP64"}


@dataclass
class Tensor:
    name: str
    data_type: str
    shape: list[int]


def described(versions: list[list[Any]]) -> list[Tensor]:
    """The tensors that a model's versions share. An axis is -1 if it is free or differs between them."""
    if len({tuple((tensor.name, tensor.type, len(tensor.shape)) for tensor in version) for version in versions}) > 1:
        sys.exit("The versions of a model share one configuration, so their tensors' names, types and ranks must agree")
    tensors = []
    for alike in zip(*versions, strict=True):
        element = alike[0].type.removeprefix("tensor(").removesuffix(")")
        axes = zip(*(tensor.shape for tensor in alike), strict=True)
        shape = [axis[0] if isinstance(axis[0], int) and len(set(axis)) == 1 else -1 for axis in axes]
        tensors.append(Tensor(alike[0].name, FLOAT_TYPES.get(element, element.upper()), shape))
    return tensors


def efficientnms_outputs(batch: int, floats: str) -> list[Tensor]:
    rows = efficientnms.ROWS
    shapes = [[batch, 1], [batch, rows, 4], [batch, rows], [batch, rows]]
    return list(map(Tensor, efficientnms.NAMES, ["INT32", floats, floats, "INT32"], shapes))


def tensor_list(tensors: list[Tensor], stem: str, traits: set[str]) -> str:
    entries = []
    for index, tensor in enumerate(tensors):
        name = f"{stem}__{index}" if "inferentia" in traits else tensor.name
        # With a max_batch_size, Triton puts the batch axis in front by itself.
        dims = tensor.shape[1:] if "batch" in traits else tensor.shape
        entries.append(f'{{ name: "{name}" data_type: TYPE_{tensor.data_type} dims: {dims} }}')
    return f"[{', '.join(entries)}]"


def parameter(key: str, value: str = "yes") -> str:
    return f'parameters {{ key: "{key}" value {{ string_value: {json.dumps(value, ensure_ascii=False)} }} }}'


def for_files(versions: list[Path], traits: set[str]) -> str:
    sessions = [onnxruntime.InferenceSession(file) for file in versions]
    inputs = described([session.get_inputs() for session in sessions])
    outputs = described([session.get_outputs() for session in sessions])
    batch = inputs[0].shape[0]
    if "nhwc" in traits:
        inputs = [replace(tensor, shape=[tensor.shape[axis] for axis in (0, 2, 3, 1)]) for tensor in inputs]
    if "efficientnms" in traits:
        outputs = efficientnms_outputs(batch, outputs[0].data_type)
    lines = [
        BACKEND,
        ON_CPU,
        f"input {tensor_list(inputs, 'images', traits)}",
        f"output {tensor_list(outputs, 'output', traits)}",
        *map(parameter, sorted(traits & RUN_TIME_TRAITS)),
    ]
    if "batch" in traits:
        if batch != -1:
            sys.exit(f"`batch` needs a free batch axis, and {versions[0]} has {batch}")
        lines += ["max_batch_size: 8", "dynamic_batching { max_queue_delay_microseconds: 50000 }"]
    if "names" in traits:
        names = sessions[-1].get_modelmeta().custom_metadata_map["names"]
        lines.append(parameter("metadata", f"{{'names': {names}}}"))
    if len(versions) > 1:
        lines.append("version_policy { all {} }")
    return "\n".join(lines) + "\n"
