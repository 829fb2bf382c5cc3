"""The peak memory of `seggate eval` on 500 and on 5,000 pictures. Triton repeats its answer, which is 300 masks."""

import argparse
import json
import tempfile
from pathlib import Path

import harness


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("coco", type=Path, help="a folder with images/ and instances.json, whose pictures are repeated")
    args, port = parser.parse_args(), harness.free_port()
    truth = json.loads((args.coco / "instances.json").read_text())
    with harness.triton(port, f"yolo={args.model.resolve()},names,replay"), tempfile.TemporaryDirectory() as folder:
        for count in [500, 5000]:
            copies = range(count // len(truth["images"]))
            images = [one | {"id": f"{copy} {one['id']}"} for copy in copies for one in truth["images"]]
            labels = [
                one | {"image_id": f"{copy} {one['image_id']}"} for copy in copies for one in truth["annotations"]
            ]
            Path(folder, "truth.json").write_text(json.dumps(truth | {"images": images, "annotations": labels}))
            command = [harness.binary(), "eval", f"{folder}/truth.json", f"--images={args.coco}/images", "--json"]
            cost = harness.cost_of([*command, f"--backend=grpc://127.0.0.1:{port}", "--model=yolo"])
            print(f"{json.loads(cost.output)['pictures']} pictures: {cost.peak_mib} MiB, {cost.seconds:.0f} s")


if __name__ == "__main__":
    main()
