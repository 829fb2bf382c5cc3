"""Runs NVIDIA's Triton on 127.0.0.1 with ONNX files, with no Docker and no GPU.

    scripts/python scripts/triton/serve.py yolo=model.onnx,names [-- TRITON_FLAG...]

The server comes from the nvidia-pytriton wheel, which has only Triton's Python backend; model.py runs each
file on ONNX Runtime. This process turns into tritonserver, so signals reach it directly.

After a file's name:
  names       publish its class names in the `metadata` parameter
  inferentia  name the tensors images__0, output__0, output__1, as on AWS Inferentia
  replay      repeat the first answer: a backend as quick as a GPU, for measuring a client
"""

import argparse
import contextlib
import json
import os
import shutil
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import onnxruntime

TRAITS = {"names", "inferentia", "replay"}
DATA_TYPES = {"tensor(float)": "TYPE_FP32", "tensor(float16)": "TYPE_FP16"}


@dataclass
class Model:
    name: str
    file: Path
    traits: set[str]


def model_argument(text: str) -> Model:
    name, _, rest = text.partition("=")
    file, *traits = rest.split(",")
    if not Path(file).is_file() or not TRAITS.issuperset(traits):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE[,{'][,'.join(sorted(TRAITS))}] with a real file")
    return Model(name, Path(file), set(traits))


def tensor_list(tensors: list[Any], stem: str | None) -> str:
    """ONNX Runtime's tensor descriptions in config.pbtxt's syntax, renamed STEM__INDEX if a stem is given."""
    entries = []
    for index, tensor in enumerate(tensors):
        name = f"{stem}__{index}" if stem else tensor.name
        lengths = [axis if isinstance(axis, int) else -1 for axis in tensor.shape]
        entries.append(f'{{ name: "{name}" data_type: {DATA_TYPES[tensor.type]} dims: {lengths} }}')
    return f"[{', '.join(entries)}]"


def write_entry(repository: Path, model: Model) -> None:
    session = onnxruntime.InferenceSession(model.file)
    renamed = "inferentia" in model.traits
    parameters = {"replay": "yes"} if "replay" in model.traits else {}
    if "names" in model.traits:
        parameters["metadata"] = f"{{'names': {session.get_modelmeta().custom_metadata_map['names']}}}"
    config = [
        'backend: "python"',
        "instance_group { kind: KIND_CPU }",
        f"input {tensor_list(session.get_inputs(), 'images' if renamed else None)}",
        f"output {tensor_list(session.get_outputs(), 'output' if renamed else None)}",
        *(
            f'parameters {{ key: "{key}" value {{ string_value: {json.dumps(value, ensure_ascii=False)} }} }}'
            for key, value in parameters.items()
        ),
    ]
    version = repository / model.name / "1"
    version.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(model.file, version / "model.onnx")
    shutil.copyfile(Path(__file__).with_name("model.py"), version / "model.py")
    (version.parent / "config.pbtxt").write_text("\n".join(config) + "\n", encoding="utf-8")


def link_stub(home: Path) -> None:
    """The wheel has a stub program for each Python, and Triton wants one of them beside its Python backend."""
    stub = home / "python_backend_stubs" / sysconfig.get_python_version() / "triton_python_backend_stub"
    if not stub.exists():
        sys.exit("Triton's wheel does not support this Python; delete .venv and set PYTHON=python3.11")
    with contextlib.suppress(FileExistsError):
        (home / "backends" / "python" / stub.name).hardlink_to(stub)


def become_triton(flags: list[str]) -> NoReturn:
    home = Path(sysconfig.get_path("purelib"), "pytriton", "tritonserver")
    link_stub(home)
    libraries = [home.parents[1] / "nvidia_pytriton.libs", sysconfig.get_config_var("LIBDIR")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(map(str, libraries))
    loopback = [f"--{service}-address=127.0.0.1" for service in ("http", "grpc")]
    fixed = [f"--backend-directory={home / 'backends'}", "--allow-metrics=false", *loopback]
    os.execv(home / "bin" / "tritonserver", ["tritonserver", *fixed, *flags])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+", type=model_argument, metavar="NAME=FILE")
    parser.add_argument("--http-port", type=int, default=8000)
    parser.add_argument("--grpc-port", type=int, default=8001)
    parser.add_argument("--repository", type=Path, default=Path("target/triton-models"))
    parser.add_argument("--write-only", action="store_true", help="change the repository under a running Triton")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_args(sys.argv[1:split])

    for model in args.models:
        write_entry(args.repository, model)
    if not args.write_only:
        ports = [f"--http-port={args.http_port}", f"--grpc-port={args.grpc_port}"]
        loads = ["--model-control-mode=explicit", *(f"--load-model={model.name}" for model in args.models)]
        become_triton([f"--model-repository={args.repository.resolve()}", *ports, *loads, *sys.argv[split + 1 :]])


if __name__ == "__main__":
    main()
