"""Instance segmentation with seggate's engine, in this process or on a model server.

>>> import seggate
>>> model = seggate.Model("best.onnx")
>>> model("photo.jpg", conf=0.4).boxes
"""

import importlib.util
import os
from pathlib import Path

from seggate import _native
from seggate._model import Model
from seggate._native import Error
from seggate._result import Result

__all__ = ["Error", "Model", "Result"]

# Recent builds of ONNX Runtime report to Microsoft from the moment that they are loaded, unless this is set.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

if (_onnxruntime := importlib.util.find_spec("onnxruntime")) and _onnxruntime.origin:
    _native.use_site_packages(Path(_onnxruntime.origin).parent.parent)
