"""Runs NVIDIA's Triton on 127.0.0.1 with ONNX files, with no Docker and no GPU.

    scripts/python scripts/triton/serve.py yolo=model.onnx,names [-- TRITON_FLAG...]

The server comes from the nvidia-pytriton wheel, which has only Triton's Python backend; model.py runs each
file on ONNX Runtime. This process turns into tritonserver, so signals reach it directly.

After a file's name:
  names         publish its class names in the `metadata` parameter
  inferentia    name the tensors images__0, output__0, output__1, as on AWS Inferentia
  replay        repeat the first answer: a backend as quick as a GPU, for measuring a client
  batch         gather requests for 50 ms into batches of up to 8; the file needs a free batch axis
  efficientnms  turn a YOLOv5's outputs into those of TensorRT's EfficientNMS
  nhwc          take the input as [1, H, W, 3]

A name that is repeated gets versions 1, 2 and so on, which share their traits and the last one's class names.
NAME or NAME,replay with no file serves an entry of the repository that was written for Triton's ONNX backend,
after changing it in place to use the Python backend.
"""

import argparse
import contextlib
import os
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import repository

TRAITS = {"names", "inferentia", "replay", "batch", "efficientnms", "nhwc"}


@dataclass
class Model:
    name: str
    file: Path | None
    traits: set[str]


def model_argument(text: str) -> Model:
    if "=" not in text:
        name, *traits = text.split(",")
        if not name or traits not in ([], ["replay"]):
            raise argparse.ArgumentTypeError(f"{text!r} has no file, so it must be NAME or NAME,replay")
        return Model(name, None, set(traits))
    name, _, rest = text.partition("=")
    file, *traits = rest.split(",")
    if not name or not Path(file).is_file() or not TRAITS.issuperset(traits):
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE[,{'][,'.join(sorted(TRAITS))}] with a real file")
    return Model(name, Path(file), set(traits))


def write_entry(entry: Path, versions: list[Model]) -> None:
    traits = {trait for model in versions for trait in model.traits}
    if files := [model.file for model in versions if model.file]:
        repository.write_model(entry, files, traits)
    else:
        repository.adopt_model(entry, replay="replay" in traits)


def metrics_flags(port: int | None) -> list[str]:
    if port is None:
        return ["--allow-metrics=false"]
    return ["--allow-metrics=true", "--metrics-address=127.0.0.1", f"--metrics-port={port}"]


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
    fixed = [f"--backend-directory={home / 'backends'}", *loopback]
    os.execv(home / "bin" / "tritonserver", ["tritonserver", *fixed, *flags])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", type=model_argument, metavar="NAME=FILE")
    parser.add_argument("--http-port", type=int, default=8000)
    parser.add_argument("--grpc-port", type=int, default=8001)
    parser.add_argument("--metrics-port", type=int, help="turn Triton's metrics on")
    parser.add_argument("--repository", type=Path, default=Path("target/triton-models"))
    parser.add_argument("--text", action="store_true", help="serve `shout`, an ensemble that puts text in capitals")
    parser.add_argument("--write-only", action="store_true", help="change the repository under a running Triton")
    split = sys.argv.index("--") if "--" in sys.argv else len(sys.argv)
    args = parser.parse_intermixed_args(sys.argv[1:split])
    if not args.models and not args.text and split == len(sys.argv):
        parser.error("give a model, --text, or Triton's own flags")

    names = list(dict.fromkeys(model.name for model in args.models))
    for name in names:
        write_entry(args.repository / name, [model for model in args.models if model.name == name])
    if args.text:
        repository.write_ensemble(args.repository)
        names.append(repository.ENSEMBLE)
    if not args.write_only:
        ports = [f"--http-port={args.http_port}", f"--grpc-port={args.grpc_port}", *metrics_flags(args.metrics_port)]
        loads = ["--model-control-mode=explicit", *(f"--load-model={name}" for name in names)] if names else []
        become_triton([f"--model-repository={args.repository.resolve()}", *ports, *loads, *sys.argv[split + 1 :]])


if __name__ == "__main__":
    main()
