"""What it costs to show a model another colour space's values: `colours.py MODEL INSTANCES.json IMAGES`.

Each sRGB photo is written as a 16-bit PNG in each space, without a word of that space, and then with a cICP chunk that
names it, if cICP can. `seggate eval` scores both sets. The first figure is thus what ignoring the space costs.
"""

import argparse
import json
import struct
import subprocess
import tempfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import binary
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[np.floating[Any]]
D65 = (0.3127, 0.3290)
SRGB = [(0.64, 0.33), (0.30, 0.60), (0.15, 0.06)]
P3 = [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)]
ADOBE = [(0.64, 0.33), (0.21, 0.71), (0.15, 0.06)]
BT2020 = [(0.708, 0.292), (0.170, 0.797), (0.131, 0.046)]
PROPHOTO = [(0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001)]
# The brightness of white paper in HDR, in nits (ITU-R BT.2408).
WHITE = 203


def to_xyz(primaries: list[tuple[float, float]]) -> Array:
    columns = np.array([[x / y, 1, (1 - x - y) / y] for x, y in [*primaries, D65]]).T
    return np.asarray(columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3]))


def srgb(light: Array) -> Array:
    return np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def pq(light: Array) -> Array:
    power = (light * WHITE / 10_000) ** 0.1593017578125
    return np.asarray(((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375)


def hlg(light: Array) -> Array:
    display = light * WHITE / 1000
    scene = display * (display @ [0.2627, 0.6780, 0.0593] + 1e-9)[..., None] ** (1 / 1.2 - 1)
    logarithmic = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), logarithmic)


# Each has its primaries, its transfer function, and their code points in ITU-T H.273.
SPACES: dict[str, tuple[list[tuple[float, float]], Callable[[Array], Array], tuple[int, int] | None]] = {
    "sRGB": (SRGB, srgb, None),
    "Display P3": (P3, srgb, (12, 13)),
    "Adobe RGB": (ADOBE, lambda light: light ** (1 / 2.2), None),
    "ProPhoto": (PROPHOTO, lambda light: light ** (1 / 1.8), None),
    "Linear": (SRGB, lambda light: light, (1, 8)),
    "BT.2020 HLG": (BT2020, hlg, (9, 18)),
    "BT.2020 PQ": (BT2020, pq, (9, 16)),
}


def png(signal: Array, code_points: tuple[int, int] | None) -> bytes:
    def chunk(name: bytes, data: bytes) -> bytes:
        return struct.pack(">I", len(data)) + name + data + struct.pack(">I", zlib.crc32(name + data))

    height, width, _ = signal.shape
    rows = b"".join(b"\0" + row.tobytes() for row in np.round(signal.clip(0, 1) * 65535).astype(">u2"))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 16, 2, 0, 0, 0))
    colours = chunk(b"cICP", bytes([*code_points, 0, 1])) if code_points else b""
    return b"\x89PNG\r\n\x1a\n" + header + colours + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")


def score(arguments: argparse.Namespace, space: str, code_points: tuple[int, int] | None) -> str:
    primaries, transfer, _ = SPACES[space]
    matrix = np.linalg.solve(to_xyz(primaries), to_xyz(SRGB))
    levels = np.arange(256) / 255
    to_light = np.where(levels < 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    with tempfile.TemporaryDirectory() as folder:
        for photo in arguments.images.iterdir():
            light = (to_light[np.asarray(Image.open(photo).convert("RGB"))] @ matrix.T).clip(0, 1)
            Path(folder, photo.name).write_bytes(png(transfer(light.astype(np.float32)), code_points))
        command = [binary(), "eval", arguments.labels, "--images", folder, "--model", arguments.model, "--json"]
        scores = json.loads(subprocess.check_output([*command, "--conf=0.25", "--iou=0.45", "--multi-label=false"]))
    return f"mask AP {100 * scores['mask_ap']:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "labels", "images"):
        parser.add_argument(name, type=Path)
    arguments = parser.parse_args()
    for space, (*_, code_points) in SPACES.items():
        print(f"{space}, unnamed: {score(arguments, space, None)}", flush=True)
        if code_points:
            print(f"{space}, named: {score(arguments, space, code_points)}", flush=True)
