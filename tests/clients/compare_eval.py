"""compare_eval.py SEGGATE COCO_FOLDER FLAG...: `seggate eval` must give pycocotools' APs, from both forms of labels."""

import contextlib
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

seggate, folder, *flags = sys.argv[1:]
images = Path(folder, "images")
full = json.loads(Path(folder, "instances.json").read_text())
assert any(label["iscrowd"] for label in full["annotations"])
categories = sorted(full["categories"], key=lambda category: category["id"])
by_name = {image["file_name"]: image for image in full["images"]}
validation = ["--conf=0.001", "--iou=0.7", "--multi-label", "--masks=rle", "--overlay=none"]
lines = map(json.loads, subprocess.check_output([seggate, "predict", images, *flags, *validation]).splitlines())
found = [(by_name[Path(line["request_info"]["file_id"]).name], one) for line in lines for one in line["detections"]]


def pycocotools_ap(dataset, kind):
    def result(image, one):
        x1, y1, x2, y2 = one["box"].values()
        shape = {"bbox": [x1, y1, x2 - x1, y2 - y1]} if kind == "bbox" else {"segmentation": one["mask"]["rle"]}
        category = categories[one["class_id"]]["id"]
        return {"image_id": image["id"], "category_id": category, "score": one["confidence"], **shape}

    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = json.loads(json.dumps(dataset))
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes([result(*pair) for pair in found]), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation.stats[[0, 3, 4, 5]]


def as_yolo(root):
    """Writes the labels that YOLO's form can hold, and gives the same as a COCO dataset."""
    kept = [label for label in full["annotations"] if not label["iscrowd"] and len(label["segmentation"]) == 1]
    (root / "images").symlink_to(images.resolve())
    (root / "labels").mkdir()
    (root / "data.yaml").write_text(
        json.dumps({"val": "images", "names": [one["name"] for one in categories]}, indent=1)
    )
    class_ids = {category["id"]: index for index, category in enumerate(categories)}
    for image in full["images"]:
        sides = image["width"], image["height"]
        with (root / "labels" / image["file_name"]).with_suffix(".txt").open("w") as file:
            for label in (label for label in kept if label["image_id"] == image["id"]):
                shares = (f"{value / sides[index % 2]:.6f}" for index, value in enumerate(label["segmentation"][0]))
                print(class_ids[label["category_id"]], *shares, file=file)
    return full | {"annotations": kept}


with tempfile.TemporaryDirectory() as scratch:
    for dataset, truth in [
        (full, [Path(folder, "instances.json"), "--images", images]),
        (as_yolo(Path(scratch)), [Path(scratch, "data.yaml")]),
    ]:
        ours = json.loads(subprocess.check_output([seggate, "eval", *truth, *flags, "--json"]))
        for figure, kind in [("box_ap", "bbox"), ("mask_ap", "segm")]:
            theirs = pycocotools_ap(dataset, kind)
            all_sizes = [ours[figure], *(size[figure] for size in ours["sizes"])]
            # YOLO's labels state no area, so a few near a border fall into another size.
            for size, own, other in list(zip(["all", "small", "medium", "large"], all_sizes, theirs, strict=True))[
                : 4 if dataset is full else 1
            ]:
                print(f"{truth[0].name} {figure}, {size}: {100 * own:.4f}, and by pycocotools {100 * other:.4f}")
                assert abs(own - other) < (0.0001 if dataset is full else 0.0005)
