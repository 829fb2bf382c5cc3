"""seggate beside a Python service, on one real Triton, in turns; and the steps that are its floor."""

import argparse
import contextlib
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import harness
from steady import Sample, measure

# All 16:9, so that one replayed answer fits them all.
SIZES = {"0.3": (736, 414), "1": (1366, 768), "12": (4624, 2601)}
OVERLAYS = {"overlay": "file", "json": "none"}
BACKENDS = ["replay", "infer"]
CLIENTS = ["1", "8"]
FLOOR_STEPS = {"overlay": ["decode", "resize", "transport", "encode"], "json": ["decode", "resize", "transport-boxes"]}


@dataclass
class Service:
    name: str
    server: harness.Server
    model_prefix: str = ""

    def path(self, backend: str, result: str) -> str:
        return f"/inference?model={self.model_prefix}{backend}&overlay={OVERLAYS[result]}"


@contextlib.contextmanager
def start(model: Path, dynamic_model: Path, folder: Path, grpc_port: int) -> Iterator[list[Service]]:
    """The Python service comes first."""
    entries = []
    forms = [
        ("", model, []),
        ("compact-", model, ["--compact"]),
        ("rect-", dynamic_model, ["--compact", "--resize=rect"]),
    ]
    for (prefix, file, flags), backend in itertools.product(forms, BACKENDS):
        command = [harness.binary(), "package", str(file), f"--name={prefix}{backend}", f"--repository={folder}"]
        subprocess.run([*command, *flags], check=True, stdout=subprocess.DEVNULL)
        entries.append(f"{prefix}{backend}" + (",replay" if backend == "replay" else ""))
    with contextlib.ExitStack() as stack:
        stack.enter_context(harness.triton(grpc_port, f"--repository={folder}", *entries))
        port = harness.free_port()
        baseline = [sys.executable, str(harness.ROOT / "benches/baseline.py"), str(port), str(grpc_port)]
        services = [Service("Python", stack.enter_context(harness.running(baseline, port, "/openapi.json")))]
        for name, prefix, flags in [
            ("seggate", "", []),
            ("shared", "", ["--shared-memory"]),
            ("compact", "compact-", []),
            ("rect", "rect-", ["--resize=rect"]),
        ]:
            gateway = harness.gateway(grpc_port, f"--model={prefix}replay,{prefix}infer", *flags)
            services.append(Service(name, stack.enter_context(gateway), prefix))
        yield services


def check_agreement(services: list[Service], picture: bytes) -> None:
    """Every clear detection of each service is one of the Python service's, and the other way round.
    With less padding, the model itself answers a little differently, so that service need only find about as much."""
    for backend in BACKENDS:
        replies = [service.server.request(service.path(backend, "json"), picture)[1] for service in services]
        theirs, *others, rect = (json.loads(reply)["detections"] for reply in replies)
        assert theirs and abs(len(rect) - len(theirs)) < len(theirs) / 2, "the photo must show something"
        for some, all_of in itertools.chain.from_iterable(itertools.permutations([theirs, ours]) for ours in others):
            for found in (found for found in some if found["confidence"] > 0.28):
                slack = 0.02 * max(found["box"].values())
                assert any(
                    other["class_id"] == found["class_id"]
                    and abs(other["confidence"] - found["confidence"]) < 0.03
                    and all(abs(other["box"][edge] - at) < slack for edge, at in found["box"].items())
                    for other in all_of
                ), (found, all_of)


def time_floor(floor: subprocess.Popen[str], step: str, picture: Path, count: int = 10) -> float:
    """CPU milliseconds for one."""
    assert floor.stdin and floor.stdout
    # The first, which is not counted, also loads the picture.
    for repeats in (1, count):
        before = harness.cpu_seconds(floor.pid)
        print(step, repeats, picture, file=floor.stdin, flush=True)
        assert floor.stdout.readline() == "\n"
    return (harness.cpu_seconds(floor.pid) - before) * 1000 / count


def report(case: str, samples: dict[str, list[Sample]], steps: dict[str, list[float]]) -> None:
    floor = {step: statistics.median(times) for step, times in steps.items()}
    cpu = {name: statistics.median(sample.cpu_ms for sample in rounds) for name, rounds in samples.items()}
    print(f"\n{case}")
    print("          CPU ms  of Python  p50 ms  p99 ms  per second  peak MiB  wire MB  requests")
    for name, rounds in samples.items():
        latencies = [latency for sample in rounds for latency in sample.latencies_ms]
        centiles = statistics.quantiles(latencies, n=100, method="inclusive")
        rate, peak = len(latencies) / sum(sample.seconds for sample in rounds), max(s.peak_mib for s in rounds)
        wire = statistics.median(sample.wire_bytes for sample in rounds) / 1e6
        share = f"1/{cpu['Python'] / cpu[name]:.2f}"
        times = f"{centiles[49]:8.1f}{centiles[98]:8.1f}"
        print(f"{name:8}{cpu[name]:8.1f}{share:>11}{times}{rate:12.1f}{peak:10}{wire:9.2f}{len(latencies):10}")
    if floor:
        parts, total = ", ".join(f"{step} {time:.1f}" for step, time in floor.items()), sum(floor.values())
        print(f"{'floor':8}{total:8.1f}   {parts}; seggate is {cpu['seggate'] / total:.2f} times that", flush=True)


def arguments() -> argparse.Namespace:
    parser = harness.parser(__doc__)
    parser.add_argument("dynamic_model", type=Path, help="the same model, exported with free sides")
    axes = {"megapixels": list(SIZES), "result": list(OVERLAYS), "backend": BACKENDS, "clients": CLIENTS}
    for name, choices in axes.items():
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.7, help="for each service in each round")
    return parser.parse_args()


def main() -> None:
    args, grpc_port = arguments(), harness.free_port()
    floor_command = [harness.build("floor"), str(grpc_port)]
    with (
        tempfile.TemporaryDirectory() as folder,
        start(args.model, args.dynamic_model, Path(folder, "models"), grpc_port) as services,
        subprocess.Popen(floor_command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as floor,
    ):
        for size in args.megapixels:
            picture, file = harness.jpeg(args.photo, *SIZES[size]), Path(folder, f"{size}.jpg")
            file.write_bytes(picture)
            check_agreement(services, picture)
            for backend, result, clients in itertools.product(args.backend, args.result, args.clients):
                samples: dict[str, list[Sample]] = {service.name: [] for service in services}
                has_floor = (backend, clients) == ("replay", "1")
                steps: dict[str, list[float]] = {step: [] for step in FLOOR_STEPS[result] if has_floor}
                # In turns, so that a busy spell on the machine falls on all.
                for _ in range(args.rounds):
                    for service in services:
                        path = service.path(backend, result)
                        samples[service.name].append(measure(service.server, path, picture, int(clients), args.seconds))
                    for step, times in steps.items():
                        times.append(time_floor(floor, step, file))
                report(f"{size} MP, {result}, {backend}, clients: {clients}", samples, steps)
                if "encode" in steps:
                    print(f"encoding by the png crate instead: {time_floor(floor, 'library-png', file):.1f}")


if __name__ == "__main__":
    main()
