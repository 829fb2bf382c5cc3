"""seggate on a GPU beside ultralytics at its best, in turns. Starting up counts on neither side.

With --stand-in it needs no GPU. tests/fake_cuda then repeats one photo's answer at a GPU's speed, which shows what the
gateway itself costs, and whether it keeps the cores busy.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import harness
import video
import wrk

# The pictures or frames of a `predict` run that are not counted. It is more than can be in flight at once.
WARM_UP = 256
# The inputs are made long enough for this many pictures or frames a second.
HIGHEST_RATE = 4000
PEER_BATCH = 32


@dataclass
class Inputs:
    photos: list[Path]
    # The photo whose number of labelled objects is nearest to the mean. The stand-in repeats its answer.
    typical: Path
    # WARM_UP copies of the typical photo, and then all photos over and over.
    folder: Path
    # A pan over the typical photo, at 1080p.
    clip: Path


def prepare(args: argparse.Namespace, scratch: Path) -> Inputs:
    labels = json.loads(args.labels.read_text())
    counts = Counter(label["image_id"] for label in labels["annotations"])
    mean = counts.total() / len(labels["images"])
    typical = scratch / min(labels["images"], key=lambda image: abs(counts[image["id"]] - mean))["file_name"]
    photos = [Path(shutil.copy(photo, scratch)) for photo in sorted(args.photos.glob("*.jpg"))]

    length = WARM_UP + HIGHEST_RATE * args.seconds
    folder = scratch / "photos"
    folder.mkdir()
    for number, photo in enumerate(
        itertools.islice(itertools.chain([typical] * WARM_UP, itertools.cycle(photos)), length)
    ):
        os.link(photo, folder / f"{number:07}.jpg")

    frames, clip = 120, scratch / "long.mp4"
    short = video.make_clip(typical, frames, 30, scratch / "short.mp4")
    repeat = ["ffmpeg", "-v", "error", "-stream_loop", str(length // frames), "-i", short, "-c", "copy", str(clip)]
    subprocess.run(repeat, check=True)
    return Inputs(photos, typical, folder, clip)


class Seggate:
    def __init__(self, args: argparse.Namespace, inputs: Inputs, scratch: Path, *flags: str) -> None:
        self.args, self.inputs, self.scratch = args, inputs, scratch
        self.flags = [f"--device={args.device}", *flags]
        # The stand-in replays once this file exists, which must be after the model's trial runs.
        self.replay = scratch / "replay"
        self.environment = harness.on_fake_gpu() | {"FAKE_CUDA_REPLAY": str(self.replay)} if args.stand_in else {}

    def command(self, *arguments: str) -> list[str]:
        return [harness.binary(), *arguments, f"--model={self.args.model}", *self.flags]

    def serve(self, query: str, clients: int) -> float:
        self.replay.unlink(missing_ok=True)
        with harness.embedded(self.args.model, *self.flags, environment=self.environment) as gateway:
            self.replay.touch()
            status, reply = gateway.request(f"/inference?{query}", self.inputs.typical.read_bytes())
            if status != 200 or not (found := len(json.loads(reply)["detections"])):
                raise SystemExit(f"nothing was found in {self.inputs.typical.name}: {reply!r}")
            wrk.upload(gateway, query, self.inputs.photos, clients, seconds=1)
            load = wrk.upload(gateway, query, self.inputs.photos, clients, self.args.seconds)
        shares = f"{load.busy_share:.0%} of {len(wrk.CORES)} cores busy, {load.gateway_share:.0%} with the gateway"
        answer = f", each with an answer of {found} objects" if self.args.stand_in else ""
        print(f"    {' '.join(self.flags)}: {shares}; {load.gateway_cpu_ms:.2f} ms of its CPU a photo{answer}")
        return load.pictures_a_second

    def predict(self, source: Path, *flags: str) -> float:
        """Lines a second. The run is ended when the time is up."""
        self.replay.unlink(missing_ok=True)
        times: list[float] = []
        with tempfile.TemporaryDirectory(dir=self.scratch) as outputs, tempfile.TemporaryFile("w+") as log:
            command = self.command("predict", str(source), f"--outputs={outputs}", *flags)
            environment = os.environ | self.environment
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=environment) as process:
                assert process.stdout
                while b'"detections"' in (line := process.stdout.readline()):
                    if not times:
                        self.replay.touch()
                    times.append(time.monotonic())
                    if len(times) > WARM_UP and times[-1] - times[WARM_UP - 1] > self.args.seconds:
                        break
                else:
                    if line or process.wait() != 0:
                        process.terminate()
                        log.seek(0)
                        raise SystemExit(f"{command} failed: {line!r}\n{log.read()}")
                process.terminate()
                process.stdout.read()
        return (len(times) - WARM_UP) / (times[-1] - times[WARM_UP - 1])

    def mask_ap(self) -> float:
        self.replay.unlink(missing_ok=True)
        command = self.command(
            "eval", str(self.args.labels), f"--images={self.args.photos}", "--json", "--deadline=300"
        )
        return 100 * float(json.loads(harness.cost_of(command, self.environment).output)["mask_ap"])


@dataclass
class Ultralytics:
    args: argparse.Namespace
    scratch: Path

    def predict(self, source: Path, processes: int, batch: int = PEER_BATCH, overlays: bool = False) -> float:
        """The sum of the processes' rates. They start together, once all have warmed up."""
        command = [self.args.python, str(harness.ROOT / "benches/gpu_peer.py"), self.args.weights, str(source)]
        command += [f"--batch={batch}", f"--seconds={self.args.seconds}"]
        environment = os.environ | harness.OFFLINE | {"YOLO_CONFIG_DIR": str(self.scratch)}
        with contextlib.ExitStack() as stack:
            outputs = stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch))
            peers = []
            for number in range(processes):
                flags = [f"--outputs={outputs}/{number}"] if overlays else []
                peer = subprocess.Popen(command + flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
                assert peer.stdin and peer.stdout
                stack.enter_context(peer)
                peers.append((peer.stdin, peer.stdout))
            for _, output in peers:
                ready = next((line for line in output if line.startswith(b"ready on")), b"nothing")
                if b"cuda" not in ready:
                    raise SystemExit(f"ultralytics is not on a GPU; it said {ready!r}")
            for go, _ in peers:
                go.close()
            return sum(float(output.read().split()[-1]) for _, output in peers)


def cases(
    args: argparse.Namespace, inputs: Inputs
) -> dict[str, tuple[Callable[[Seggate], float], Callable[[Ultralytics], float]]]:
    """Each side's way to its pictures or frames a second. Ultralytics has no server, so it always reads files."""

    def peer_masks(peer: Ultralytics) -> float:
        return peer.predict(inputs.folder, args.processes)

    def peer_overlays(peer: Ultralytics) -> float:
        return peer.predict(inputs.folder, args.processes, overlays=True)

    return {
        "http-masks": (lambda own: own.serve(wrk.MASKS, args.clients), peer_masks),
        "http-overlays": (lambda own: own.serve("overlay=file", args.clients), peer_overlays),
        "predict-masks": (lambda own: own.predict(inputs.folder, "--masks=rle", "--overlay=none"), peer_masks),
        "predict-overlays": (lambda own: own.predict(inputs.folder, "--format=jpeg"), peer_overlays),
        "video": (lambda own: own.predict(inputs.clip, "--overlay=none"), lambda peer: peer.predict(inputs.clip, 1)),
        "lone": (lambda own: own.serve(wrk.MASKS, 1), lambda peer: peer.predict(inputs.folder, 1, batch=1)),
    }


def report(case: str, rounds: list[dict[str, float]]) -> None:
    for name in rounds[0]:
        rate = statistics.median(rates[name] for rates in rounds)
        line = f"  {name:16}" + (f"{1000 / rate:8.1f} ms" if case == "lone" else f"{rate:8.1f} a second")
        if "ultralytics" in rounds[0]:
            line += f"{statistics.median(rates[name] / rates['ultralytics'] for rates in rounds):7.2f} times as quick"
        print(line, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file from Ultralytics")
    parser.add_argument("photos", type=Path, help="a folder of JPEG files")
    parser.add_argument("labels", type=Path, help="their labels, as COCO's JSON")
    parser.add_argument("--stand-in", action="store_true", help="needs neither a GPU nor ultralytics")
    parser.add_argument("--python", help="a Python that has ultralytics, and PyTorch for CUDA")
    parser.add_argument("--weights", help="the same model as a .pt file")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--processes", type=int, default=8, help="of ultralytics, for photos")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=8, help="of each measurement")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="the cases to run, by their names in the output")
    args = parser.parse_args()
    has_peer = bool(args.python and args.weights)
    if has_peer == args.stand_in:
        parser.error("give either --python and --weights, or --stand-in")

    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        inputs = prepare(args, scratch)
        all_cases = cases(args, inputs)
        names = [*all_cases, "mask-ap"]
        if not set(args.only or []) <= set(names):
            parser.error(f"the cases are {', '.join(names)}")
        single, half = Seggate(args, inputs, scratch), Seggate(args, inputs, scratch, "--half")
        # The stand-in's time is the same in both precisions.
        contenders = {"seggate": single} if args.stand_in else {"seggate": single, "seggate --half": half}
        for case in args.only or names:
            print(case, flush=True)
            if case == "mask-ap":
                note = "; a CPU computes most FP16 nodes in FP32, so a GPU may lose more" if args.stand_in else ""
                print(f"  {single.mask_ap():.2f}, and {half.mask_ap():.2f} with --half{note}")
                continue
            own_rate, peer_rate = all_cases[case]
            rounds = []
            for _ in range(args.rounds):
                rates = {name: own_rate(contender) for name, contender in contenders.items()}
                rounds.append(rates | ({"ultralytics": peer_rate(Ultralytics(args, scratch))} if has_peer else {}))
            report(case, rounds)


if __name__ == "__main__":
    main()
