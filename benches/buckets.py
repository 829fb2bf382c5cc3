"""buckets.py MODEL PHOTOS: a batch in MinIO against the same in a folder. scripts/test installs MinIO."""

import asyncio
import contextlib
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

from harness import binary, free_port

DELAY = 0.03
ROUNDS = 7
model, photos = sys.argv[1:]


async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    """Holds back the start of each reply."""
    with contextlib.suppress(ConnectionError), contextlib.closing(writer):
        while piece := await reader.read(1 << 20):
            await asyncio.sleep(delay * piece.startswith(b"HTTP/1.1 "))
            writer.write(piece)
            await writer.drain()


async def delaying_proxy() -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from_minio, to_minio = await asyncio.open_connection("127.0.0.1", near)
        await asyncio.gather(relay(reader, to_minio, 0), relay(from_minio, writer, DELAY))

    await (await asyncio.start_server(connect, "127.0.0.1", far)).serve_forever()


def pictures_a_second(inputs: str, outputs: str, port: int) -> float:
    keys = {
        "AWS_ACCESS_KEY_ID": "benchmark",
        "AWS_SECRET_ACCESS_KEY": "benchmark",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    command = [str(binary()), "predict", inputs, f"--outputs={outputs}", f"--model={model}"]
    started = time.perf_counter()
    lines = subprocess.check_output(command, env=os.environ | keys, stderr=subprocess.DEVNULL).splitlines()
    return len(lines) / (time.perf_counter() - started)


near, far = free_port(), free_port()
threading.Thread(target=asyncio.run, args=[delaying_proxy()], daemon=True).start()
with tempfile.TemporaryDirectory() as scratch:
    Path(scratch, "minio/bucket").mkdir(parents=True)
    settings = {
        "MINIO_ROOT_USER": "benchmark",
        "MINIO_ROOT_PASSWORD": "benchmark",
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "HOME": scratch,
    }
    program = Path(__file__).parents[1] / ".venv/minio/bin/minio"
    minio = subprocess.Popen(
        [program, "server", "--quiet", f"--address=127.0.0.1:{near}", f"{scratch}/minio"], env=settings
    )
    try:
        curl = [
            "curl",
            "-fsS",
            "--noproxy",
            "*",
            "--retry",
            "20",
            "--retry-all-errors",
            "--retry-delay",
            "1",
            "-u",
            "benchmark:benchmark",
        ]
        curl += ["--aws-sigv4", "aws:amz:us-east-1:s3", "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        for photo in Path(shutil.copytree(photos, f"{scratch}/in")).iterdir():
            subprocess.run([*curl, "-T", photo, f"http://127.0.0.1:{near}/bucket/in/{photo.name}"], check=True)
        ways = {"folder": (scratch, near), "MinIO": ("s3://bucket", near), "MinIO, 30 ms away": ("s3://bucket", far)}
        rounds = [
            [pictures_a_second(f"{root}/in", f"{root}/out-{port}-{index}", port) for root, port in ways.values()]
            for index in range(ROUNDS)
        ]
    finally:
        minio.terminate()
for index, name in enumerate(ways):
    rate, share = (
        statistics.median(values) for values in zip(*((one[index], one[index] / one[0]) for one in rounds), strict=True)
    )
    print(f"{name}: {rate:.1f} pictures a second, {share:.0%} of a folder's")
