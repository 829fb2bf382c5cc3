"""`seggate predict` against the ultralytics package, in float and in int8: speed with overlays stored, and mask AP."""

import argparse
import json
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

import harness


@dataclass
class Ultralytics:
    python: str
    model: str

    def output(self, *arguments: str) -> str:
        """The last line is the script's own, and any before it are the libraries'."""
        command = [self.python, str(harness.ROOT / "benches/embedded_peer.py"), self.model, *arguments]
        return harness.cost_of(command, harness.OFFLINE).output.splitlines()[-1]

    def seconds(self, folder: str, outputs: str) -> float:
        return float(self.output(folder, f"--outputs={outputs}"))

    def replies(self, folder: str) -> str:
        return self.output(folder)


@dataclass
class Seggate:
    model: str
    flags: tuple[str, ...] = ()

    def predict(self, folder: str, *flags: str) -> harness.Cost:
        command = [harness.binary(), "predict", folder, f"--model={self.model}", "--engine=onnxruntime", "--device=cpu"]
        return harness.cost_of([*command, *self.flags, *flags])

    def seconds(self, folder: str, outputs: str) -> float:
        """They include starting up."""
        return self.predict(folder, f"--outputs={outputs}", "--format=jpeg").seconds

    def replies(self, folder: str) -> str:
        """With the peer's thresholds. Its `predict` gives a box only its best class, as seggate's default does."""
        lines = self.predict(folder, "--overlay=none", "--masks=rle", "--conf=0.001", "--iou=0.7").output.splitlines()
        return json.dumps({Path(reply["request_info"]["file_id"]).name: reply for reply in map(json.loads, lines)})


def mask_ap(python: str, labels: str, replies: str) -> float:
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(replies)
        file.flush()
        return float(harness.cost_of([python, str(harness.ROOT / "scripts/mask_ap.py"), labels, file.name]).output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a float ONNX file from Ultralytics")
    parser.add_argument("int8", help="what `seggate quantize` has made of it")
    parser.add_argument("folder", help="the pictures to time, and nothing else")
    parser.add_argument("--python", required=True, help="one with ultralytics, onnxruntime, openvino and pycocotools")
    parser.add_argument("--openvino", nargs="+", required=True, help="folders that openvino_export.py has made")
    parser.add_argument(
        "--held-out",
        nargs=2,
        metavar=("FOLDER", "LABELS"),
        help="pictures that calibrated nothing, and their COCO file",
    )
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    ways: dict[str, Ultralytics | Seggate] = {"ultralytics": Ultralytics(args.python, args.model)}
    exports = {f"ultralytics, {Path(export).name}": Ultralytics(args.python, export) for export in args.openvino}
    ways.update(exports)
    for precision, model in [("float", args.model), ("int8", args.int8)]:
        ways[f"seggate, {precision}"] = Seggate(model)
        ways[f"seggate, {precision}, resize=rect"] = Seggate(model, ("--resize=rect",))

    def seconds(way: Ultralytics | Seggate) -> float:
        with tempfile.TemporaryDirectory() as outputs:
            return way.seconds(args.folder, outputs)

    rounds = [{name: seconds(way) for name, way in ways.items()} for _ in range(args.rounds)]
    median = {name: statistics.median(times[name] for times in rounds) for name in ways}
    fastest_export = min(exports, key=median.__getitem__)
    count = len(list(Path(args.folder).iterdir()))
    table = [f"{'':44}{'pictures/s':>12}{'x ultralytics':>15}{'x best OpenVINO':>17}{'mask AP':>9}"]
    for name, way in ways.items():
        # Each round's own ratio, so that a busy spell on the machine falls on both sides of it.
        of_float, of_export = (
            statistics.median(times[peer] / times[name] for times in rounds) for peer in ("ultralytics", fastest_export)
        )
        ap = f"{mask_ap(args.python, args.held_out[1], way.replies(args.held_out[0])):9.1f}" if args.held_out else ""
        table.append(f"{name:44}{count / median[name]:12.1f}{of_float:15.2f}{of_export:17.2f}{ap}")
    print("\n".join(table))


if __name__ == "__main__":
    main()
