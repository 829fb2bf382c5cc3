"""How much longer a job takes beside four busy clients than alone, and how the clients fare meanwhile."""

import argparse
import json
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Server, binary, free_port, running

CLIENTS = 4


def run_job(server: Server, file: bytes, query: str) -> float:
    """Gives the seconds from the job's acceptance to its end."""
    status, reply = server.request(f"/jobs?{query}", file)
    if status != 202:
        raise SystemExit(f"the job was refused: {reply!r}")
    started, path = time.monotonic(), f"/jobs/{json.loads(reply)['id']}"
    while (job := json.loads(server.request(path)[1]))["state"] in ("queued", "running"):
        time.sleep(0.02)
    if job["state"] != "done":
        raise SystemExit(f"the job has failed: {job}")
    return time.monotonic() - started


def keep_asking(server: Server, photo: bytes, stop: threading.Event) -> Counter[int]:
    statuses: Counter[int] = Counter()
    while not stop.is_set():
        statuses[server.request("/inference?overlay=none", photo)[0]] += 1
    return statuses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="the job's video or picture")
    parser.add_argument("photo", type=Path, help="what the clients send")
    parser.add_argument("--model", type=Path, help="an ONNX file; by default the demo")
    parser.add_argument("--query", default="", help="the job's options, such as tile=320")
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args()
    file, photo, port = given.file.read_bytes(), given.photo.read_bytes(), free_port()
    model = [f"--model={given.model.resolve()}"] if given.model else []
    ratios = []
    with running([binary(), f"--listen=127.0.0.1:{port}", *model], port, "/readyz") as server:
        for _ in range(given.rounds):
            alone, stop = run_job(server, file, given.query), threading.Event()
            with ThreadPoolExecutor(CLIENTS) as pool:
                clients = [pool.submit(keep_asking, server, photo, stop) for _ in range(CLIENTS)]
                try:
                    beside = run_job(server, file, given.query)
                finally:
                    stop.set()
            statuses = sum((client.result() for client in clients), Counter[int]())
            print(f"alone {alone:.2f} s, beside the clients {beside:.2f} s; their statuses: {dict(statuses)}")
            ratios.append(beside / alone)
    print(f"the job takes {statistics.median(ratios):.2f} times as long (median)")


if __name__ == "__main__":
    main()
