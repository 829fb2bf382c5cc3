"""Prints the mask AP (0 to 100) of seggate's replies, as pycocotools scores them.

Usage: mask_ap.py INSTANCES.json REPLIES.json, where REPLIES maps each file name to its `masks=rle` reply.
"""

import contextlib
import json
import sys
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


def mask_ap(instances: Path, replies: Path) -> float:
    truth = COCO(instances)
    image_ids = {image["file_name"]: image["id"] for image in truth.dataset["images"]}
    category_ids = sorted(truth.getCatIds())  # class i is the ith smallest category id
    results = [
        {
            "image_id": image_ids[file_name],
            "category_id": category_ids[detection["class_id"]],
            "score": detection["confidence"],
            "segmentation": detection["mask"]["rle"],
        }
        for file_name, reply in json.loads(replies.read_bytes()).items()
        for detection in reply["detections"]
    ]
    evaluation = COCOeval(truth, truth.loadRes(results), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return float(evaluation.stats[0]) * 100


if __name__ == "__main__":
    with contextlib.redirect_stdout(sys.stderr):
        score = mask_ap(Path(sys.argv[1]), Path(sys.argv[2]))
    print(score)
