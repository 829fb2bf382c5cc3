"""One process of ultralytics for gpu.py, in FP16. It warms up, waits for a line of input, and prints its rate."""

import argparse
import itertools
import sys
import time

from ultralytics import YOLO


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights")
    parser.add_argument("source", help="a folder or a video")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--seconds", type=int, required=True)
    parser.add_argument("--outputs", help="where to store overlays; without it nothing is drawn")
    args = parser.parse_args()

    model = YOLO(args.weights)
    overlays = {"save": True, "project": args.outputs} if args.outputs else {}
    # Its masks stay at the network's resolution and on the GPU, which is its quickest way.
    results = model.predict(args.source, stream=True, half=True, batch=args.batch, iou=0.45, **overlays)

    def next_batch() -> int:
        return sum(1 for _ in itertools.islice(results, args.batch))

    for _ in range(4):
        next_batch()
    print(f"ready on {model.predictor.device}", flush=True)
    sys.stdin.readline()
    started, count = time.monotonic(), 0
    while time.monotonic() - started < args.seconds and (pictures := next_batch()):
        count += pictures
    print(count / (time.monotonic() - started))


if __name__ == "__main__":
    main()
