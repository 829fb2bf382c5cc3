"""Runs TorchServe on 127.0.0.1 with the handler and configuration of deploy/torchserve. It needs Java 17.

    scripts/python --servers scripts/torchserve/serve.py --folder target/torchserve yolo=model.onnx

Each file, ONNX or TorchScript, is served as version 1.0 of its name. So is `shout`, which puts text in capitals.
Requests need the token that TorchServe writes to key_file.json in the folder.
"""

import argparse
import contextlib
import os
import signal
import socket
import sys
import tempfile
from pathlib import Path

import psutil
from model_archiver import ModelArchiverConfig
from model_archiver.model_archiver import ModelArchiver
from ts import model_server

HERE = Path(__file__).resolve().parent
DEPLOY = HERE.parents[1] / "deploy" / "torchserve"


def model_argument(text: str) -> tuple[str, Path]:
    name, _, file = text.partition("=")
    if not name or not Path(file).is_file():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=FILE with a real file")
    return name, Path(file).resolve()


def archive(store: Path, name: str, handler: Path, file: Path | None = None) -> None:
    settings = ModelArchiverConfig(
        model_name=name,
        version="1.0",
        handler=str(handler),
        serialized_file=file and str(file),
        export_path=str(store),
        force=True,
    )
    ModelArchiver.generate_model_archive(settings)


def free_ports(count: int, taken: int) -> list[int]:
    # All are open at once so that they differ, and there is a spare in case one is `taken`.
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count + 1)]
        return [port for listener in sockets if (port := listener.getsockname()[1]) != taken][:count]


def configuration(port: int, names: list[str]) -> str:
    management, metrics, grpc_inference, grpc_management = free_ports(4, taken=port)
    settings = {
        "inference_address": f"http://127.0.0.1:{port}",
        "management_address": f"http://127.0.0.1:{management}",
        "metrics_address": f"http://127.0.0.1:{metrics}",
        "grpc_inference_address": "127.0.0.1",
        "grpc_inference_port": grpc_inference,
        "grpc_management_address": "127.0.0.1",
        "grpc_management_port": grpc_management,
        "load_models": ",".join(f"{name}={name}.mar" for name in names),
        "default_workers_per_model": 1,
        # These two leave the cores to the gateway under test.
        "disable_system_metrics": "true",
        "vmargs": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData",
    }
    deployed = (DEPLOY / "config.properties").read_text(encoding="utf-8")
    return deployed + "".join(f"{key}={value}\n" for key, value in settings.items())


def stop_children(*_: object) -> None:
    """TorchServe's launcher then sees Java end, and returns: when this process is gone, the ports are free."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            child.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="*", type=model_argument, metavar="NAME=FILE")
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--folder", type=Path, required=True, help="for the archives, the logs and key_file.json")
    args = parser.parse_intermixed_args()

    folder = args.folder.resolve()
    store, scratch = folder / "store", folder / "tmp"
    for path in (store, scratch):
        path.mkdir(parents=True, exist_ok=True)
    # TorchServe puts its logs and keys in the working folder. Its process id and its workers' sockets go in the
    # temporary one, under fixed names that two servers cannot share.
    os.chdir(folder)
    os.environ["TMPDIR"] = os.environ["TEMP"] = tempfile.tempdir = str(scratch)

    for name, file in args.models:
        archive(store, name, DEPLOY / "handler.py", file)
    archive(store, "shout", HERE / "shout.py")
    names = [*(name for name, _ in args.models), "shout"]
    Path("config.properties").write_text(configuration(args.port, names), encoding="utf-8")

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop_children)
    flags = ["--start", "--foreground", "--no-config-snapshots", "--ts-config=config.properties"]
    sys.argv[1:] = [*flags, f"--model-store={store}"]
    model_server.start()


if __name__ == "__main__":
    main()
