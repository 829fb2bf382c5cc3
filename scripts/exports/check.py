"""Compares seggate's ways of running Ultralytics' exports. scripts/check-exports runs it: check.py SEGGATE FOLDER"""

import contextlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image, ImageOps
from pycocotools import mask as coco_mask
from ultralytics import YOLO

PHOTO = Path(__file__).resolve().parents[2] / "inputs/astronaut.jpg"
MAX_BOX_ERROR, MAX_SCORE_ERROR, MIN_MASK_IOU = 0.05, 0.0001, 0.99
# Each is a network, and the exporter's settings.
EXPORTS: list[tuple[str, dict[str, Any]]] = [
    ("yolo11n-seg", {}),
    ("yolo11n-seg", {"simplify": False, "opset": 12}),
    ("yolo11n", {}),
    ("yolov8n", {}),
    ("yolov8n-seg-p6", {}),
    ("yolov9t", {}),
]


def random_network(name: str, photo: Path) -> Any:
    """A fresh network's signal dies out before its head. So its batch norms are set from the photo, and its class
    logits are spread so that a few dozen cells pass."""
    torch.manual_seed(1)
    network = YOLO(f"{name}.yaml")
    for module in network.model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            torch.nn.init.constant_(module.weight, 0.3)

    def spread(layer: Any, inputs: tuple[torch.Tensor], _: torch.Tensor) -> None:
        layer.weight /= torch.nn.functional.conv2d(inputs[0], layer.weight).max() / 5
        layer.bias.fill_(-5)

    hooks = [branch[-1].register_forward_hook(spread) for branch in network.model.model[-1].cv3]
    pixels = np.array(ImageOps.pad(Image.open(photo), (640, 640), color=(114, 114, 114)), dtype=np.float32) / 255
    with torch.no_grad():
        network.model.train()(torch.from_numpy(pixels).permute(2, 0, 1)[None])
    for hook in hooks:
        hook.remove()
    return network


def predict(seggate: str, photo: Path, model: Path, *flags: str) -> tuple[list[dict[str, Any]], str]:
    """The detections, and the log."""
    command = [seggate, "predict", str(photo), f"--model={model}", "--overlay=none", "--masks=rle", "--conf=0.1"]
    done = subprocess.run([*command, *flags], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["detections"], done.stderr


def assert_same(found: list[dict[str, Any]], expected: list[dict[str, Any]]) -> None:
    assert len(found) == len(expected) > 3, (len(found), len(expected))
    for wanted in expected:

        def box_error(one: dict[str, Any], wanted: dict[str, Any] = wanted) -> float:
            return float(max(abs(one["box"][edge] - wanted["box"][edge]) for edge in wanted["box"]))

        match = min((one for one in found if one["class_id"] == wanted["class_id"]), key=box_error)
        assert box_error(match) <= MAX_BOX_ERROR, (match, wanted)
        assert round(abs(match["confidence"] - wanted["confidence"]), 6) <= MAX_SCORE_ERROR, (match, wanted)
        if wanted.get("mask", {}).get("area"):
            assert coco_mask.iou([match["mask"]["rle"]], [wanted["mask"]["rle"]], [0])[0, 0] >= MIN_MASK_IOU


def check(seggate: str, folder: Path, photo: Path, name: str, settings: dict[str, Any]) -> None:
    network = random_network(name, photo)
    fixed, dynamic = (
        Path(network.export(format="onnx", dynamic=is_dynamic, **settings)).rename(folder / f"{kind}.onnx")
        for kind, is_dynamic in [("fixed", False), ("dynamic", True)]
    )
    whole, _ = predict(seggate, photo, fixed, "--whole-graph")
    for model in (fixed, dynamic):
        lazy, log = predict(seggate, photo, model)
        assert "runs lazily" in log, log
        assert_same(lazy, whole)

    rect, _ = predict(seggate, photo, dynamic, "--whole-graph", "--resize=rect")
    assert_same(predict(seggate, photo, fixed, "--resize=rect")[0], rect)
    package = [seggate, "package", str(fixed), "--compact", "--resize=rect", "--fp32-masks", "--top-k=9000"]
    version = subprocess.check_output([*package, f"--repository={folder}", f"--name={name}"], text=True).strip()
    assert_same(predict(seggate, photo, Path(version, "model.onnx"), "--resize=rect")[0], rect)
    print(f"ok: {name} {settings}: {len(whole)} detections, and {len(rect)} with rect")


def main() -> None:
    seggate, folder = str(Path(sys.argv[1]).resolve()), Path(sys.argv[2])
    photo = folder / "wide.png"
    Image.open(PHOTO).resize((900, 500)).save(photo)
    # The exporter writes into the working folder.
    with contextlib.chdir(folder):
        for name, settings in EXPORTS:
            check(seggate, folder, photo, name, settings)


if __name__ == "__main__":
    main()
