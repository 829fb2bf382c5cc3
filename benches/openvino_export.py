"""Makes ultralytics' own OpenVINO int8 export of the weights in an ONNX file, for embedded.py.

Run it with a Python that has ultralytics, openvino and nncf, after `opt_in_out --opt_out`, which turns off OpenVINO's
telemetry.
"""

import argparse
import ast
import json
import shutil
import tempfile
from pathlib import Path

import onnx
import torch
from ultralytics import YOLO


def with_weights_of(path: Path, architecture: str) -> YOLO:
    """An export keeps the names of the fused network's weights. Loading is strict, so none can stay random."""
    exported = onnx.load(path)
    weights = {weight.name: onnx.numpy_helper.to_array(weight) for weight in exported.graph.initializer}
    model = YOLO(architecture)
    network = model.model.eval().fuse()
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    network.names = ast.literal_eval(next(entry.value for entry in exported.metadata_props if entry.key == "names"))
    return model


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="an ONNX file from Ultralytics")
    parser.add_argument("folder", type=Path, help="the pictures to calibrate on")
    parser.add_argument("output", type=Path, help="a folder, whose name must end in _openvino_model")
    parser.add_argument("--architecture", default="yolov8n-seg.yaml")
    parser.add_argument("--batch", type=int, default=1)
    parser.add_argument("--dynamic", action="store_true", help="free sides, with which ultralytics pads less")
    args = parser.parse_args()

    model = with_weights_of(args.model, args.architecture)
    with tempfile.TemporaryDirectory() as scratch:
        shutil.copytree(args.folder, Path(scratch, "images"))
        # Calibration reads no labels, but ultralytics wants a dataset.
        data = Path(scratch, "data.yaml")
        data.write_text(json.dumps({"train": "images", "val": "images", "names": list(model.names.values())}))
        model.model.pt_path = str(Path(scratch, "model.pt"))
        made = model.export(format="openvino", quantize=8, data=str(data), batch=args.batch, dynamic=args.dynamic)
        shutil.copytree(made, args.output)


if __name__ == "__main__":
    main()
