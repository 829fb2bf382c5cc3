"""Runs Seldon's MLServer on 127.0.0.1 with ONNX files.

    scripts/python --servers scripts/mlserver/serve.py --folder target/mlserver yolo=model.onnx

runtime.py runs each file on ONNX Runtime. This process turns into mlserver, so signals reach it directly.

After a file's name:
  bare  declare no tensors in the model's settings, so that its metadata lists none
"""

import argparse
import json
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import onnxruntime

# ONNX's other element types have the protocol's names, in small letters.
FLOAT_TYPES = {"float16": "FP16", "float": "FP32", "double": "FP64"}


@dataclass
class Model:
    name: str
    file: Path
    bare: bool


def model_argument(text: str) -> Model:
    name, _, rest = text.partition("=")
    file = Path(rest.removesuffix(",bare"))
    if not name or not file.is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE[,bare] with a real file")
    return Model(name, file.resolve(), rest.endswith(",bare"))


def described(tensor: Any) -> dict[str, Any]:
    element = tensor.type.removeprefix("tensor(").removesuffix(")")
    shape = [axis if isinstance(axis, int) else -1 for axis in tensor.shape]
    return {"name": tensor.name, "datatype": FLOAT_TYPES.get(element, element.upper()), "shape": shape}


def write_entry(entry: Path, model: Model) -> None:
    settings = {"name": model.name, "implementation": "runtime.OnnxModel", "parameters": {"uri": str(model.file)}}
    tensors = {}
    if not model.bare:
        session = onnxruntime.InferenceSession(model.file)
        tensors["inputs"] = [described(tensor) for tensor in session.get_inputs()]
        tensors["outputs"] = [described(tensor) for tensor in session.get_outputs()]
    entry.mkdir(parents=True)
    shutil.copyfile(Path(__file__).with_name("runtime.py"), entry / "runtime.py")
    (entry / "model-settings.json").write_text(json.dumps({**settings, **tensors}), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=model_argument, metavar="NAME=FILE")
    parser.add_argument("--http-port", type=int, default=8080)
    parser.add_argument("--grpc-port", type=int, default=8081)
    parser.add_argument("--folder", type=Path, required=True, help="for the settings")
    args = parser.parse_intermixed_args()

    # MLServer loads every model that it finds, so those of an earlier run must go.
    repository = args.folder.resolve() / "mlserver-models"
    shutil.rmtree(repository, ignore_errors=True)
    for model in args.models:
        write_entry(repository / model.name, model)
    settings = {
        "host": "127.0.0.1",
        "http_port": args.http_port,
        "grpc_port": args.grpc_port,
        # The default of 4 MiB is less than one 640x640 input.
        "grpc_max_message_length": 128 << 20,
        "parallel_workers": 0,
        # Metrics would take a third port.
        "metrics_endpoint": None,
    }
    (repository / "settings.json").write_text(json.dumps(settings), encoding="utf-8")
    # MLServer keeps its own state in the working folder.
    os.chdir(args.folder)
    os.execv(Path(sys.executable).with_name("mlserver"), ["mlserver", "start", repository])


if __name__ == "__main__":
    main()
