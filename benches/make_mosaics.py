"""Lays labelled COCO photos side by side, five by five, as the large pictures that mosaics.py scores."""

import argparse
import contextlib
import io
import itertools
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

Entry = dict[str, Any]
SIDE = 5
# An odd gap in pixels, so that tile seams fall anywhere. Its grey is that of a letterbox.
GAP, GREY = 23, "#727272"


def corners(photos: list[Entry]) -> Iterator[tuple[int, int]]:
    """The top left corner of each photo. A row is as high as its highest."""
    top = GAP
    for start in range(0, len(photos), SIDE):
        row = photos[start : start + SIDE]
        for left in itertools.accumulate((photo["width"] + GAP for photo in row[:-1]), initial=GAP):
            yield left, top
        top += GAP + max(photo["height"] for photo in row)


def moved(truth: COCO, label: Entry, corner: tuple[int, int], size: tuple[int, int]) -> Entry:
    (left, top), (width, height) = corner, size
    own = truth.annToMask(label)
    padding = [(top, height - top - own.shape[0]), (left, width - left - own.shape[1])]
    rle: Any = coco_mask.encode(np.asfortranarray(np.pad(own, padding)))
    x, y, *sides = label["bbox"]
    return label | {"bbox": [x + left, y + top, *sides], "segmentation": rle | {"counts": rle["counts"].decode()}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a folder with images/ and instances.json")
    parser.add_argument("target", type=Path)
    args = parser.parse_args()
    with contextlib.redirect_stdout(io.StringIO()):
        truth: Any = COCO(args.source / "instances.json")
    args.target.mkdir(parents=True, exist_ok=True)
    by_id = truth.loadImgs(sorted(truth.imgs))
    dataset: Entry = {"info": {}, "categories": truth.dataset["categories"], "images": [], "annotations": []}
    for number in range(1, len(by_id) // SIDE**2 + 1):
        photos = by_id[(number - 1) * SIDE**2 : number * SIDE**2]
        placed = list(zip(photos, corners(photos), strict=True))
        width = GAP + max(left + photo["width"] for photo, (left, _) in placed)
        height = GAP + max(top + photo["height"] for photo, (_, top) in placed)
        mosaic = Image.new("RGB", (width, height), GREY)
        for photo, corner in placed:
            mosaic.paste(Image.open(args.source / "images" / photo["file_name"]), corner)
            for label in truth.imgToAnns[photo["id"]]:
                dataset["annotations"].append(moved(truth, label, corner, mosaic.size) | {"image_id": number})
        mosaic.save(args.target / f"{number}.jpg", quality=95)
        dataset["images"].append({"id": number, "file_name": f"{number}.jpg", "width": width, "height": height})
    (args.target / "instances.json").write_text(json.dumps(dataset))


if __name__ == "__main__":
    main()
