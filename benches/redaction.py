"""What `seggate redact` leaves uncovered at its defaults, by people's labels of a video and of COCO photos."""

import argparse
import contextlib
import io
import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import harness
import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

# Results are compressed, so black is only nearly so.
BLACK = 16


def redact(path: Path, model: Path, outputs: str, *flags: str) -> None:
    command = [harness.binary(), "redact", str(path), f"--model={model}", f"--outputs={outputs}", "--render=fill"]
    harness.cost_of([*command, *flags])


def frames(path: Path) -> Iterator[NDArray[Any]]:
    video = cv2.VideoCapture(str(path))
    while (frame := video.read()[1]) is not None:
        yield frame


def painted(before: NDArray[Any] | None, after: NDArray[Any] | None) -> NDArray[np.bool_]:
    """Whether each pixel has turned black."""
    return np.asarray((np.asarray(after).max(2) < BLACK) & (np.asarray(before).max(2) >= BLACK))


def in_video(data: Path, flags: list[str]) -> None:
    """A labelled box is uncovered if under a quarter of it has turned black."""
    clip, truth = data / "video/pets.avi", np.loadtxt(data / "video/pets-truth.txt", delimiter=",")
    uncovered, shares = 0, []
    with tempfile.TemporaryDirectory() as outputs:
        redact(clip, data / "models/yolov8n-seg.onnx", outputs, *flags)
        for number, (before, after) in enumerate(zip(frames(clip), frames(Path(outputs, clip.name)), strict=True), 1):
            black = painted(before, after)
            shares.append(black.mean())
            for left, top, width, height in truth[truth[:, 0] == number, 2:6].round().astype(int):
                uncovered += black[max(top, 0) : top + height, max(left, 0) : left + width].mean() < 0.25
    print(f"video {flags}: {uncovered} of {len(truth)} boxes uncovered, {100 * np.mean(shares):.1f}% painted")


def in_photos(data: Path, flags: list[str]) -> None:
    """A person counts as found if `predict` gives a mask with an IoU of 0.5."""
    images, model = data / "coco/images", data / "models/yolov5n-seg.onnx"
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(data / "coco/instances.json")
    predict = [harness.binary(), "predict", str(images), f"--model={model}", "--classes=person", "--masks=rle"]
    lines = map(json.loads, subprocess.check_output([*predict, "--overlay=none"]).splitlines())
    found = {Path(line["request_info"]["file_id"]).name: line["detections"] for line in lines}
    shown: dict[bool, list[bool]] = {True: [], False: []}
    with tempfile.TemporaryDirectory() as outputs:
        redact(images, model, outputs, *flags)
        for person in truth.loadAnns(truth.getAnnIds(catIds=truth.getCatIds(["person"]), iscrowd=False)):
            if person["area"] > 32 * 32:
                name, rle = truth.imgs[person["image_id"]]["file_name"], truth.annToRLE(person)
                is_found = any(coco_mask.iou([one["mask"]["rle"]], [rle], [0])[0, 0] >= 0.5 for one in found[name])
                left = np.asarray(cv2.imread(f"{outputs}/{name}")).max(2)[coco_mask.decode(rle) > 0] >= BLACK
                shown[is_found].append(left.mean() > 0.05)
        shares = [
            painted(cv2.imread(str(path)), cv2.imread(f"{outputs}/{path.name}")).mean() for path in images.iterdir()
        ]
    counts = [f"{sum(shown[is_found])} of {len(shown[is_found])}" for is_found in (True, False)]
    print(
        f"photos {flags}: {counts[0]} found people keep over 5% of their pixels, and {counts[1]} others;"
        f" {100 * np.mean(shares):.1f}% painted"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of real models, photos and video")
    data = parser.parse_args().data
    for flags in [["--classes=person"], []]:
        in_video(data, flags)
        in_photos(data, flags)


if __name__ == "__main__":
    main()
