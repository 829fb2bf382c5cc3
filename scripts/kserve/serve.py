"""Runs KServe's Python server on 127.0.0.1 with ONNX files, on ONNX Runtime.

    scripts/python --kserve scripts/kserve/serve.py yolo=model.onnx

KServe reads its own flags too: --http_port, --grpc_port, --grpc_max_send_message_length and so on.

After a file's name:
  bare  list no tensors in the model's metadata, as a model does that does not override those methods
  slow  hold the server's one thread for 4 seconds more in each inference, as a large model on a CPU does
"""

import argparse
import time
from pathlib import Path
from typing import Any

import grpc.aio
import kserve
import onnxruntime
import uvicorn
from kserve.errors import InvalidInput
from kserve.utils.numpy_codec import from_np_dtype
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

TRAITS = {"bare", "slow"}
SLOW_SECONDS = 4
# ONNX's other element types have the protocol's names, in small letters.
FLOAT_TYPES = {"float16": "FP16", "float": "FP32", "double": "FP64"}


class OnnxModel(kserve.Model):
    def __init__(self, name: str, file: Path, traits: set[str]) -> None:
        super().__init__(name)
        settings = onnxruntime.SessionOptions()
        # Idle threads must not take the cores from the gateway under test.
        settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(file, settings)
        self.traits = traits
        self.ready = True

    def get_input_types(self) -> list[dict[str, Any]]:
        return [] if "bare" in self.traits else list(map(described, self.session.get_inputs()))

    def get_output_types(self) -> list[dict[str, Any]]:
        return [] if "bare" in self.traits else list(map(described, self.session.get_outputs()))

    def predict(self, payload: kserve.InferRequest, headers: dict[str, str] | None = None) -> kserve.InferResponse:
        """It runs on the event loop, as in KServe's own runtimes, so no other request is answered meanwhile."""
        if "slow" in self.traits:
            time.sleep(SLOW_SECONDS)
        names = [tensor.name for tensor in payload.request_outputs or self.session.get_outputs()]
        try:
            arrays = self.session.run(names, {tensor.name: tensor.as_numpy() for tensor in payload.inputs})
        except (InvalidArgument, ValueError) as error:
            raise InvalidInput(str(error)) from error
        outputs = []
        for name, array in zip(names, arrays, strict=True):
            output = kserve.InferOutput(name, list(array.shape), from_np_dtype(array.dtype))
            output.set_data_from_numpy(array, binary_data=payload.use_binary_outputs)
            outputs.append(output)
        return kserve.InferResponse(
            payload.id,
            self.name,
            outputs,
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


def described(tensor: Any) -> dict[str, Any]:
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    shape = [axis if isinstance(axis, int) else -1 for axis in tensor.shape]
    return {"name": tensor.name, "datatype": FLOAT_TYPES.get(element, element.upper()), "shape": shape}


def model_argument(text: str) -> OnnxModel:
    name, _, rest = text.partition("=")
    file, *traits = rest.split(",")
    if not name or not Path(file).is_file() or not TRAITS.issuperset(traits):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE[,bare][,slow] with a real file")
    return OnnxModel(name, Path(file), set(traits))


def keep_to_loopback() -> None:
    """KServe listens on every interface and has no setting for that, so its two servers are made here."""
    http_config = uvicorn.Config
    grpc_server = grpc.aio.server

    def local_http_config(*arguments: Any, **settings: Any) -> Any:
        settings["host"] = "127.0.0.1"
        return http_config(*arguments, **settings)

    def local_grpc_server(*arguments: Any, **settings: Any) -> Any:
        server = grpc_server(*arguments, **settings)
        listen = server.add_insecure_port
        server.add_insecure_port = lambda address: listen(address.replace("[::]", "127.0.0.1"))
        return server

    vars(uvicorn)["Config"] = local_http_config
    vars(grpc.aio)["server"] = local_grpc_server


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter, parents=[kserve.model_server.parser]
    )
    parser.add_argument("models", nargs="+", type=model_argument, metavar="NAME=FILE")
    args = parser.parse_intermixed_args()
    keep_to_loopback()
    kserve.ModelServer().start(args.models)


if __name__ == "__main__":
    main()
