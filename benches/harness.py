"""Starts the processes that the measurements need, all on 127.0.0.1, and reads what they cost."""

import argparse
import contextlib
import functools
import http.client
import io
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
# With these, Ultralytics neither reports home nor installs anything.
OFFLINE = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("model", type=Path, help="an ONNX file")
    arguments.add_argument("photo", type=Path)
    return arguments


@functools.cache
def build(target: str) -> str:
    """The path of a target, built for release. All are always asked for, so that they share their dependencies."""
    targets = ["--bin=seggate", "--bench=floor", "--example=fake_cuda"]
    command = ["cargo", "build", "--release", "--locked", *targets, "--message-format=json"]
    messages = map(json.loads, subprocess.check_output(command, cwd=ROOT).splitlines())
    built = (m for m in messages if m["reason"] == "compiler-artifact" and m["target"]["kind"] != ["lib"])
    return next(str(m["executable"] or m["filenames"][0]) for m in built if m["target"]["name"] == target)


def binary() -> str:
    return os.environ.get("SEGGATE_BINARY") or build("seggate")


def on_fake_gpu() -> dict[str, str]:
    """The variables that give seggate the stand-in for onnxruntime-gpu, over the library that scripts/test installs."""
    real_library = os.environ.get("SEGGATE_TEST_ONNXRUNTIME") or ROOT / ".venv/onnxruntime/libonnxruntime.so"
    stand_in = os.environ.get("SEGGATE_FAKE_CUDA") or build("fake_cuda")
    return {"SEGGATE_ONNXRUNTIME": os.path.abspath(stand_in), "FAKE_CUDA_LIBRARY": os.path.abspath(real_library)}


def cpu_seconds(pid: int) -> float:
    """User and system time, over all threads. The clock's id is the one that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def jpeg(photo: Path, width: int, height: int) -> bytes:
    file = io.BytesIO()
    Image.open(photo).convert("RGB").resize((width, height), Image.Resampling.LANCZOS).save(file, "JPEG", quality=90)
    return file.getvalue()


@dataclass
class Server:
    process: subprocess.Popen[bytes]
    port: int

    def request(self, path: str, body: bytes | None = None) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request("GET" if body is None else "POST", path, body)
            response = connection.getresponse()
            return response.status, response.read()

    def wait_for(self, path: str) -> None:
        for _ in range(15000):
            if self.process.poll() is not None:
                raise SystemExit(f"{self.process.args!r} has ended with status {self.process.returncode}")
            with contextlib.suppress(OSError):
                if self.request(path)[0] == 200:
                    return
            time.sleep(0.02)
        raise TimeoutError(f"{path} never answered 200")

    def cpu_seconds(self) -> float:
        return cpu_seconds(self.process.pid)

    def forget_peak(self) -> None:
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")

    def mebibytes(self, field: str) -> int:
        """VmRSS is the memory in use now, and VmHWM the most so far."""
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) // 1024


@contextlib.contextmanager
def running(
    command: list[str], port: int, ready_path: str, environment: dict[str, str] | None = None
) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command,
            cwd=folder,
            env=os.environ | (environment or {}),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        ) as process,
    ):
        try:
            server = Server(process, port)
            server.wait_for(ready_path)
            yield server
        finally:
            process.terminate()


def triton(grpc_port: int, *arguments: str) -> contextlib.AbstractContextManager[Server]:
    """A real Triton. The arguments are those of its script."""
    port = free_port()
    script = [sys.executable, str(ROOT / "scripts/triton/serve.py"), f"--http-port={port}", f"--grpc-port={grpc_port}"]
    return running([*script, *arguments], port, "/v2/health/ready")


def gateway(grpc_port: int, *flags: str, program: str | None = None) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    addresses = [f"--listen=127.0.0.1:{port}", f"--backend=grpc://127.0.0.1:{grpc_port}"]
    return running([program or binary(), *addresses, *flags], port, "/readyz")


def embedded(
    model: Path, *flags: str, environment: dict[str, str] | None = None
) -> contextlib.AbstractContextManager[Server]:
    """A gateway that runs the model itself, on ONNX Runtime."""
    port = free_port()
    command = [binary(), f"--listen=127.0.0.1:{port}", f"--model={model.resolve()}", "--engine=onnxruntime"]
    return running([*command, *flags], port, "/readyz", environment)


@dataclass
class Cost:
    seconds: float
    own_cpu_seconds: float
    children_cpu_seconds: float
    # Without its children's.
    peak_mib: int
    output: str


def cost_of(command: list[str], environment: dict[str, str] | None = None) -> Cost:
    """Runs a program to its end, which must be a success."""
    with tempfile.TemporaryFile("w+") as output:
        started = time.monotonic()
        process = subprocess.Popen(command, stdout=output, env=os.environ | {"RUST_LOG": "warn"} | (environment or {}))
        peak = 0
        # It is left unreaped, so that its own time can still be told from its children's.
        while not os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG):
            with contextlib.suppress(IndexError):
                peak = Server(process, 0).mebibytes("VmHWM")
            time.sleep(0.02)
        seconds = time.monotonic() - started
        ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        user, system, children_user, children_system = (int(tick) / os.sysconf("SC_CLK_TCK") for tick in ticks)
        if process.wait() != 0:
            raise SystemExit(f"{command} failed")
        output.seek(0)
        return Cost(seconds, user + system, children_user + children_system, peak, output.read())
