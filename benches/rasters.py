"""rasters.py MODEL PICTURE MOSAICS: what a raster costs as it grows, and how its windows score against tiles.

MOSAICS is a folder from make_mosaics.py.
"""

import contextlib
import io
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
from harness import Cost, binary, cost_of
from PIL import Image
from pycocotools import mask as rle
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from rasterio.features import rasterize
from rasterio.transform import from_origin
from rasterio.windows import Window

model, picture, mosaics = (Path(argument).resolve() for argument in sys.argv[1:])
pixels = np.maximum(np.asarray(Image.open(picture).convert("RGB")), 1).transpose(2, 0, 1)
_, height, width = pixels.shape
TILED = {"count": 3, "dtype": "uint8", "tiled": True, "compress": "deflate", "sparse_ok": True}


def predict(path: Path, *flags: str) -> Cost:
    return cost_of([binary(), "predict", str(path), "--format=geojson", f"--outputs={path.parent}", *flags])


def measure(name: str, path: Path, sides: tuple[int, int], places: list[tuple[int, int]], *flags: str) -> None:
    place = {"crs": "EPSG:32633", "transform": from_origin(500_000, 5_300_000, 0.05, 0.05)}
    with rasterio.open(path, "w", width=sides[0], height=sides[1], nodata=0, **place, **TILED) as raster:
        for left, top in places:
            raster.write(pixels, window=Window(left, top, width, height))
    cost = predict(path, f"--model={model}", *flags)
    line = json.loads(cost.output)
    spent = f"{cost.own_cpu_seconds:.1f} s, {cost.peak_mib} MiB"
    print(f"{name} {sides}: {line['tiles']} calls, {line['features']} objects, {spent}")


def mask_ap(truth: COCO, folder: Path, *flags: str) -> float:
    categories, results = sorted(truth.getCatIds()), []
    for image in truth.dataset["images"]:
        path = folder / f"{image['id']}.tif"
        predict(path, f"--model={model}", "--tile=auto", "--overlay=none", *flags)
        for feature in json.loads(path.with_suffix(".geojson").read_text())["features"]:
            mask = rasterize([feature["geometry"]], (image["height"], image["width"]), dtype="uint8")
            category, score = categories[feature["properties"]["class_id"]], feature["properties"]["confidence"]
            results.append(
                {
                    "image_id": image["id"],
                    "category_id": category,
                    "score": score,
                    "segmentation": rle.encode(np.asfortranarray(mask)),
                }
            )
    evaluation = COCOeval(truth, truth.loadRes(results), "segm")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return float(100 * evaluation.stats[0])


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    for side in 30_000, 100_000:
        measure(
            "sparse",
            folder / "sparse.tif",
            (side, side),
            [(side // 7 * step + 99, side // 6 * step) for step in range(6)],
        )
    for across, down in (4, 4), (10, 16):
        places = [(column * width, row * height) for column in range(across) for row in range(down)]
        measure("dense", folder / "dense.tif", (across * width, down * height), places, "--max-megapixels=1")
    with contextlib.redirect_stdout(io.StringIO()):
        truth = COCO(next(mosaics.glob("*.json")))
        for image in truth.dataset["images"]:
            mosaic = np.asarray(Image.open(next(mosaics.rglob(image["file_name"])))).transpose(2, 0, 1)
            with rasterio.open(
                folder / f"{image['id']}.tif",
                "w",
                width=image["width"],
                height=image["height"],
                **TILED | {"sparse_ok": False},
            ) as raster:
                raster.write(mosaic)
        scores = [mask_ap(truth, folder), mask_ap(truth, folder, "--max-megapixels=1")]
    print("mask AP of the mosaics: {:.2f} as pictures, {:.2f} by windows".format(*scores))
