"""Compares seggate with the DETRs' own packages. scripts/check-detr runs it: check.py SEGGATE SCRATCH_FOLDER"""

import json
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from pycocotools import mask as coco_mask

PHOTO = Path(__file__).resolve().parents[2] / "inputs/astronaut.jpg"
# So many of a package's best detections are looked for among seggate's.
COMPARED = 20
MAX_BOX_ERROR, MAX_SCORE_ERROR, MIN_MASK_IOU = 0.1, 0.001, 0.99


@dataclass
class Detection:
    class_id: int
    score: float
    box: NDArray[Any]
    mask: NDArray[Any] | None = None


def perturb(network: torch.nn.Module) -> None:
    """Fresh heads start at zero, which gives every query the same answer. Noise makes each one its own."""
    torch.manual_seed(1)
    with torch.no_grad():
        for parameter in network.parameters():
            parameter += 0.02 * torch.randn_like(parameter)


def photo_for(side: int, folder: Path) -> Path:
    """It is not square, so that a letterbox in place of a stretch would show. Each pixel of the input is a block of
    3 by 2 equal ones, so every resizer gives the same input: with random weights, one level changes the queries."""
    path = folder / f"photo-{side}.png"
    Image.open(PHOTO).resize((side, side)).resize((3 * side, 2 * side), Image.Resampling.NEAREST).save(path)
    return path


def rf_detr(name: str, folder: Path) -> tuple[Path, Path, list[Detection]]:
    # This PyTorch cannot compile the package's loss functions, which inference does not use.
    setattr(torch.jit, "script", lambda function: function)  # noqa: B010
    import rfdetr

    torch.manual_seed(0)
    model = getattr(rfdetr, name)(pretrain_weights=None, device="cpu")
    perturb(model.model.model)
    picture = photo_for(model.model.resolution, folder)
    found = model.predict(str(picture), threshold=0.0)
    masks = [None] * len(found) if found.mask is None else found.mask
    detections = list(map(Detection, found.class_id, found.confidence, found.xyxy, masks))
    model.export(output_dir=str(folder / name), verbose=False)
    return next((folder / name).glob("*.onnx")), picture, detections


def rt_detr(folder: Path) -> tuple[Path, Path, list[Detection]]:
    from ultralytics import RTDETR

    torch.manual_seed(0)
    model = RTDETR("rtdetr-l.yaml")
    perturb(model.model)
    model.save(folder / "rtdetr.pt")
    exported = RTDETR(folder / "rtdetr.pt").export(format="onnx", simplify=False)
    picture = photo_for(640, folder)
    # The package's own preprocessing and decoding, around the exported graph.
    boxes = RTDETR(exported).predict(picture, conf=1e-6, verbose=False)[0].boxes.numpy()
    width, height = Image.open(picture).size
    clipped = boxes.xyxy.clip(0, [width, height, width, height])
    return Path(exported), picture, list(map(Detection, boxes.cls.astype(int), boxes.conf, clipped))


def by_seggate(seggate: str, model: Path, picture: Path, conf: float) -> list[Detection]:
    flags = [f"--model={model}", f"--conf={conf}", "--max-det=1000", "--masks=rle", "--overlay=none"]
    report = json.loads(subprocess.check_output([seggate, "predict", str(picture), *flags]))
    return [
        Detection(
            found["class_id"],
            found["confidence"],
            np.array(list(found["box"].values())),
            coco_mask.decode(found["mask"]["rle"]).astype(bool) if "mask" in found else None,
        )
        for found in report["detections"]
    ]


def agrees(name: str, seggate: str, model: Path, picture: Path, theirs: list[Detection]) -> bool:
    best = sorted(theirs, key=lambda detection: -detection.score)[:COMPARED]
    ours = by_seggate(seggate, model, picture, max(0.0, best[-1].score - 2 * MAX_SCORE_ERROR))
    box_errors, score_errors, mask_ious = [], [], []
    for expected in best:
        same_class = [found for found in ours if found.class_id == expected.class_id]
        distances = [np.abs(found.box - expected.box).max() for found in same_class]
        nearest = same_class[int(np.argmin(distances))]
        box_errors.append(min(distances))
        score_errors.append(abs(nearest.score - expected.score))
        if expected.mask is not None:
            assert nearest.mask is not None and expected.mask.any()
            mask_ious.append((nearest.mask & expected.mask).sum() / (nearest.mask | expected.mask).sum())
    masks = f", least mask IoU {min(mask_ious):.4f}" if mask_ious else ""
    distinct = len({tuple(detection.box.round()) for detection in best})
    errors = f"worst corner {max(box_errors):.2f} px, worst score {max(score_errors):.5f}"
    print(f"{name}: {len(best)} detections in {distinct} places, {errors}{masks}", flush=True)
    are_close = max(box_errors) <= MAX_BOX_ERROR and max(score_errors) <= MAX_SCORE_ERROR
    return len(best) == COMPARED and are_close and all(iou >= MIN_MASK_IOU for iou in mask_ious)


def main() -> None:
    seggate, folder = sys.argv[1], Path(sys.argv[2])
    exports = {name: rf_detr(name, folder) for name in ("RFDETRSegNano", "RFDETRNano")}
    exports["RT-DETR"] = rt_detr(folder)
    results = [agrees(name, seggate, *export) for name, export in exports.items()]
    for name, (model, picture, theirs) in exports.items():
        package = [seggate, "package", str(model), f"--name={name}", f"--repository={folder}", "--compact"]
        compact = Path(subprocess.check_output(package, text=True).strip(), "model.onnx")
        results.append(agrees(f"{name}, compact", seggate, compact, picture, theirs))
    sys.exit(0 if all(results) else "seggate differs from a package")


if __name__ == "__main__":
    main()
