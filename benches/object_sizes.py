"""How far `measure` is from the true size of drawn shapes, with the demo model."""

import json
import math
import random
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import harness
import shapely
from PIL import Image, ImageDraw

SIDE = 640
# Shapes are drawn so many times larger, and then reduced, so that their edges lie between pixels.
OVERSAMPLING = 4
PICTURES = 25
# Each shape's corners, as distances from its centre in shares of its radius.
OUTLINES = {"circle": [1.0] * 360, "ring": [1.0] * 360, "triangle": [1.0] * 3, "star": [1.0, 0.45] * 5}


def shape(name: str, x: float, y: float, rng: random.Random) -> shapely.Polygon:
    radius, turn, reaches = rng.uniform(40, 90), rng.uniform(0, math.tau), OUTLINES[name]
    angles = [turn + math.tau * index / len(reaches) for index in range(len(reaches))]

    def ring(scale: float) -> list[tuple[float, float]]:
        corners = zip(reaches, angles, strict=True)
        return [(x + scale * reach * math.cos(angle), y + scale * reach * math.sin(angle)) for reach, angle in corners]

    return shapely.Polygon(ring(radius), [ring(0.55 * radius)] if name == "ring" else [])


def draw_scene(path: Path, rng: random.Random) -> dict[str, shapely.Polygon]:
    """Saves a picture with one shape of each kind, and gives their outlines."""
    paper = tuple(rng.randrange(90) for _ in range(3))
    picture = Image.new("RGB", (SIDE * OVERSAMPLING,) * 2, paper)
    places = rng.sample(
        [(x + rng.uniform(-40, 40), y + rng.uniform(-40, 40)) for x in (160, 480) for y in (160, 480)], 4
    )
    shapes = {name: shape(name, x, y, rng) for name, (x, y) in zip(OUTLINES, places, strict=True)}
    for polygon in shapes.values():
        ink = tuple(rng.randrange(150, 255) for _ in range(3))
        for ring, colour in [(polygon.exterior, ink), *((hole, paper) for hole in polygon.interiors)]:
            ImageDraw.Draw(picture).polygon([(x * OVERSAMPLING, y * OVERSAMPLING) for x, y in ring.coords], colour)
    picture.reduce(OVERSAMPLING).save(path)
    return shapes


def main() -> None:
    rng = random.Random(40)
    with tempfile.TemporaryDirectory() as folder:
        scenes = {f"{index}.png": draw_scene(Path(folder, f"{index}.png"), rng) for index in range(PICTURES)}
        flags = ["--measure", "--overlay=none", f"--outputs={folder}/outputs"]
        output = harness.cost_of([harness.binary(), "predict", folder, *flags]).output

    errors = defaultdict(list)
    for report in map(json.loads, output.splitlines()):
        for name, truth in scenes[Path(report["request_info"]["file_id"]).name].items():
            size = next((found["size"] for found in report["detections"] if found["class_name"] == name), None)
            if size:
                corners = truth.minimum_rotated_rectangle.exterior.coords
                width, length = sorted(math.dist(corners[side], corners[side + 1]) for side in (0, 1))
                true_values = {"area": truth.area, "length": length, "width": width}
                percents = [100 * (size[field] / value - 1) for field, value in true_values.items()]
                offset = math.dist(size["centroid"].values(), truth.centroid.coords[0])
                errors[name].append([*percents, offset])

    print("| The median error, and the worst | Found | Area, % | Length, % | Width, % | Centroid, pixels |")
    for name, rows in errors.items():
        columns = zip(*rows, strict=True)
        cells = [f"{statistics.median(column):+.1f}, {max(column, key=abs):+.1f}" for column in columns]
        print(f"| {name} | {len(rows)} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
