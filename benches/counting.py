"""Counts and tracks on PETS 2009 against its labels, with a fixed camera and a shaken one. It needs trackeval.

With --peer it also needs ultralytics, lap and supervision, and counts with those.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import harness
import numpy as np
import tracking

LINES = [(384, 0, 384, 576), (0, 300, 768, 300), (560, 0, 560, 576), (150, 576, 650, 100)]
# The shaken clips have this border around the picture.
BORDER = (96, 72)

Line = tuple[float, ...]
Counts = list[list[int]]


def text(line: Line) -> str:
    return ",".join(f"{number:g}" for number in line)


def true_counts(data: Path, truth: Path, lines: list[Line]) -> Counts:
    """For each line, the crossings to the right and to the left."""
    command = [sys.executable, str(data / "video/crossings"), str(truth)]
    return [list(map(int, subprocess.check_output([*command, text(line)]).split()[1::2])) for line in lines]


def seggate(data: Path, clip: Path, truth: Path, lines: list[Line], folder: Path) -> tuple[Counts, str]:
    """Its counts, and the scores of its tracks."""
    command = [harness.binary(), "predict", str(clip), f"--model={data}/models/yolov8n-seg.onnx", "--classes=person"]
    flags = [f"--line={index}={text(line)}" for index, line in enumerate(lines)]
    # The tracks have the name of the clip's labels, so they need a folder of their own.
    results = folder / "results"
    harness.cost_of([*command, *flags, "--format=mot", "--engine-threads=1", f"--outputs={results}"])
    counts = json.loads((results / f"{clip.stem}-counts.json").read_text())["lines"].values()
    return [[line["to_right"], line["to_left"]] for line in counts], tracking.score(truth, results / f"{clip.stem}.txt")


def peer(data: Path, clip: Path, truth: Path, folder: Path) -> tuple[Counts, str]:
    """supervision's LineZone on ultralytics' ByteTrack, with the same point of each box, and those tracks' scores."""
    os.environ.update(harness.OFFLINE)
    import supervision
    from ultralytics import YOLO

    point, foot = supervision.Point, [supervision.Position.BOTTOM_CENTER]
    zones = [supervision.LineZone(point(*line[:2]), point(*line[2:]), foot) for line in LINES]
    model = YOLO(str(data / "models/yolov8n-seg.onnx"), task="segment")
    rows = []
    for frame, result in enumerate(model.track(str(clip), stream=True, classes=[0], tracker="bytetrack.yaml"), 1):
        result.masks = None
        found = supervision.Detections.from_ultralytics(result)
        for zone in zones:
            zone.trigger(found)
        if found.tracker_id is not None:
            for track, (left, top, right, bottom) in zip(found.tracker_id, found.xyxy, strict=True):
                rows.append([frame, track, left, top, right - left, bottom - top])
    tracks = folder / "peer.txt"
    np.savetxt(tracks, rows, delimiter=",")
    return [[zone.out_count, zone.in_count] for zone in zones], tracking.score(truth, tracks)


def report(name: str, counts: Counts, truth: Counts, scores: str = "") -> None:
    errors, total = np.abs(np.subtract(counts, truth)).sum(), np.sum(truth)
    print(f"{name:24}{counts}: {errors} errors in {total} ({errors / total:.1%}). {scores}", flush=True)


def shaken_lines(still_truth: Path, shaken_truth: Path, lines: list[Line]) -> list[Line]:
    """Lines are given in the first frame, which is shifted too."""
    shift = np.loadtxt(shaken_truth, delimiter=",")[0, 2:4] - np.loadtxt(still_truth, delimiter=",")[0, 2:4]
    return [tuple(np.add(line, np.tile(shift, 2))) for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real models, photos and video")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--seeds", type=int, default=3, help="how many shaken clips to make")
    args = parser.parse_args()
    data, clip, truth = args.data, args.data / "video/pets.avi", args.data / "video/pets-truth.txt"
    lines: list[Line] = list(LINES)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        expected = true_counts(data, truth, lines)
        print(f"{'the labels':24}{expected}")
        counts, scores = seggate(data, clip, truth, lines, folder)
        report("seggate", counts, expected, scores)
        if args.peer:
            counts, scores = peer(data, clip, truth, folder)
            report("supervision", counts, expected, scores)

        lines = [tuple(np.add(line, BORDER * 2)) for line in lines]
        still, shaken = folder / "pets-still.txt", folder / "pets-shaken.txt"
        for seed in range(1, args.seeds + 1):
            shake = [sys.executable, data / "video/shake", clip, truth, folder / "pets"]
            subprocess.run([*shake, f"--seed={seed}", f"--zoom={0.05 * seed}"], check=True)
            expected = true_counts(data, still, lines)
            cases = [(f"shaken, zoom {0.05 * seed:.2f}", shaken, shaken_lines(still, shaken, lines))]
            for title, labels, own_lines in [("still", still, lines)] * (seed == 1) + cases:
                counts, scores = seggate(data, labels.with_suffix(".mp4"), labels, own_lines, folder)
                report(title, counts, expected, scores)


if __name__ == "__main__":
    main()
