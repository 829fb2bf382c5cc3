"""Many 720p cameras in one server, before a Triton that repeats its answer. scripts/test installs its mediamtx."""

import contextlib
import json
import socket
import statistics
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import harness

MEDIAMTX = harness.ROOT / ".venv/mediamtx/bin/mediamtx"


@contextlib.contextmanager
def started(command: list[str]) -> Iterator[None]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        finally:
            process.terminate()


@contextlib.contextmanager
def on_the_air(photo: Path, rate: int, folder: Path) -> Iterator[str]:
    """One stream, which every camera reads. The view sways, so that the repeated answer's objects cross a line."""
    clip, settings, port = folder / "clip.mp4", folder / "mediamtx.yml", harness.free_port()
    sway = f"scale=1400:788,crop=1280:720:'60+60*sin(2*PI*n/{4 * rate})':34,format=yuv420p"
    source = ["ffmpeg", "-v", "error", "-loop", "1", "-r", str(rate), "-i", str(photo), "-vf", sway, "-t", "8"]
    subprocess.run([*source, "-bf", "0", "-g", str(2 * rate), "-preset", "veryfast", str(clip)], check=True)
    others = "".join(f"{protocol}: false\n" for protocol in ("rtmp", "hls", "webrtc", "srt"))
    settings.write_text(f"rtspAddress: 127.0.0.1:{port}\nrtspTransports: [tcp]\n{others}paths: {{all_others: }}\n")
    url = f"rtsp://127.0.0.1:{port}/clip"
    publish = ["ffmpeg", "-nostdin", "-re", "-stream_loop", "-1", "-i", str(clip), "-c", "copy", "-f", "rtsp"]
    with started([str(MEDIAMTX), str(settings)]):
        while socket.socket().connect_ex(("127.0.0.1", port)):
            time.sleep(0.1)
        with started([*publish, "-rtsp_transport", "tcp", url]):
            yield url


def webhook(delays: list[float]) -> ThreadingHTTPServer:
    """Notes the seconds from the arrival of the frame in which an event happened to the event's delivery."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self) -> None:
            event = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if event["event"] == "entry":
                delays.append(time.time() - datetime.fromisoformat(event["at"]).timestamp())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: Any) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def stripes() -> list[str]:
    """Zones 40 pixels wide and 80 apart, so that every swaying object keeps entering one."""
    return [f"z{x}={x},0,{x + 40},0,{x + 40},720,{x},720" for x in range(0, 1240, 120)]


def ffmpeg_seconds(server: harness.Server) -> float:
    tasks = Path(f"/proc/{server.process.pid}/task").iterdir()
    return sum(harness.cpu_seconds(int(child)) for task in tasks for child in (task / "children").read_text().split())


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--cameras", type=int, default=32)
    parser.add_argument("--rate", type=int, default=10, help="each camera's frames a second")
    parser.add_argument("--minutes", type=float, default=30)
    args, port = parser.parse_args(), harness.free_port()
    delays: list[float] = []
    with tempfile.TemporaryDirectory() as name, on_the_air(args.photo, args.rate, Path(name)) as url:
        harness.cost_of(
            [harness.binary(), "package", str(args.model), "--compact", "--name=m", f"--repository={name}/m"]
        )
        camera = f'url = "{url}"\noptions.zone = {json.dumps(stripes())}\noptions.camera_motion = "pan"\n'
        config = Path(name, "cameras.toml")
        config.write_text("".join(f'[[cameras]]\nname = "c{number}"\n{camera}' for number in range(args.cameras)))
        flags = ["--model=m", f"--config={config}", f"--notify=http://127.0.0.1:{webhook(delays).server_port}/"]
        with harness.triton(port, f"--repository={name}/m", "m,replay"), harness.gateway(port, *flags) as server:

            def states() -> list[dict[str, Any]]:
                return list(json.loads(server.request("/cameras")[1])["cameras"])

            while any(state["state"] != "live" for state in states()):
                time.sleep(1)
            time.sleep(10)
            delays.clear()
            began, own, ffmpeg = time.monotonic(), server.cpu_seconds(), ffmpeg_seconds(server)
            samples, memory = [], []
            for _ in range(max(1, round(6 * args.minutes))):
                time.sleep(10)
                samples.append(states())
                memory.append(server.mebibytes("VmRSS"))
            seconds, own, ffmpeg = time.monotonic() - began, server.cpu_seconds() - own, ffmpeg_seconds(server) - ffmpeg

    rates = [statistics.mean(state["fps"] for state in history) for history in zip(*samples, strict=True)]
    dropped = sum(state["dropped_fps"] for sample in samples for state in sample) / len(samples)
    even, outages = statistics.mean(rates), sum(state["state"] != "live" for sample in samples for state in sample)
    print(f"{sum(rates):.1f} frames a second are seen and {dropped:.1f} dropped; {outages} states were not live")
    print(f"Each camera has {min(rates) / even:.2f} to {max(rates) / even:.2f} of an even share")
    print(f"CPU ms: {1000 * own / seconds / sum(rates):.1f} for a frame that is seen", end=", ")
    print(f"and {1000 * ffmpeg / seconds / (sum(rates) + dropped):.1f} in ffmpeg for each frame")
    shares = statistics.quantiles(delays, n=100)
    print(f"From a frame to its event's delivery: {shares[49]:.2f} s, and {shares[98]:.2f} s at p99 of {len(delays)}")
    print("MiB through the run:", memory[:: max(1, len(memory) // 10)])


if __name__ == "__main__":
    main()
