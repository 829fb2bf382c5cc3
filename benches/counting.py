"""Counts and tracks on three labelled clips, and on one of them with a shaken camera. It needs trackeval.

With --peer it also needs ultralytics, lap and supervision, and counts with each of ultralytics' trackers.
"""

import argparse
import copy
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import harness
import numpy as np
import tracking

Line = tuple[float, ...]
Counts = list[list[int]]

LINES: dict[str, list[Line]] = {
    "pets.avi": [(384, 0, 384, 576), (0, 300, 768, 300), (560, 0, 560, 576), (150, 576, 650, 100)],
    "mot16-09.mp4": [(x, 0, x, 540) for x in (240, 480, 720)],
    "tud-campus.mp4": [(x, 0, x, 480) for x in (160, 320, 480)],
}
# The shaken clips have this border around the picture.
BORDER = (96, 72)


def text(line: Line) -> str:
    return ",".join(f"{number:g}" for number in line)


def true_counts(data: Path, truth: Path, lines: list[Line]) -> Counts:
    """For each line, the crossings to the right and to the left."""
    command = [sys.executable, str(data / "video/crossings"), str(truth)]
    return [list(map(int, subprocess.check_output([*command, text(line)]).split()[1::2])) for line in lines]


def score(truth: Path, rows: list[list[float]]) -> str:
    """Each row is a frame from 1, an id, and a box's left, top, right and bottom."""
    table = np.array(rows)
    table[:, 4:] -= table[:, 2:4]
    with tempfile.NamedTemporaryFile() as tracks:
        np.savetxt(tracks.name, table, delimiter=",")
        return tracking.score(truth, Path(tracks.name))


def seggate(data: Path, clip: Path, truth: Path, lines: list[Line], *flags: str) -> tuple[Counts, str]:
    """Its counts, and the scores of the ids in its JSON lines, or with --format=mot of that text."""
    command = [harness.binary(), "predict", str(clip), f"--model={data}/models/yolov8n-seg.onnx", "--classes=person"]
    command += [f"--line={index}={text(line)}" for index, line in enumerate(lines)]
    with tempfile.TemporaryDirectory() as name:
        output = harness.cost_of([*command, *flags, "--overlay=none", f"--outputs={name}"]).output
        totals = json.loads(Path(name, f"{clip.stem}-counts.json").read_text())["lines"].values()
        counts = [[line["to_right"], line["to_left"]] for line in totals]
        if "--format=mot" in flags:
            return counts, tracking.score(truth, Path(name, f"{clip.stem}.txt"))
    frames = [json.loads(line) for line in output.splitlines()]
    found = [(frame["frame"] + 1, one) for frame in frames for one in frame.get("detections", [])]
    return counts, score(truth, [[at, one["track_id"], *one["box"].values()] for at, one in found if one["track_id"]])


def peers(data: Path, clip: Path, truth: Path, lines: list[Line]) -> dict[str, tuple[Counts, str]]:
    """For each of ultralytics' trackers, the counts of supervision's LineZone at each box's foot, and the scores."""
    os.environ.update(harness.OFFLINE)
    import supervision
    from ultralytics import YOLO
    from ultralytics.utils import ROOT

    # The trackers take each frame in turn, and share the network's raw answer for it.
    answer: list[Any] = []

    def once_a_frame(infer: Callable[..., Any]) -> Callable[..., Any]:
        def shared(*arguments: Any, **keywords: Any) -> Any:
            if not answer:
                answer.append(infer(*arguments, **keywords))
            return copy.deepcopy(answer[0])

        return shared

    point, foot = supervision.Point, [supervision.Position.BOTTOM_CENTER]
    names = sorted(path.name for path in (ROOT / "cfg/trackers").glob("*.yaml"))
    models = {name: YOLO(str(data / "models/yolov8n-seg.onnx"), task="segment") for name in names}
    zones = {name: [supervision.LineZone(point(*at[:2]), point(*at[2:]), foot) for at in lines] for name in names}
    rows: dict[str, list[list[float]]] = {name: [] for name in names}
    video = cv2.VideoCapture(str(clip))
    for frame in range(1, int(video.get(cv2.CAP_PROP_FRAME_COUNT)) + 1):
        picture = video.read()[1]
        answer.clear()
        for name, model in models.items():
            [result] = model.track(picture, persist=True, classes=[0], tracker=name)
            if frame == 1:
                model.predictor.inference = once_a_frame(model.predictor.inference)
            result.masks = None
            found = supervision.Detections.from_ultralytics(result)
            if found.tracker_id is not None:
                rows[name] += [[frame, track, *box] for track, box in zip(found.tracker_id, found.xyxy, strict=True)]
                for zone in zones[name]:
                    zone.trigger(found)
    return {
        name: ([[zone.out_count, zone.in_count] for zone in zones[name]], score(truth, rows[name])) for name in names
    }


def report(name: str, truth: Counts, counts: Counts, scores: str) -> None:
    errors, total = np.abs(np.subtract(counts, truth)).sum(), np.sum(truth)
    print(f"{name:28}{scores}; {errors} errors in {total} crossings: {counts}", flush=True)


def shaken_lines(still_truth: Path, shaken_truth: Path, lines: list[Line]) -> list[Line]:
    """Lines are given in the first frame, which is shifted too."""
    shift = np.loadtxt(shaken_truth, delimiter=",")[0, 2:4] - np.loadtxt(still_truth, delimiter=",")[0, 2:4]
    return [tuple(np.add(line, np.tile(shift, 2))) for line in lines]


def with_shake(data: Path, seeds: int) -> None:
    clip, truth = data / "video/pets.avi", data / "video/pets-truth.txt"
    lines: list[Line] = [tuple(np.add(line, BORDER * 2)) for line in LINES[clip.name]]
    with tempfile.TemporaryDirectory() as name:
        still, shaken = Path(name, "pets-still.txt"), Path(name, "pets-shaken.txt")
        for seed in range(1, seeds + 1):
            shake = [sys.executable, str(data / "video/shake"), str(clip), str(truth), f"{name}/pets"]
            subprocess.run([*shake, f"--seed={seed}", f"--zoom={0.05 * seed}"], check=True)
            expected = true_counts(data, still, lines)
            cases = [(f"shaken, zoom {0.05 * seed:.2f}", shaken, shaken_lines(still, shaken, lines))]
            for title, labels, own_lines in [("still", still, lines)] * (seed == 1) + cases:
                report(title, expected, *seggate(data, labels.with_suffix(".mp4"), labels, own_lines))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real models, photos and video")
    parser.add_argument("--peer", action="store_true")
    parser.add_argument("--clips", nargs="*", choices=LINES, default=list(LINES))
    parser.add_argument("--seeds", type=int, default=3, help="how many shaken clips to make")
    args = parser.parse_args()
    for name in args.clips:
        clip, lines = args.data / "video" / name, LINES[name]
        truth = clip.with_name(f"{clip.stem}-truth.txt")
        expected = true_counts(args.data, truth, lines)
        print(f"{name}: the labels cross {expected}")
        report("seggate", expected, *seggate(args.data, clip, truth, lines))
        report("seggate's MOT text", expected, *seggate(args.data, clip, truth, lines, "--format=mot"))
        for tracker, result in (peers(args.data, clip, truth, lines) if args.peer else {}).items():
            report(tracker, expected, *result)
    with_shake(args.data, args.seeds)


if __name__ == "__main__":
    main()
