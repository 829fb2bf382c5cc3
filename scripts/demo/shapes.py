"""Draws the demo's training pictures: shapes over varied backgrounds, with exact masks."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

CLASSES = ("circle", "triangle", "star", "ring")
PADDING = 114
SUPERSAMPLE = 3

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]


@dataclass
class Instance:
    class_id: int
    box: tuple[int, int, int, int]  # x1, y1, x2, y2 in pixels
    mask: Floats  # [H, W], the visible share of each pixel


def outline(rng: Generator, name: str) -> list[Floats]:
    """The shape's rings inside the unit circle, each [N, 2]; a second ring is a hole."""
    corners = {"triangle": 3, "star": 10}.get(name, 64)
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False) + rng.uniform(0, 2 * np.pi)
    radii = np.ones(corners)
    if name == "triangle":
        angles += rng.uniform(-0.3, 0.3, corners)
    if name == "star":
        radii[1::2] = rng.uniform(0.36, 0.56)
    ring = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=1).astype(np.float32)
    return [ring, ring * np.float32(rng.uniform(0.4, 0.7))] if name == "ring" else [ring]


def coverage(rings: list[Floats], width: int, height: int) -> Floats:
    """The share of each pixel that the rings (in pixels) cover, [H, W]."""
    canvas = np.zeros((height * SUPERSAMPLE, width * SUPERSAMPLE), np.uint8)
    # OpenCV puts pixel centres on whole numbers, and takes 4 fractional bits here.
    points = [np.round((ring * SUPERSAMPLE - 0.5) * 16).astype(np.int32) for ring in rings]
    cv2.fillPoly(canvas, points, (255,), shift=4)
    small = cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(small, np.float32) / np.float32(255)


def colour(rng: Generator) -> Floats:
    if rng.random() < 0.2:
        return np.full(3, rng.choice([0, 255, rng.uniform(0, 255)]), np.float32)
    return rng.uniform(0, 255, 3).astype(np.float32)


def wash(rng: Generator, base: Floats, spread: float, width: int, height: int) -> Floats:
    """Smooth colour noise around `base`, [H, W, 3]."""
    cells = int(rng.choice([2, 2, 3, 6, 16]))
    grid = (base + rng.normal(0, spread, (cells, cells, 3))).astype(np.float32)
    return np.asarray(cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC), np.float32)


def background(rng: Generator, width: int, height: int) -> Floats:
    picture = wash(rng, colour(rng), rng.choice([0, 10, 25, 45]), width, height)
    if rng.random() < 0.25:  # stripes or checks
        period = rng.uniform(4, 40, 2)
        rows, columns = np.arange(height)[:, None] // period[0], np.arange(width) // period[1]
        pattern = (rows * rng.integers(2) + columns * rng.integers(2)) % 2
        picture += pattern[..., None].astype(np.float32) * rng.normal(0, 20, 3).astype(np.float32)
    for _ in range(rng.choice([0, 0, 2, 5])):  # clutter that is none of the classes
        start, end = (tuple(rng.integers(0, (width, height)).tolist()) for _ in range(2))
        ink = colour(rng).tolist()
        if rng.random() < 0.6:
            cv2.line(picture, start, end, ink, int(rng.integers(1, 5)))
        else:
            cv2.rectangle(picture, start, end, ink, int(rng.choice([-1, 2])))
    return picture


def add_shape(rng: Generator, picture: Floats, instances: list[Instance]) -> None:
    """Paints one more shape, unless it would hide too much of an earlier one."""
    height, width = picture.shape[:2]
    class_id = int(rng.integers(len(CLASSES)))
    radius = np.exp(rng.uniform(np.log(9), np.log(min(width, height) * 0.52)))
    squash = np.exp(rng.normal(0, 0.12, 2))
    centre = rng.uniform(0.7 * radius, np.array([width, height]) - 0.7 * radius)
    rings = [ring * radius * squash + centre for ring in outline(rng, CLASSES[class_id])]

    x1, y1 = np.maximum(np.floor(rings[0].min(axis=0)), 0).astype(int)
    x2, y2 = np.minimum(np.ceil(rings[0].max(axis=0)), (width, height)).astype(int)
    window = np.s_[y1:y2, x1:x2]
    cover = coverage([ring - (x1, y1) for ring in rings], x2 - x1, y2 - y1)
    if any((old.mask[window] * cover).sum() > 0.12 * min(old.mask.sum(), cover.sum()) for old in instances):
        return

    behind = picture[window][cover > 0.5].mean(axis=0)
    ink = colour(rng)
    while np.abs(ink - behind).max() < 60:
        ink = colour(rng)
    paint = wash(rng, ink, rng.choice([0, 0, 12]), x2 - x1, y2 - y1)
    picture[window] += (paint - picture[window]) * cover[..., None]
    for old in instances:
        old.mask[window] *= 1 - cover
    mask = np.zeros((height, width), np.float32)
    mask[window] = cover
    instances.append(Instance(class_id, (x1, y1, x2, y2), mask))


def scene(rng: Generator, size: int) -> tuple[Bytes, list[Instance]]:
    """A square RGB picture as the network sees it: often letterboxed, sometimes soft or noisy."""
    extent = [size, size]
    if rng.random() < 0.5:
        extent[rng.integers(2)] = int(size * rng.uniform(0.3, 1))
    width, height = extent
    picture = background(rng, width, height)
    instances: list[Instance] = []
    for _ in range(rng.integers(0, 11)):
        add_shape(rng, picture, instances)
    if rng.random() < 0.3:
        picture = np.asarray(cv2.GaussianBlur(picture, (3, 3), rng.uniform(0.3, 1)), np.float32)
    if rng.random() < 0.4:
        picture += rng.standard_normal(picture.shape, np.float32) * np.float32(rng.uniform(1, 10))

    left, top = (size - width) // 2, (size - height) // 2
    margins = ((top, size - height - top), (left, size - width - left))
    for instance in instances:
        x1, y1, x2, y2 = instance.box
        instance.box = (x1 + left, y1 + top, x2 + left, y2 + top)
        instance.mask = np.pad(instance.mask, margins)
    pixels = picture.clip(0, 255).astype(np.uint8)
    return np.pad(pixels, (*margins, (0, 0)), constant_values=PADDING), instances
