"""Mask AP, CPU time and peak memory on large labelled pictures: seggate without and with tiles, and SAHI."""

import argparse
import contextlib
import io
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import harness
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval


@dataclass
class Finding:
    image_id: int
    class_name: str
    score: float
    rle: dict[str, Any]


def from_seggate(output: str) -> list[Finding]:
    return [
        Finding(
            int(Path(report["request_info"]["file_id"]).stem), one["class_name"], one["confidence"], one["mask"]["rle"]
        )
        for report in map(json.loads, output.splitlines())
        for one in report["detections"]
    ]


def from_sahi(output: str, truth: COCO) -> list[Finding]:
    findings = []
    for one in json.loads(output.splitlines()[-1]):
        image = truth.imgs[one["image_id"]]
        polygons = [polygon for polygon in one["segmentation"] if len(polygon) >= 6]
        if polygons:
            rle = coco_mask.merge(coco_mask.frPyObjects(polygons, image["height"], image["width"]))
            findings.append(Finding(one["image_id"], one["category_name"], one["score"], rle))
    return findings


def mask_ap(findings: list[Finding], truth: COCO) -> float:
    ids = {category["name"]: category["id"] for category in truth.cats.values()}
    results = [
        {"image_id": one.image_id, "category_id": ids[one.class_name], "score": one.score, "segmentation": one.rle}
        for one in findings
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(truth, truth.loadRes(results), "segm")
        evaluation.params.maxDets = [1000]
        evaluation.evaluate()
        evaluation.accumulate()
    # The axes are IoU, recall, class, area and maxDets. Area 0 is all sizes, and -1 marks a class with no labels.
    precision = evaluation.eval["precision"][:, :, :, 0, 0]
    return 100 * float(precision[precision > -1].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="an ONNX file from Ultralytics")
    parser.add_argument("folder", type=Path, help="1.jpg, 2.jpg and so on, with their labels in instances.json")
    parser.add_argument("--sahi-python", help="a Python that has sahi, ultralytics and onnxruntime")
    args = parser.parse_args()
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(args.folder / "instances.json")
    pictures = sorted(map(str, args.folder.glob("*.jpg")))

    def show(name: str, cost: harness.Cost, findings: list[Finding]) -> None:
        print(f"{name:20}{mask_ap(findings, truth):8.1f}{len(findings):9}{cost.own_cpu_seconds:7.1f}{cost.peak_mib:10}")

    print(f"{'':20} mask AP  objects  CPU s  peak MiB")
    for tile in ["off", "auto"]:
        flags = [f"--model={args.model}", f"--tile={tile}", "--masks=rle", "--overlay=none"]
        cost = harness.cost_of([harness.binary(), "predict", *flags, *pictures])
        show(f"seggate, tile={tile}", cost, from_seggate(cost.output))
    if args.sahi_python:
        script = str(harness.ROOT / "benches/sahi_results.py")
        cost = harness.cost_of([args.sahi_python, script, args.model, *pictures], harness.OFFLINE)
        show("SAHI", cost, from_sahi(cost.output, truth))


if __name__ == "__main__":
    main()
