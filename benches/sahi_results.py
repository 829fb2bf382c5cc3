"""sahi_results.py MODEL PICTURE...: prints SAHI's findings as COCO results, for mosaics.py. It needs SAHI's own Python.

Tiles are 640 pixels with a fifth of overlap, as with tile=auto. All else is SAHI's default.
"""

import contextlib
import json
import sys
from pathlib import Path

from sahi import AutoDetectionModel
from sahi.predict import get_sliced_prediction


def main() -> None:
    model_file, *pictures = sys.argv[1:]
    results = []
    with contextlib.redirect_stdout(sys.stderr):
        model = AutoDetectionModel.from_pretrained("ultralytics", model_file, confidence_threshold=0.25, device="cpu")
        for picture in pictures:
            tiles = {"slice_height": 640, "slice_width": 640, "overlap_height_ratio": 0.2, "overlap_width_ratio": 0.2}
            found = get_sliced_prediction(picture, model, verbose=0, **tiles)
            results += found.to_coco_predictions(image_id=int(Path(picture).stem))
    print(json.dumps(results, default=float))


if __name__ == "__main__":
    main()
