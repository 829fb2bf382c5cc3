"""Starts the processes that the measurements need, all on 127.0.0.1, and reads what they cost."""

import argparse
import contextlib
import http.client
import io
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


def arguments(description: str | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("model", type=Path, help="yolov5n-seg.onnx")
    parser.add_argument("photo", type=Path)
    return parser.parse_args()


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
        for _ in range(3000):
            with contextlib.suppress(OSError):
                if self.request(path)[0] == 200:
                    return
            time.sleep(0.02)
        raise TimeoutError(f"{path} never answered 200")

    def cpu_seconds(self) -> float:
        """User and system time, over all threads."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, field: str) -> int:
        """VmRSS is the memory in use now, and VmHWM the most so far."""
        return int(Path(f"/proc/{self.process.pid}/status").read_text().split(f"{field}:")[1].split()[0]) // 1024


@contextlib.contextmanager
def running(command: list[str], port: int, ready_path: str) -> Iterator[Server]:
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, process_group=0
        ) as process,
    ):
        try:
            server = Server(process, port)
            server.wait_for(ready_path)
            yield server
        finally:
            process.terminate()


def triton(model: Path, traits: str, grpc_port: int) -> contextlib.AbstractContextManager[Server]:
    """A real Triton that serves `model` as yolo."""
    port = free_port()
    script = [sys.executable, str(ROOT / "scripts/triton/serve.py"), f"yolo={model.resolve()},{traits}"]
    return running([*script, f"--http-port={port}", f"--grpc-port={grpc_port}"], port, "/v2/health/ready")


def gateway(grpc_port: int, *flags: str) -> contextlib.AbstractContextManager[Server]:
    port = free_port()
    binary = os.environ.get("SEGGATE_BINARY", str(ROOT / "target/release/seggate"))
    backend = [f"--backend=grpc://127.0.0.1:{grpc_port}", "--model=yolo"]
    return running([binary, f"--listen=127.0.0.1:{port}", *backend, *flags], port, "/readyz")
