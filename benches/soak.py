"""Ordinary clients at half of capacity among misbehaving ones, while two real Tritons are killed and swapped.

It fails unless the ordinary clients get only right 200s and 429s, 90% of them 200, and memory and descriptors are flat.
"""

import ast
import contextlib
import functools
import os
import signal
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import harness
import nuisances
import onnx
from load import MAX_CLIENTS, SIZES, Clients, capacity

WINDOWS = 10
# The last three windows may have this much more than the third to the fifth.
FLAT = 1.25


def with_reversed_names(model: Path, copy: Path) -> Path:
    """The same weights under other names, so that any answer of this copy is a wrong one."""
    loaded = onnx.load(model)
    entry = next(entry for entry in loaded.metadata_props if entry.key == "names")
    entry.value = str(dict(enumerate(reversed(ast.literal_eval(entry.value).values()))))
    onnx.save(loaded, copy)
    return copy


class Replica:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.stack = stack
        self.port = harness.free_port()

    def start(self, model: Path) -> None:
        self.server = self.stack.enter_context(harness.triton(self.port, f"yolo={model},names"))

    def replace(self, model: Path) -> None:
        os.killpg(self.server.process.pid, signal.SIGKILL)
        time.sleep(5)
        self.start(model)


def repeat(client: Callable[[threading.Event], None], delay: float, pause: float, stop: threading.Event) -> None:
    stop.wait(delay)
    while not stop.is_set():
        client(stop)
        stop.wait(pause)


def start_nuisances(port: int, pictures: list[bytes], stop: threading.Event) -> None:
    # Each kind has its number of clients, the seconds over which they start, and the pause between connections.
    kinds: list[tuple[Callable[[threading.Event], None], int, float, float]] = [
        (functools.partial(nuisances.leave, port, pictures[0]), 6, 1, 0),
        (functools.partial(nuisances.stall, port), 200, 20, 0),
        (functools.partial(nuisances.trickle, port), 9, 30, 30),
        (functools.partial(nuisances.read_slowly, port, pictures[-1]), 40, 120, 5),
    ]
    for client, count, spread, pause in kinds:
        for index in range(count):
            threading.Thread(target=repeat, args=(client, spread * index / count, pause, stop), daemon=True).start()


def send_steadily(clients: Clients, rate: float, seconds: float) -> tuple[Counter[str], dict[str, list[int]]]:
    """The ordinary clients' answers, and the gateway's mean use of memory and of descriptors in each window."""
    gateway = clients.gateway
    count = int(rate * seconds)
    sent: list[Future[str]] = []
    samples: list[list[tuple[int, int]]] = [[] for _ in range(WINDOWS)]
    started = time.monotonic()
    with ThreadPoolExecutor(MAX_CLIENTS) as pool:
        for number in range(count):
            time.sleep(max(0, started + number / rate - time.monotonic()))
            sent.append(pool.submit(clients.send, number))
            descriptors = len(os.listdir(f"/proc/{gateway.process.pid}/fd"))
            samples[number * WINDOWS // count].append((gateway.mebibytes("VmRSS"), descriptors))
    means = {
        name: [round(statistics.mean(sample[column] for sample in window)) for window in samples]
        for column, name in enumerate(["MiB", "descriptors"])
    }
    return Counter(request.result() for request in sent), means


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    args = parser.parse_args()
    model = args.model.resolve()
    pictures = [harness.jpeg(args.photo, *size) for size in SIZES]
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        other_model = with_reversed_names(model, Path(folder, "other.onnx"))
        first, second = Replica(stack), Replica(stack)
        first.start(model)
        second.start(model)
        flags = ["--model=yolo", f"--backend=grpc://127.0.0.1:{second.port}"]
        gateway = stack.enter_context(harness.gateway(first.port, *flags))
        clients = Clients(gateway, pictures)
        rate = capacity(clients)
        print(f"capacity: {rate:.1f} a second", flush=True)

        stop = threading.Event()
        stack.callback(stop.set)
        start_nuisances(gateway.port, pictures, stop)
        with ThreadPoolExecutor(1) as pool:
            ordinary = pool.submit(send_steadily, clients, rate / 2, args.seconds)
            for replica, replacement in [(second, other_model), (second, model), (first, model)]:
                time.sleep(args.seconds / 5)
                replica.replace(replacement)
            answers, means = ordinary.result()

    share = answers["200"] / answers.total()
    print(f"ordinary clients: {dict(answers)}, {share:.1%} answered 200")
    failures = [] if set(answers) <= {"200", "429"} and share >= 0.9 else ["answers"]
    for name, values in means.items():
        print(f"mean {name} in each {args.seconds / WINDOWS:.0f} s: {values}")
        # The first two windows are left out, because the slow readers are still arriving.
        if max(values[-3:]) > FLAT * max(values[2:5]):
            failures.append(name)
    sys.exit(f"failed: {', '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
