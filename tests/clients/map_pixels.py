"""The pixels that the model sees of GDAL's files, as pictures and as rasters. SEGGATE names the binary."""

import json
import math
import os
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageDraw
from rasterio.transform import Affine

UTM = {"crs": "EPSG:32633", "transform": Affine(0.1, 0, 500_000, 0, -0.1, 5_538_630)}
RADIUS = 50
AS_RASTER = "--max-megapixels=1"
# With this width, a map of 320 rows has over a megapixel.
WIDTH = 3200


def scene(width=WIDTH):
    """A red disc in the first 320 columns, and no other object, as [band, row, column]."""
    picture = Image.new("RGB", (width, 320), (200, 205, 210))
    ImageDraw.Draw(picture).circle((100, 120), RADIUS, (220, 40, 30))
    return np.array(picture).transpose(2, 0, 1)


def aux_xml(element, texts):
    bands = (
        f'<PAMRasterBand band="{n}"><{element}>{text}</{element}></PAMRasterBand>' for n, text in enumerate(texts, 1)
    )
    return f"<PAMDataset>{''.join(bands)}</PAMDataset>"


class MapPixels(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def write(self, name, bands, names=None, mask=None, **profile):
        bands = np.array(bands)
        count, height, width = bands.shape
        shape = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
        with (
            rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False),
            rasterio.open(self.folder / name, "w", **shape, **UTM | profile) as file,
        ):
            file.write(bands)
            if names:
                file.descriptions = names
            if mask is not None:
                file.write_mask(mask)

    def predict(self, *flags, status=0):
        command = [os.environ["SEGGATE"], "predict", ".", *flags]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stdout + done.stderr)
        return {Path(line["request_info"]["file_id"]).stem: line for line in map(json.loads, done.stdout.splitlines())}

    def objects(self, name):
        features = json.loads((self.folder / f"outputs/{name}.geojson").read_text())["features"]
        return [feature["properties"] for feature in features if feature["properties"]["confidence"] > 0.7]

    def check_disc(self, name, pixel_metres=0.1):
        found = self.objects(name)
        self.assertEqual([one["class_name"] for one in found], ["circle"], name)
        self.assertAlmostEqual(found[0]["area_m2"] / (math.pi * (RADIUS * pixel_metres) ** 2), 1, delta=0.06, msg=name)

    def test_a_fill_does_not_set_the_range_whether_it_is_stated_or_not(self):
        words, floats = scene().astype(np.uint16) * 8, scene().astype(np.float32) / 255
        words[:, 220:], floats[:, 220:] = 65535, -10_000
        for name, bands in ("beside", words), ("words", words), ("floats", floats):
            self.write(f"{name}.tif", bands, tiled=True)
        (self.folder / "beside.tif.aux.xml").write_text(aux_xml("NoDataValue", [65535] * 3))
        for flags in [], [AS_RASTER]:
            for name in self.predict("--format=geojson", *flags):
                self.check_disc(name)

    def test_nothing_is_found_where_a_sidecar_says_that_there_is_no_data(self):
        grey = scene()[1:2]
        for extension in "tif", "png":
            self.write(f"plain-{extension}.{extension}", grey)
            self.write(f"masked-{extension}.{extension}", grey, mask=grey[0] > 100)
            self.write(f"stated-{extension}.{extension}", grey)
        # GDAL has put the PNG's place into its .aux.xml already.
        stated = aux_xml("NoDataValue", [40])
        (self.folder / "stated-tif.tif.aux.xml").write_text(stated)
        placed = self.folder / "stated-png.png.aux.xml"
        placed.write_text(placed.read_text().replace("</PAMDataset>", stated.removeprefix("<PAMDataset>")))
        for flags in [], [AS_RASTER]:
            for name in self.predict("--format=geojson", *flags):
                area = sum(one["area_m2"] for one in self.objects(name))
                self.assertTrue(area > 70 if name.startswith("plain") else area < 5, f"{name}: {area}")
            for png in self.folder.glob("*.png"):
                png.unlink()

    def test_descriptions_choose_the_colours_and_a_guess_gets_a_warning(self):
        red, green, blue = scene()
        other = np.full_like(red, 90)
        five, names = [blue, green, red, other, other], ["Blue", "Green", "Red", "Red edge", "NIR"]
        self.write("five.tif", np.uint16(five) * 257, names)
        self.write("false-alpha.tif", [other, red, green, blue], ["NIR", "Red", "Green", "Blue"])
        eight = ["coastal_blue", "blue", "green_i", "green", "yellow", "red", "rededge", "nir"]
        self.write("eight.tif", [other, blue, other, green, other, red, other, other], eight)
        self.write("beside.tif", five)
        (self.folder / "beside.tif.aux.xml").write_text(aux_xml("Description", names))
        self.write("unnamed.tif", five)
        for flags in [], [AS_RASTER]:
            for name, line in self.predict("--conf=1", *flags).items():
                is_guess = name == "unnamed"
                with Image.open(self.folder / f"outputs/{name}-seg.png") as overlay:
                    centre = np.array(overlay)[120 * overlay.height // 320, 100 * overlay.width // WIDTH]
                self.assertEqual(list(centre[:3]), [30, 40, 220] if is_guess else [220, 40, 30], name)
                self.assertEqual(
                    [warning["code"] for warning in line.get("warnings", [])], ["unnamed_bands"] * is_guess
                )

    def test_pixels_that_are_not_square_on_the_ground_reach_the_model_square(self):
        square = Image.fromarray(scene(640).transpose(1, 2, 0))
        wide = square.resize((round(640 / math.cos(math.radians(70))), 320))
        tall = square.resize((640, 3 * 320))
        in_degrees = Affine(1e-6, 0, 10, 0, -1e-6, 70)
        self.write("degrees.tif", np.array(wide).transpose(2, 0, 1), crs="EPSG:4326", transform=in_degrees)
        self.write("tall.tif", np.array(tall).transpose(2, 0, 1), transform=UTM["transform"] * Affine.scale(1, 1 / 3))
        # The files' 1.8 MB are over the last limit, which makes them rasters.
        for flag in "--tile=off", "--tile=256", "--max-body-mib=1":
            self.predict("--format=geojson", flag)
            self.check_disc("degrees", pixel_metres=0.1116)
            self.check_disc("tall")
        for line in self.predict().values():
            self.assertEqual(line["detections"][0]["class_name"], "circle")

    def test_a_raster_that_is_cut_short_is_refused_before_any_band_is_done(self):
        for name, profile in ("plain", {}), ("deflate", {"compress": "deflate", "tiled": True}):
            self.write(f"{name}.tif", np.tile(scene(640), (1, 6, 1)), **profile)
            os.truncate(self.folder / f"{name}.tif", (self.folder / f"{name}.tif").stat().st_size - 20)
        lines = self.predict("--format=geojson", AS_RASTER, status=1)
        self.assertEqual([line["code"] for line in lines.values()], ["damaged_picture"] * 2)
        self.assertEqual(list(self.folder.rglob("*.resume")), [])

    def test_a_junk_predictor_means_nothing_with_jpeg(self):
        self.write("a.tif", scene(), compress="jpeg", jpeg_quality=95, tiled=True, photometric="ycbcr")
        # An entry has a tag, a type, a count and a value. PlanarConfiguration has its default value, so it can go.
        planar, junk = struct.pack("<HHII", 284, 3, 1, 1), struct.pack("<HHII", 317, 3, 1, 3328)
        path = self.folder / "a.tif"
        self.assertIn(planar, path.read_bytes())
        path.write_bytes(path.read_bytes().replace(planar, junk))
        with rasterio.open(path) as file:
            self.assertLess(np.abs(file.read() - scene().astype(int)).mean(), 2)
        for flags in [], [AS_RASTER]:
            self.predict("--format=geojson", *flags)
            self.check_disc("a")


unittest.main()
