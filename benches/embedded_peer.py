"""ultralytics' side of embedded.py. It stores overlays and prints its seconds, or prints what it finds as JSON."""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask
from ultralytics import YOLO


def seconds(model: YOLO, folder: str, outputs: str) -> float:
    """They leave out importing the package, loading the model and its first run."""
    model.predict(min(Path(folder).iterdir()))
    batch = model.predictor.model.batch
    started = time.monotonic()
    # Its masks stay at the network's resolution, which is its quickest way.
    for _ in model.predict(folder, stream=True, save=True, project=outputs, iou=0.45, batch=batch):
        pass
    return time.monotonic() - started


def replies(model: YOLO, folder: str) -> dict[str, object]:
    """In the form of seggate's replies. The masks have the picture's size, which is its most exact way."""
    found: dict[str, object] = {}
    for result in model.predict(folder, stream=True, conf=0.001, iou=0.7, retina_masks=True):
        detections = []
        for box, mask in zip(result.boxes, result.masks.data if result.masks else [], strict=True):
            rle = coco_mask.encode(np.asfortranarray(mask.numpy(), np.uint8))
            rle["counts"] = rle["counts"].decode()
            detections.append({"class_id": int(box.cls), "confidence": float(box.conf), "mask": {"rle": rle}})
        found[Path(result.path).name] = {"detections": detections}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder")
    parser.add_argument("--outputs", help="where to store overlays; without it, the replies are printed")
    args = parser.parse_args()
    model = YOLO(args.model, task="segment")
    print(seconds(model, args.folder, args.outputs) if args.outputs else json.dumps(replies(model, args.folder)))


if __name__ == "__main__":
    main()
