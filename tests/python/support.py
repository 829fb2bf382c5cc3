"""What the tests of `import seggate` share. tests/api/python.rs runs them, and SEGGATE_BINARY names the command."""

import functools
import json
import os
import subprocess
import sys
import tempfile
import textwrap
import unittest
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import seggate

ROOT = Path(__file__).resolve().parents[2]
DEMO = ROOT / "models/demo.onnx"
PICTURE = ROOT / "inputs/test.png"
# What the picture shows, in alphabetical order.
SHAPES = ["circle", "circle", "ring", "star", "star", "triangle"]
# (640, 960, 3)
RGB = np.asarray(Image.open(PICTURE).convert("RGB"))
# The seconds after which a process counts as hung.
PATIENCE = 120


@functools.cache
def demo() -> seggate.Model:
    return seggate.Model(DEMO)


def detections(result: seggate.Result) -> Any:
    return result.to_dict()["detections"]


def predict(*arguments: str | Path) -> list[Any]:
    """The JSON lines of `seggate predict` with the demo, on the ONNX Runtime of the other tests."""
    runtime = f"--onnxruntime={os.environ['SEGGATE_TEST_ONNXRUNTIME']}"
    command = [os.environ["SEGGATE_BINARY"], "predict", f"--model={DEMO}", runtime, *arguments]
    return [json.loads(line) for line in subprocess.check_output(command, stderr=subprocess.DEVNULL).splitlines()]


def program(code: str) -> list[str]:
    """The command that runs this code in a new Python, where PICTURE is the test picture's path."""
    return [sys.executable, "-c", f"import seggate\nPICTURE = {str(PICTURE)!r}\n{textwrap.dedent(code)}"]


class TestCase(unittest.TestCase):
    def setUp(self) -> None:
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def assert_alike(self, result: seggate.Result, expected: seggate.Result) -> None:
        self.assertGreater(len(expected), 0)
        self.assertEqual(detections(result), detections(expected))

    def output_of(self, code: str) -> str:
        """What a new Python prints for this code. It must end by itself, with success and no complaint."""
        ended = subprocess.run(program(code), capture_output=True, text=True, timeout=PATIENCE)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        self.assertNotRegex(ended.stderr, "Traceback|panicked|Fatal")
        return ended.stdout

    def clip(self) -> Path:
        """Twenty frames of 480x320 pixels, at 10 a second, in which the shapes drift to the left."""
        path = self.folder / "clip.mp4"
        source = ["-loop", "1", "-r", "10", "-i", str(PICTURE)]
        drift = "scale=480:320,pad=640:320:40:0:white,crop=480:320:4*n:0,format=yuv420p"
        subprocess.check_call(["ffmpeg", "-nostdin", "-v", "error", *source, "-vf", drift, "-frames:v", "20", path])
        return path
