"""A TorchServe handler that carries a model's tensors to and from seggate.

    torch-model-archiver --model-name yolo --version 1 --serialized-file best.onnx --handler handler.py \\
        --export-path store
    torchserve --start --model-store store --models yolo=yolo.mar --ts-config config.properties

A file named *.onnx runs on ONNX Runtime, which must be installed. Any other is loaded as TorchScript.

Requests and replies are application/octet-stream: a little-endian u32, that many bytes of JSON, then the raw
little-endian tensors in the JSON's order. The JSON is that of the Open Inference Protocol with its binary extension.
A request with no inputs asks for the model's description.
"""

import json
import logging
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Json = dict[str, Any]

DTYPES: dict[str, np.dtype[Any]] = {
    "BOOL": np.dtype("?"),
    **{f"UINT{8 * size}": np.dtype(f"<u{size}") for size in (1, 2, 4, 8)},
    **{f"INT{8 * size}": np.dtype(f"<i{size}") for size in (1, 2, 4, 8)},
    **{f"FP{8 * size}": np.dtype(f"<f{size}") for size in (2, 4, 8)},
}
DATATYPES = {dtype: name for name, dtype in DTYPES.items()}
# ONNX's other element types have the protocol's names, in small letters.
ONNX_FLOATS = {"float16": "FP16", "float": "FP32", "double": "FP64"}

logger = logging.getLogger(__name__)


class BadRequest(Exception):
    pass


class OnnxModel:
    platform = "onnxruntime_onnx"

    def __init__(self, file: Path, gpu: int | None) -> None:
        import onnxruntime

        providers: list[Any] = ["CPUExecutionProvider"]
        if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
            providers.insert(0, ("CUDAExecutionProvider", {"device_id": gpu or 0}))
        settings = onnxruntime.SessionOptions()
        # Workers share the cores, so the idle threads of one must not spin on them.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(str(file), settings, providers=providers)
        self.inputs = [self.describe(tensor) for tensor in self.session.get_inputs()]
        self.outputs = [self.describe(tensor) for tensor in self.session.get_outputs()]
        self.metadata = repr(self.session.get_modelmeta().custom_metadata_map)

    @staticmethod
    def describe(tensor: Any) -> Json:
        element = tensor.type.removeprefix("tensor(").removesuffix(")")
        shape = [axis if isinstance(axis, int) else -1 for axis in tensor.shape]
        return {"name": tensor.name, "datatype": ONNX_FLOATS.get(element, element.upper()), "shape": shape}

    def run(self, feed: Arrays) -> Arrays:
        arrays = self.session.run(None, feed)
        return {output["name"]: arrays[index] for index, output in enumerate(self.outputs)}


class TorchScriptModel:
    platform = "pytorch_torchscript"

    def __init__(self, file: Path, gpu: int | None) -> None:
        import torch

        self.device = f"cuda:{gpu}" if gpu is not None and torch.cuda.is_available() else "cpu"
        # YOLOv5 and Ultralytics put the class names and the input's size in this file, as JSON.
        extras = {"config.txt": b""}
        self.module = torch.jit.load(str(file), map_location=self.device, _extra_files=extras).eval()
        # A model that was exported in half precision takes its input so too.
        floats = (weights.dtype for weights in self.module.parameters() if weights.is_floating_point())
        self.dtype = next(floats, torch.float32)
        self.metadata = extras["config.txt"].decode() or "{}"
        self.inputs = [{"name": "images", "datatype": "FP32", "shape": self.input_shape(json.loads(self.metadata))}]
        # TorchScript does not declare them. A client learns them from a run.
        self.outputs: list[Json] = []

    @staticmethod
    def input_shape(config: Json) -> list[int]:
        if "shape" in config:
            return list(config["shape"])
        size = config.get("imgsz", -1)
        height, width = (size, size) if isinstance(size, int) else size
        return [config.get("batch", -1), config.get("channels", 3), height, width]

    def run(self, feed: Arrays) -> Arrays:
        import torch

        with torch.inference_mode():
            result = self.module(torch.tensor(feed["images"], dtype=self.dtype, device=self.device))
        return {f"output{index}": tensor.cpu().numpy() for index, tensor in enumerate(flattened(result))}


def flattened(result: Any) -> list[Any]:
    """The tensors in what a module returned, which may be tuples and lists within each other."""
    if isinstance(result, (tuple, list)):
        return [tensor for item in result for tensor in flattened(item)]
    return [] if result is None else [result]


def unframe(body: Any) -> tuple[Json, memoryview]:
    """A request's JSON, and the bytes after it."""
    if not isinstance(body, (bytes, bytearray)):
        raise BadRequest("the body must be application/octet-stream")
    end = 4 + int.from_bytes(body[:4], "little")
    if end > len(body):
        raise BadRequest("the body must start with the length of its JSON, as a little-endian u32")
    try:
        header = json.loads(body[4:end])
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"the JSON is malformed: {error}") from error
    if not isinstance(header, dict):
        raise BadRequest("the JSON must be an object")
    return header, memoryview(body)[end:]


def frame(header: Json, arrays: list[NDArray[Any]]) -> bytes:
    text = json.dumps(header).encode()
    return b"".join([len(text).to_bytes(4, "little"), text, *(np.ascontiguousarray(array).data for array in arrays)])


def tensors_in(header: Json, key: str) -> list[Json]:
    tensors = header.get(key) or []
    if not isinstance(tensors, list) or not all(
        isinstance(t, dict) and isinstance(t.get("name"), str) for t in tensors
    ):
        raise BadRequest(f"`{key}` must be a list of objects with names")
    return tensors


def fits(shape: Any, declared: list[int]) -> bool:
    if not isinstance(shape, list) or len(shape) != len(declared):
        return False
    return all(type(axis) is int and axis > 0 and declared[index] in (axis, -1) for index, axis in enumerate(shape))


def read_inputs(tensors: list[Json], data: memoryview, declared: list[Json]) -> Arrays:
    expected = {tensor["name"]: tensor for tensor in declared}
    if sorted(tensor["name"] for tensor in tensors) != sorted(expected):
        raise BadRequest(f"the inputs must be {list(expected)}")
    feed = {}
    for tensor in tensors:
        name, shape, wanted = tensor["name"], tensor.get("shape"), expected[tensor["name"]]
        if tensor.get("datatype") != wanted["datatype"] or not fits(shape, wanted["shape"]):
            raise BadRequest(f"`{name}` must be {wanted['datatype']} {wanted['shape']}")
        dtype = DTYPES[wanted["datatype"]]
        size = math.prod(tensor["shape"]) * dtype.itemsize
        parameters = tensor.get("parameters")
        if not isinstance(parameters, dict) or parameters.get("binary_data_size") != size or len(data) < size:
            raise BadRequest(f"`{name}` must have a binary_data_size of {size}, and that many bytes")
        # Copied, because the JSON's length leaves the tensor at any alignment.
        feed[name] = np.frombuffer(data[:size], dtype).reshape(tensor["shape"]).copy()
        data = data[size:]
    if len(data):
        raise BadRequest(f"{len(data)} bytes follow the last input")
    return feed


class Service:
    def __init__(self, context: Any) -> None:
        archive, properties = context.manifest["model"], context.system_properties
        file = Path(properties["model_dir"], archive["serializedFile"])
        gpu = properties.get("gpu_id")
        self.model = OnnxModel(file, gpu) if file.suffix.lower() == ".onnx" else TorchScriptModel(file, gpu)
        self.version: str = archive["modelVersion"]

    def description(self) -> Json:
        return {
            "versions": [self.version],
            "platform": self.model.platform,
            "inputs": self.model.inputs,
            "outputs": self.model.outputs,
            "parameters": {"metadata": self.model.metadata},
        }

    def answer(self, body: Any) -> bytes:
        header, data = unframe(body)
        inputs, requested = tensors_in(header, "inputs"), tensors_in(header, "outputs")
        if not inputs:
            return frame(self.description(), [])
        arrays = self.model.run(read_inputs(inputs, data, self.model.inputs))
        names = list(dict.fromkeys(tensor["name"] for tensor in requested)) or list(arrays)
        if not set(names).issubset(arrays):
            raise BadRequest(f"the outputs must be among {list(arrays)}")
        outputs = [
            {
                "name": name,
                "shape": arrays[name].shape,
                "datatype": DATATYPES[arrays[name].dtype],
                "parameters": {"binary_data_size": arrays[name].nbytes},
            }
            for name in names
        ]
        return frame({"model_version": self.version, "outputs": outputs}, [arrays[name] for name in names])

    def reply(self, request: Json, index: int, context: Any) -> bytes:
        """Never raises, since TorchServe would then fail the whole batch, and with a 503 that invites a retry."""
        try:
            body = self.answer(request.get("body"))
        except BadRequest as error:
            return refusal(context, index, 400, "BadRequestException", error)
        except Exception as error:
            logger.exception("The model failed")
            return refusal(context, index, 500, "InternalServerException", error)
        context.set_response_content_type(index, "application/octet-stream")
        return body


def refusal(context: Any, index: int, status: int, kind: str, error: Exception) -> bytes:
    """An error in the form of TorchServe's own."""
    context.set_response_status(status, kind, index)
    context.set_response_content_type(index, "application/json")
    return json.dumps({"code": status, "type": kind, "message": str(error)}).encode()


service: Service


def handle(batch: list[Json] | None, context: Any) -> list[bytes] | None:
    """TorchServe calls this once with no batch when a worker starts, and then for each batch."""
    global service
    if batch is None:
        service = Service(context)
        return None
    return [service.reply(request, index, context) for index, request in enumerate(batch)]
