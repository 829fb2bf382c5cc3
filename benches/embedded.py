"""`seggate predict` against the ultralytics package: one folder, one ONNX file, overlays stored by both, in turns."""

import argparse
import statistics
import tempfile
from pathlib import Path

import harness

# It prints its own seconds, which leave out importing the package and loading the model.
ULTRALYTICS = """
import sys, time
from ultralytics import YOLO
model, folder, results = YOLO(sys.argv[1], task="segment"), sys.argv[2], sys.argv[3]
next(model.predict(folder, stream=True))
started = time.monotonic()
for _ in model.predict(folder, stream=True, save=True, project=results, iou=0.45, retina_masks=sys.argv[4] == "full"):
    pass
print(time.monotonic() - started)
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an ONNX file from Ultralytics")
    parser.add_argument("folder", help="pictures, and nothing else")
    parser.add_argument("--python", required=True, help="a Python that has ultralytics and onnxruntime")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    count = len(list(Path(args.folder).iterdir()))

    def ultralytics(results: str, masks: str) -> float:
        command = [args.python, "-c", ULTRALYTICS, args.model, args.folder, results, masks]
        return float(harness.cost_of(command, harness.OFFLINE).output.split()[-1])

    def seggate(results: str, *flags: str) -> float:
        """Its seconds include starting up."""
        command = [harness.binary(), "predict", args.folder, f"--model={args.model}", f"--outputs={results}"]
        return harness.cost_of([*command, "--format=jpeg", *flags]).seconds

    rounds = []
    for _ in range(args.rounds):
        with tempfile.TemporaryDirectory() as results:
            rounds.append(
                {
                    "ultralytics": ultralytics(results, "coarse"),
                    "ultralytics, full-size masks": ultralytics(results, "full"),
                    "seggate": seggate(results, "--engine=onnxruntime"),
                    "seggate, resize=rect": seggate(results, "--resize=rect"),
                    "seggate, the whole graph": seggate(results, "--whole-graph"),
                    "seggate, all cores for each picture": seggate(results, "--engine-threads=999"),
                    "seggate on rten": seggate(results, "--engine=rten"),
                }
            )
    for name in rounds[0]:
        rate = count / statistics.median(seconds[name] for seconds in rounds)
        # Each round's own ratio, so that a busy spell on the machine falls on both sides of it.
        ratio = statistics.median(seconds["ultralytics"] / seconds[name] for seconds in rounds)
        print(f"{name:40}{rate:6.1f} pictures a second{ratio:6.2f} times")


if __name__ == "__main__":
    main()
